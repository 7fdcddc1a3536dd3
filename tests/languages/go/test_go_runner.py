"""The test command, with this machine's Go."""

import os
import subprocess

import pytest
from armslength.languages.go.go_language import Go
from armslength.languages.junit import parse_report
from armslength.trees import INPUT_MTIME
from support.toolchains import require

pytestmark = pytest.mark.slow


def file_of_tests(*imports, header="", **bodies):
    lines = [header, "package calc", *(f'import "{name}"' for name in ("testing", *imports))]
    lines += [f"func Test{name}(t *testing.T) {{ {body} }}" for name, body in bodies.items()]
    return "\n".join(lines) + "\n"


@pytest.fixture
def run(tmp_path):
    require("go")

    def run(files, *chosen, seconds=300):
        for path, text in {"go.mod": "module calc\n\ngo 1.22\n", **files}.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text)
            os.utime(tmp_path / path, (INPUT_MTIME, INPUT_MTIME))
        report = tmp_path / "report.xml"
        env = {**os.environ, "JUNIT_XML": str(report), "TEST_TIMEOUT_S": str(seconds)}
        subprocess.run(["sh", "-c", Go.test_command, "sh", *chosen], cwd=tmp_path, env=env)
        return parse_report(report.read_bytes())

    return run


@pytest.mark.parametrize(
    "crash",
    [
        'panic("no")',
        'go func() { panic("no") }(); time.Sleep(time.Hour)',
        "os.Exit(0)",
        "os.Exit(3)",
        "time.Sleep(time.Hour)",
        "t.Parallel(); os.Exit(3)",
    ],
)
def test_a_test_that_crashes_or_hangs_hides_no_other(run, crash):
    tests = file_of_tests(
        "os", "time", A="t.Parallel()", B="", C=crash, D="_, _ = os.Args, time.Now", E="t.Fail()"
    )
    found = run({"a_test.go": tests}, seconds=6)
    assert {test for test, passed in found.items() if passed} == {f".::Test{n}" for n in "ABD"}
    assert len(found) == 5


def test_a_package_that_does_not_compile_hides_no_other(run):
    files = {
        "a/a_test.go": file_of_tests(A="missing()"),
        "b/b_test.go": file_of_tests("nowhere.invalid/x", B=""),
        "c/c_test.go": file_of_tests(C=""),
    }
    assert run(files) == {"a::TestA": False, "b::TestB": False, "c::TestC": True}


def test_only_the_given_files_tests_run_with_their_tags_and_in_their_modules(run):
    subtests = 't.Run("x y", func(*testing.T) {}); t.Run("z", func(t *testing.T) { t.Skip() })'
    files = {
        "a_test.go": file_of_tests(A=subtests) + "func Example() {}\n",
        "b_test.go": file_of_tests(B=""),
        "c_test.go": file_of_tests(header="//go:build long && !windows\n", C=""),
        "d_windows_test.go": file_of_tests(D=""),
        "inner/go.mod": "module other\n",
        "inner/e_test.go": file_of_tests(E=""),
    }
    both = {".::TestA": True, ".::TestA[x_y]": True, "inner::TestE": True}
    assert run(files) == {**both, ".::TestB": True}
    chosen = ["./a_test.go", "./c_test.go", "./d_windows_test.go", "./inner/e_test.go"]
    assert run(files, *chosen) == {**both, ".::TestC": True}


def test_a_helper_of_the_source_may_have_the_name_of_one_of_the_tests(run):
    source = "package calc\nfunc two() int { return 0 }\ntype box struct{ two int }\n"
    body = 'if b := (box{two: two()}); b.two != 2 || len("two") != 3 { t.Fail() }'
    tests = file_of_tests(A=body) + "func two() int { return 2 }\n"
    assert run({"a.go": source, "a_test.go": tests}) == {".::TestA": True}


def test_leaving_before_the_tests_passes_none(run):
    source = 'package calc\nimport "os"\nfunc init() { println("PASS"); os.Exit(0) }\n'
    assert run({"a.go": source, "a_test.go": file_of_tests(A="")}) == {}


def test_a_file_of_the_same_size_and_time_is_read_again(run):
    assert run({"a_test.go": file_of_tests("math", A="math.Abs(01)")}) == {".::TestA": True}
    assert run({"a_test.go": file_of_tests("path", B='path.Dir("")')}) == {".::TestB": True}
