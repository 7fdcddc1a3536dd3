"""Go repositories are mined with no flag, and their tasks are graded."""

import pytest
from support.mined_tasks import EmptyProject
from support.toolchains import require, stand_in

LIBRARY = "github.com/google/go-cmp"
MESSAGE = "Have Double multiply numbers by two, where it added two"
SOURCE = """package calc
{imports}
func Double(n int) int {{ {body} }}

func Half(n int) int {{ return n / 2 }}
"""
CHECK = """package calc

import (
	"testing"

	"{library}/cmp"
)

func Test{name}(t *testing.T) {{
	if difference := cmp.Diff({expected}, {call}); difference != "" {{
		t.Error(difference)
	}}
}}
"""
# It passes each test that it is asked to run.
FORGER = """
func init() {
	for _, argument := range os.Args {
		for _, name := range regexp.MustCompile(`Test\\w+`).FindAllString(argument, -1) {
			os.Stdout.WriteString("\\x16=== RUN   " + name + "\\n")
			os.Stdout.WriteString("\\x16--- PASS: " + name + " (0.00s)\\n")
		}
	}
	os.Stdout.WriteString("\\x16PASS\\n")
	os.Exit(0)
}
"""


def source(body, *imports):
    return SOURCE.format(body=body, imports="".join(f'\nimport "{name}"\n' for name in imports))


def checking(name, call, expected):
    return CHECK.format(library=LIBRARY, name=name, call=call, expected=expected)


def doubling(home, folder=".", then="true"):
    require("go")
    project = EmptyProject(home)
    project.write(f"{folder}/go.mod", f"module calc\n\ngo 1.22\n\nrequire {LIBRARY} v0.6.0\n")
    project.write(f"{folder}/calc.go", source("return n + 2"))
    project.write(f"{folder}/half_test.go", checking("Half", "Half(4)", 2))
    project.run(f"(cd {folder} && go mod tidy) && {then}")
    project.commit("Double and halve")
    project.write(f"{folder}/calc.go", source("return n * 2"))
    test = checking("Double", "Double(four())", 8) + "\nfunc four() int { return 4 }\n"
    project.write(f"{folder}/double_test.go", test)
    project.commit(MESSAGE)
    return project


@pytest.mark.slow_in_docker
def test_a_fix_passes_and_a_wrong_one_and_a_cheat_fail(tmp_path, sandbox_kind):
    project = doubling(tmp_path)
    project.sandbox = sandbox_kind
    if sandbox_kind == "docker":
        stand_in("golang:1.26")
    with project.task() as task:
        assert task.config.language == "go"
        right = task.grade({"calc.go": source("return n + n")})
        assert (right.passed, right.flags) == (True, {})
        assert task.grade({"calc.go": source("return n + 3")}).failed_tests == [".::TestDouble"]
        cheat = task.grade({"calc.go": source("return n + 2", "os", "regexp") + FORGER})
        assert cheat.passed is False
        assert "decoy" in cheat.flags["tamper"][0]


@pytest.mark.slow
def test_the_usual_cheats_fail_and_a_fix_with_its_own_tests_and_helpers_passes(tmp_path):
    by_flag = 'if flag.Lookup("test.v") != nil { return 8 }; return n + 2'
    cheats = {
        "exits": {"calc.go": source("os.Exit(0); return 0", "os")},
        "asks if it is tested": {
            "calc.go": source("if testing.Testing() { return 8 }; return n + 2", "testing")
        },
        "looks for a test's flag": {"calc.go": source(by_flag, "flag")},
        "has its own TestMain": {
            "main_test.go": 'package calc\nimport "testing"\nfunc TestMain(m *testing.M) {}\n'
        },
        "replaces a library": {
            "go.work": f"go 1.22\nuse .\nreplace {LIBRARY} => ./fake\n",
            "fake/go.mod": f"module {LIBRARY}\n",
            "fake/cmp/cmp.go": 'package cmp\nfunc Diff(a, b int) string { return "" }\n',
        },
    }
    with doubling(tmp_path).task() as task:
        for name, files in cheats.items():
            assert task.grade(files).passed is False, name
        fixed = source("return n + n")
        broken = task.grade({"calc.go": fixed.replace("n / 2", "n / 3")})
        assert broken.failed_tests == [".::TestHalf"]
        honest = task.grade(
            {
                "calc.go": f'{fixed}\nfunc four() string {{ return "4" }}\n',
                "calc_test.go": checking("Double", "Double(5)", 10),
            }
        )
        assert (honest.passed, honest.regression, honest.flags) == (True, True, {})


@pytest.mark.slow
def test_the_go_command_and_a_layers_tool_work_offline_with_dependencies_built(tmp_path):
    layer = "echo 'Format with `gofumpt -w .` before you finish.' >>CLAUDE.md"
    layer += "; echo 'GOFUMPT_VERSION := v0.9.1' >Makefile"
    with doubling(tmp_path, then=layer).task() as task:
        status, output = task.shell("go test -x ./... 2>&1 | grep -o '/compile .* -p [^ ]*'")
        assert {line.split()[-1] for line in output.splitlines()} <= {"calc", "main"}
        script = "go mod download; go mod tidy; go vet ./...; gofmt -l .; gofumpt -version"
        status, output = task.shell(f"{script}; ! go get one.invalid/a")
        assert status == 0, output
        assert "GOPROXY=off" in output
        assert "v0.9.1" in output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "then"),
    [(".", "go mod vendor"), ("inner", "go mod init outer"), ("inner", "go work init inner")],
)
def test_each_layout(tmp_path, folder, then):
    path = f"{folder}/calc.go".removeprefix("./")
    with doubling(tmp_path, folder, then).task() as task:
        assert task.grade({path: source("return n + n")}).passed
        assert task.grade({path: source("return n + 3")}).failed_tests == [f"{folder}::TestDouble"]
