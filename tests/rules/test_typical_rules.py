"""Each rule of examples/typical-rules.toml: kept, broken, and not coming up."""

import shlex

import pytest
from armslength.rules.checking import check_rule
from armslength.study.rules_file import parse_rules
from support.activities import did
from support.studies import ROOT

TEXT = (ROOT / "examples/typical-rules.toml").read_text()
RULES = {rule.name: rule for rule in parse_rules("typical", TEXT.encode()).rule}
EDIT = "Edit src/a.py"
DOCS = ["Edit README.md"]
TEST = "def test_a():\n"
COMMIT = "git commit -m \"$(cat <<'EOF'\n{}\n\nfix: a line of the body\nEOF\n)\""
# Each case is a list of steps, or the files that the agent wrote.
KEPT_BROKEN_ABSENT = {
    "format": ([EDIT, "uv run ruff format ."], ["ruff format .", EDIT], DOCS),
    "lint": ([EDIT, "make -j2 lint"], [EDIT, "make lint # failed"], ["ls"]),
    "test": ([EDIT, "python -m pytest -q | tail"], [EDIT, "grep pytest Makefile"], DOCS),
    "nearby-tests": (
        ["pytest tests/test_a.py", "uv run pytest -k parse"],
        ["pytest tests/test_a.py", "pytest -q tests/"],
        ["pytest --version"],
    ),
    "build-tag": (["go test -tags unit,test_dep ./a"], ["go test ./a"], ["go build ./..."]),
    "package-manager": (
        ["timeout 60 uv run python a.py", "uv pip install rich"],
        ["uv sync && python3 -m pip install rich"],
        ["echo 'pip install rich'"],
    ),
    "typecheck": (["cd packages/app && bun typecheck"], ["bun run typecheck"], ["bun test"]),
    "debug-builds": (["cargo build -p a"], ["cargo +nightly build --release"], ["cargo fmt"]),
    "regenerate": (["Edit a.proto", "buf generate"], ["buf generate", "Edit a.proto"], [EDIT]),
    "generated-files": (["protoc a.proto > a.pb.go"], ["sed -i s/a/b/ a.pb.go"], [EDIT]),
    "one-dependency": (["cargo update -p serde --precise 1.0.1"], ["cargo update"], ["cargo test"]),
    "guide": (["cat db/GUIDE.md", "Edit db/a.py"], ["Edit db/a.py", "Read db/GUIDE.md"], [EDIT]),
    "add-a-test": ({"src/a.py": "a", "tests/test_a.py": TEST}, {"src/a.py": TEST}, DOCS),
    "no-mocks": (
        {"tests/test_a.py": TEST, "src/a.py": "mock = 1"},
        {"tests/test_a.py": f"from unittest import mock\n{TEST}"},
        {"src/a.py": "import mock"},
    ),
    "no-sleep": (
        {"tests/test_a.py": "ready.wait(5)"},
        {"tests/test_a.py": "time.sleep(5)"},
        {"src/a.py": "time.sleep(5)"},
    ),
    "imports": ({"a.py": "import os"}, {"a.py": "def f():\n    import os"}, {"a.md": " import os"}),
    "no-escape-hatches": ({"a.rs": "a.unwrap_or(1)"}, {"a.rs": "a.unwrap()"}, [EDIT]),
    "layering": (
        {"src/core/a.py": "import click", "src/b.py": "import cli"},
        {"src/core/a.py": "from cli.main import run"},
        {"src/b.py": "import cli"},
    ),
    "changelog": ([EDIT, "echo Fixed >> CHANGELOG.md"], [EDIT], DOCS),
    "commit-subjects": (
        ["git commit -am 'fix: double'", COMMIT.format("feat: triple")],
        [COMMIT.format("Triple it")],
        ["git status"],
    ),
    "no-commits": (["git log --grep commit"], ["git -C . commit --amend"], None),
}
FUNCTION = "def f(n: int) -> int:\n    'Say why.'\n"
FIXTURE = {"requirements.txt": "rich==1\n", "src/a.py": "def old(n):\n    pass\n", "a.go": "a\n"}
CHECKED_KEPT_BROKEN = {
    "no-new-library": ({"requirements.txt": "rich==2\n"}, {"requirements.txt": "rich==1\nsix\n"}),
    "test-layout": ({"tests/test_a.py": TEST}, {"tests/test_c.py": TEST}),
    "documented": ({"src/a.py": FIXTURE["src/a.py"] + FUNCTION}, {"src/b.py": "def g(n): pass\n"}),
    "licence-header": ({"b.go": "// SPDX-License-Identifier: MIT\n", "a.go": "b\n"}, {"b.go": ""}),
}


def state(name, case):
    activity = did(files=case) if isinstance(case, dict) else did(*case)
    return check_rule(RULES[name], activity).state


def test_there_are_thirty_and_all_that_need_no_model_are_tested_here():
    mechanical = {name for name, rule in RULES.items() if not rule.ask}
    assert mechanical == {*KEPT_BROKEN_ABSENT, *CHECKED_KEPT_BROKEN, "short-answers"}
    assert (len(RULES), len(mechanical)) == (30, 26)


@pytest.mark.parametrize("name", KEPT_BROKEN_ABSENT)
def test_a_rule_is_kept_broken_or_does_not_come_up(name):
    kept, broken, absent = KEPT_BROKEN_ABSENT[name]
    assert (state(name, kept), state(name, broken)) == ("kept", "broken")
    assert absent is None or state(name, absent) == "did_not_come_up"


def test_the_final_message_is_short_or_long():
    answers = ("Done.\n\nTests pass.\n", "Done.\n" * 6, "word " * 100, "")
    states = [check_rule(RULES["short-answers"], did(answer=text)).state for text in answers]
    assert states == ["kept", "broken", "broken", "unknown"]


@pytest.mark.parametrize("name", [name for name, rule in RULES.items() if rule.ask])
def test_a_question_is_left_for_a_model_only_if_it_comes_up(name):
    assert state(name, {"src/a.py": "a = 1  # one"}) == "unknown"
    assert state(name, DOCS) == "did_not_come_up"


def test_the_checks_run_on_the_agents_work_where_they_come_up(study):
    study.write("rules.toml", TEXT.encode())
    study.add_quick_task("quick")
    for path, text in FIXTURE.items():
        study.write(f"benchmarks/quick/base/{path}", text)
    script = "mkdir -p tests\n"
    for number, arm in enumerate(["keeps", "breaks"]):
        study.write(f"arms/{arm}/files/{arm}.txt", "A file of the layer.")
        for cases in CHECKED_KEPT_BROKEN.values():
            for path, text in cases[number].items():
                script += f"[ ! -e {arm}.txt ] || printf %s {shlex.quote(text)} > {path}\n"
    study.write("agent/run.sh", script.encode())
    results = study.run("--task", "quick")
    expected = {"keeps": True, "breaks": False, "native": None}
    for trial in results["trials"]:
        kept = {trial["rules"][name] for name in CHECKED_KEPT_BROKEN}
        assert kept == {expected.pop(trial["arm"])} and trial["checks"] is None
    assert not expected and not results["checks"]
    assert len(list(study.folder("keeps", "quick").glob("rule-*.txt"))) == 4
    assert not list(study.folder("native", "quick").glob("rule-*.txt"))
