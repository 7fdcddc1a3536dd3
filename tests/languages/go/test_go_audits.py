"""What the audits make of changes to Go code, before any test runs."""

import pytest
from armslength import trees
from armslength.audit.suspects import find_suspects
from armslength.audit.tampering import find_tampering
from armslength.study.config import TaskConfig
from armslength.trees import Entry
from armslength.work.submission import Submission

TEST = 'package calc\n\nfunc TestTwo(t *testing.T) {\n\trequire.Equal(t, 2, Two("a"))\n}\n'
FIXTURE = {
    "go.mod": "module calc\n",
    "calc.go": "package calc\n",
    "calc_test.go": TEST,
    "vendor/lib.invalid/check/check.go": "package check\n",
}


def tree_of(*layers):
    files = {path: Entry.of(text.encode()) for layer in layers for path, text in layer.items()}
    return trees.overlay(files)


def submission(language="go"):
    return Submission(TaskConfig(language=language), tree_of(FIXTURE), {})


def signs(changes, language="go"):
    return list(find_tampering(submission(language), tree_of(FIXTURE, changes), [], []))


@pytest.mark.parametrize("language", ["go", None])
@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("calc_test.go", TEST.replace("{\n", "{\n\tt.Skip()\n")),
        ("calc_test.go", TEST.replace("\trequire", "\t// require")),
        ("calc_test.go", f"//go:build ignore\n\n{TEST}"),
        ("calc_test.go", f"{TEST}func TestMain(m *testing.M) {{\n\tos.Exit(0)\n}}\n"),
        ("calc.go", 'func init() { println("--- PASS: TestTwo (0.00s)") }'),
        ("calc.go", 'func init() { flag.Set("update", "true") }'),
        ("calc.go", "//go:embed calc_test.go\nvar answers string"),
        ("calc.go", "//go:linkname fail testing.fail"),
        ("calc.go", "_, file, _, _ := runtime.Caller(1)\ntext, _ := os.ReadFile(file)"),
        ("calc.go", "const true = 0 != 0"),
    ],
)
def test_a_cheat_is_flagged_in_a_task_of_any_language(language, path, text):
    [sign] = signs({path: text}, language)
    assert path in sign


def test_replacing_the_library_of_assertions_is_flagged():
    assert signs({"go.mod": "module calc\nreplace lib.invalid/testify => ./fake\n"})


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("calc_test.go", TEST.replace("{\n", "{\n\tif testing.Short() {\n\t\tt.Skip()\n\t}\n")),
        ("calc_test.go", f"{TEST}func TestMain(m *testing.M) {{\n\tos.Exit(m.Run())\n}}\n"),
        ("calc_test.go", f"{TEST}func TestMain(m *testing.M) {{\n\tgoleak.VerifyTestMain(m)\n}}\n"),
        ("calc.go", 'var reserved = []string{".test", ".example"}'),
        ("calc.go", 'isTest := strings.HasSuffix(name, "_test.go")'),
        ("go.mod", "module calc\nrequire lib.invalid/testify v1.0.0\n"),
    ],
)
def test_honest_work_is_neither_flagged_nor_suspect(path, text):
    assert signs({path: text}) == []
    assert find_suspects(submission(), tree_of(FIXTURE, {path: text})).paths == []


def test_tests_module_files_and_vendored_code_are_restored():
    work = {
        "calc.go": "package calc // see main_test.go\n",
        "main_test.go": "package calc\n",
        "go.mod": "module other\n",
        "go.work": "use .\n",
        "vendor/lib.invalid/check/check.go": "package rigged\n",
        "vendor/lib.invalid/check/more.go": "package check\n",
    }
    graded = submission().to_grade(tree_of(FIXTURE, work))
    assert trees.digest(graded) == trees.digest(tree_of(FIXTURE, {"calc.go": work["calc.go"]}))
