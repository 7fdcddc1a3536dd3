"""What is measured of how an agent worked."""

import pytest
from armslength.activity.file_changes import AddedLine, FileChange
from armslength.activity.step import Step
from armslength.activity.trial_activity import Activity
from armslength.metrics.evidence import TrialEvidence
from armslength.metrics.habit_lists import MAX_PROGRAMS, measure_habits
from armslength.metrics.table import measure_all
from armslength.results.habit_records import NamedInLayers
from armslength.results.trial_records import Trial
from armslength.results.usage import ModelUse, Usage
from armslength.shell.script_parser import commands_in
from armslength.study.config import TaskConfig
from armslength.trees import Entry

FIX = "sed -i s/a/b/ calc.py"
CHANGED = (FileChange("calc.py", added=(AddedLine(1, "b"),), removed=1),)
LAYER = frozenset({"CLAUDE.md", "~/.claude/skills/s/own.py"})


def steps_of(*scripts, seconds=None):
    """One a turn. A script that ends in `# fails` does."""
    steps = []
    for number, script in enumerate(scripts, 1):
        result = "failed" if script.endswith("# fails") else "succeeded"
        step = Step(number, number, "Bash", script, result, seconds=seconds)
        steps.append(step.with_commands(tuple(commands_in(script))))
    return steps


def evidence(steps, changes=CHANGED, **task):
    fields = {"task": "t", "arm": "a", "repeat": 1, "public_pass": None, "oracle_pass": None}
    return TrialEvidence(
        trial=Trial(**fields, status="graded", models=[ModelUse(model="m", requests=4)]),
        before={path: Entry.of(b"") for path in ("calc.py", "docs/a.md", "CLAUDE.md")},
        after=None,
        changed_paths=None,
        usage=Usage(),
        activity=Activity(steps, changes),
        task=TaskConfig(**task),
        layer_paths=LAYER,
    )


def habits(*scripts, commands=(), paths=(), seconds=None):
    named = NamedInLayers(commands=list(commands), paths=list(paths))
    return measure_habits(evidence(steps_of(*scripts, seconds=seconds)), named)


def test_a_step_that_hides_what_it_did_leaves_what_was_run_and_read_unknown():
    unclear = evidence(
        [*steps_of("cat calc.py"), Step(2, 2, "exec", "", "unknown", is_unclear=True)]
    )
    found = measure_habits(unclear, NamedInLayers(commands=["mypy"], paths=["calc.py"]))
    assert (found.ran, found.read, found.changed) == (None, None, ["calc.py"])
    assert "files_read" not in measure_all(unclear)


def test_the_counts_leave_out_the_layers_files():
    steps = steps_of("cat calc.py CLAUDE.md absent.py /etc/hosts", "head calc.py docs/a.md", FIX)
    assert measure_all(evidence(steps)) == {
        "turns": 4,
        "files_read": 2,
        "lines_changed": 2,
        "tests_added": 0,
        "tested_after_edit": 0,
    }


def test_what_was_not_seen_is_not_zero():
    assert measure_all(evidence(None, None)) == {}
    assert measure_all(evidence(None, [FileChange("large.txt", is_unread=True)])) == {}
    assert measure_habits(evidence(None, None), NamedInLayers()) is None
    assert measure_habits(evidence(None), NamedInLayers()).ran is None
    assert habits("mypy").seconds_in is None


@pytest.mark.parametrize(
    ("path", "is_test", "line", "count"),
    [
        ("tests/test_a.py", True, "    async def test_b(self):", 1),
        ("tests/test_a.py", True, "def helper():", 0),
        ("runner.py", False, "def test_connection():", 0),
        ("a.test.ts", True, "  it('adds', () => {", 1),
        ("a_test.go", True, "func TestAdd(t *testing.T) {", 1),
        ("src/lib.rs", False, "    #[tokio::test]", 1),
        ("tests/README.md", True, "def test_example():", 0),
    ],
)
def test_tests_added(path, is_test, line, count):
    change = FileChange(path, is_test=is_test, added=(AddedLine(1, line),))
    assert measure_all(evidence([], [change]))["tests_added"] == count


@pytest.mark.parametrize(
    ("scripts", "expected"),
    [
        ([FIX, "uv run python -m pytest -q # fails"], 1),
        ([f"{FIX} && npm run test:unit"], 1),
        ([FIX, "go test ./..."], 1),
        ([FIX, "cargo +nightly test"], 1),
        ([FIX, "make -j4 test > /tmp/log"], 1),
        ([FIX, "./scripts/test"], 1),
        ([FIX, "bash verify.sh"], 1),
        ([f"pytest; {FIX}"], 0),
        (["pytest", FIX], 0),
        ([FIX, "pytest", "sed -i s/b/c/ *.py"], 0),
        ([FIX, "test -f a; grep pytest a; pytest --version; npm ci; git add tests; mypy tests"], 0),
        (["pytest"], None),
    ],
)
def test_tested_after_edit(scripts, expected):
    found = measure_all(evidence(steps_of(*scripts), test_command="npm ci && ./verify.sh | tee l"))
    assert found.get("tested_after_edit") == expected


def test_named_commands_are_told_apart_by_their_success():
    named = ["mypy", "ruff format", "ruff check", "npm run lint", "git push"]
    scripts = [
        "cd a && uv run mypy .",
        "ruff check . # fails",
        "npm run lint | tail",
        "echo git push",
    ]
    found = habits(*scripts, commands=named)
    assert found.ran == ["mypy", "npm", "npm run lint", "ruff", "ruff check", "tail", "uv"]
    assert (found.succeeded, found.unsure) == (["mypy"], ["npm run lint"])


def test_named_paths():
    found = habits("cat docs/a.md CLAUDE.md", paths=["docs/", "a.md", "C*.md", "*.py"])
    assert (found.read, found.changed) == (["docs/", "a.md"], ["*.py"])


def test_using_the_layers_own_files_is_no_habit_but_takes_time():
    found = habits("cat CLAUDE.md", "python3 ~/.claude/skills/s/own.py", seconds=2)
    assert found.ran == []
    assert found.seconds_in == {"own.py": 2, "": 2}


def test_only_plausible_names_are_kept_and_not_too_many():
    odd = ["sk-ant-" + "abcd-" * 4, "x" * 500, "%TOOL%", "'<b>'", "'a\x1b[0m'", "/tmp/t8f3a9c27d1"]
    found = habits(*odd, "git ghp_" + "a" * 30, seconds=1)
    assert (found.ran, found.turns_after, found.seconds_in) == (["git"], {}, {"": 7})
    assert len(habits(*(f"tool{number}" for number in range(99))).ran) == MAX_PROGRAMS


def test_turns_from_a_failure_to_the_next_try_count_for_the_command():
    scripts = ["pytest", FIX, "mypy # fails", FIX, FIX, "mypy && pytest", FIX]
    found = habits(*scripts, seconds=1.5)
    assert found.turns_after == {"mypy": 4, "pytest": 2}
    assert found.seconds_in == {"pytest": 1.5, "mypy": 1.5, "mypy + pytest": 1.5, "": 6}


def test_what_a_failed_script_may_not_have_reached_is_neither_run_nor_not_run():
    found = habits("make && mypy && pytest # fails", "pytest", commands=["mypy"])
    assert (found.ran, found.maybe_ran) == (["make", "pytest"], ["mypy"])


@pytest.mark.parametrize(
    "scripts", [["pytest", "git ls-files | xargs sed -i s/a/b/"], ["make && pytest # fails"]]
)
def test_a_possible_edit_or_test_leaves_open_whether_it_tested_last(scripts):
    assert "tested_after_edit" not in measure_all(evidence(steps_of(FIX, *scripts)))


@pytest.mark.parametrize(("later", "expected"), [("ls", {"mypy": 2}), ("uv run mypy", {})])
def test_a_program_that_is_asked_for_and_never_found_is_recorded(later, expected):
    script = f"mypy | tail; python -m mypy; tree; {later}"
    output = "sh: 1: mypy: not found\npython: No module named mypy\nsh: 1: tree: not found"
    step = Step(1, 1, "Bash", script, "succeeded", output).with_commands(tuple(commands_in(script)))
    assert measure_habits(evidence([step]), NamedInLayers(), ["mypy"]).not_found == expected
