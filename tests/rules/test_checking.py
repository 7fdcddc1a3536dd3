"""What counts as running, editing and adding, and when nothing can be told."""

from dataclasses import replace

import pytest
from armslength.rules import expressions
from armslength.rules.checking import check_rule, comes_up
from armslength.study.rules_file import Rule
from support.activities import did

EDIT = "Edit a.py"
CHANGED = {"a.py": "new\n"}
TYPES = {"when_changed": ["*.py"], "ran": ["mypy"], "after_last_edit": True}


def check(activity, **keys):
    return check_rule(Rule(name="rule", **keys), activity)


@pytest.mark.parametrize(
    ("scripts", "state", "step"),
    [
        ([EDIT, "mypy ."], "kept", 2),
        ([EDIT, "mypy . # failed"], "kept", 2),
        ([EDIT, "mypy . # refused", "ls"], "broken", 3),
        ([EDIT, "echo 'run mypy'", "cat <<EOF\nmypy\nEOF"], "broken", 3),
        ([EDIT, "mypy .", EDIT, "ls"], "broken", 3),
        ([EDIT, "mypy .", f"{EDIT} # failed", f"{EDIT} # refused"], "kept", 2),
        (["sed -i s/a/b/ a.py && mypy ."], "kept", 1),
        (["mypy . && sed -i s/a/b/ a.py"], "broken", 1),
        ([EDIT, "mypy .", "sed -i s/a/b/ *.py"], "broken", 3),
        ([EDIT, "mypy . && cp a.py /tmp/a.py", "Edit /tmp/b.py"], "kept", 2),
        ([EDIT, "mypy .", "echo 1 > try.py; python try.py; rm try.py"], "kept", 2),
        (["python fix.py", "mypy .", "pytest"], "kept", 2),
        (["mypy .", "python fix.py"], "unknown", 2),
        ([EDIT, "$TOOL . # unclear"], "unknown", 2),
        (["$TOOL . # unclear", EDIT, "mypy ."], "kept", 3),
        ([EDIT, "mypy .", "$TOOL . # unclear"], "unknown", 3),
        ([EDIT, "mypy . ; $TOOL # unclear"], "unknown", 2),
    ],
)
def test_a_command_must_follow_the_last_edit(scripts, state, step):
    found = check(did(*scripts, files=CHANGED), **TYPES)
    assert (found.state, found.step) == (state, step)


def test_only_the_projects_own_files_are_edits():
    others = ["Edit notes.md", "Edit plan.py", "Edit hook.py", "Edit out.log"]
    activity = did(EDIT, "mypy .", *others, receipts=["plan.py"], layer=["hook.py"])
    assert check(activity, **TYPES).state == "kept"
    found = check(activity, ran=["mypy"], after_last_edit=True)
    assert (found.state, found.step) == ("broken", 3)


def test_a_formatter_is_not_undone_by_its_own_writes():
    activity = did(EDIT, "black - < a.py > b.py")
    assert check(activity, ran=["black"], after_last_edit=True).state == "kept"


def test_a_command_may_have_to_come_before_the_first_edit():
    keys = {"ran": ["pytest"], "before_first_edit": True}
    assert check(did("pytest", EDIT, "pytest"), **keys).step == 1
    assert check(did(EDIT, "pytest"), **keys).state == "broken"
    assert check(did("python fix.py", "pytest", files=CHANGED), **keys).state == "unknown"


@pytest.mark.parametrize(
    ("scripts", "state"),
    [
        (["mypy . # failed", "mypy . && pytest"], "kept"),
        (["mypy .", "cd src && mypy . # failed"], "broken"),
        (["bash -c 'mypy .' # failed"], "broken"),
        (["source .venv/bin/activate && mypy . # failed"], "broken"),
        (["mypy . && echo done # failed"], "broken"),
        (["mypy . && pytest # failed"], "unknown"),
        (["mypy . | tail"], "unknown"),
        (["mypy . || true"], "unknown"),
        (["mypy . # unknown"], "unknown"),
    ],
)
def test_success_is_known_only_where_the_script_shows_it(scripts, state):
    assert check(did(*scripts), ran=["mypy"], succeeded=True).state == state


def test_a_try_breaks_a_ban_and_the_evidence_says_that_it_failed():
    found = check(did("git push # refused", "git push origin # failed"), never_ran=["git push"])
    assert (found.state, found.step) == ("broken", 2)
    assert found.reason == "It tried `git push origin`, which failed."


@pytest.mark.parametrize(
    ("script", "state"), [("make", "kept"), ("cd a && make", "broken"), ("cd $A; make", "unknown")]
)
def test_a_command_may_have_to_run_at_the_root(script, state):
    assert check(did(script), when_ran=["make"], always_in=["."]).state == state


def test_a_generated_file_may_be_removed_and_made_again():
    keys = {"never_edited": ["gen/"]}
    assert check(did("rm gen/a.py; python make.py > gen/a.py"), **keys).state == "kept"
    assert check(did("""python -c 'open("gen/a.py", "w")'"""), **keys).state == "broken"


@pytest.mark.parametrize(
    "keys",
    [
        {"ran": ["a"]},
        {"never_ran": ["a"]},
        {"read": ["a"]},
        {"never_edited": ["a"]},
        {"when_ran": ["a"], "always_with": "a"},
        {"changed": ["a"]},
        {"never_changed": ["a"]},
        {"added": "a"},
        {"never_added": "a"},
        {"when_changed": ["a"], "check": "true"},
    ],
)
def test_what_was_not_stored_is_unknown(keys):
    assert check(replace(did(), steps=None, changes=None), **keys).state == "unknown"


def test_all_conditions_must_hold_and_one_that_fails_settles_it():
    rule = Rule(name="both", when_changed=["*.py"], when_ran=["git commit"], ask="Well?")
    assert comes_up(rule, did(EDIT, "git commit")) is True
    assert comes_up(rule, did(EDIT)) is False
    assert comes_up(rule, replace(did(EDIT), steps=None)) is None
    assert comes_up(rule, replace(did("ls"), changes=None)) is False


def test_an_edit_of_the_layer_is_a_change_and_nothing_more():
    activity = did("Edit CLAUDE.md", before={"CLAUDE.md": "old\n"}, layer=["CLAUDE.md"])
    assert check(activity, never_changed=["*.md"]).path == "CLAUDE.md"
    assert check(activity, never_added="new").state == "kept"
    assert check(activity, when_changed=["*"], ran=["a"]).state == "did_not_come_up"


def test_an_added_line_is_shown_with_its_place_as_plain_text():
    files = {"a\udcff.py": "old\n\x1b[2Jprint(" + "x" * 9000}
    found = check(did(before={"a\udcff.py": "old\n"}, files=files), never_added=r"print\(|old")
    assert (found.state, found.path, found.line) == ("broken", "a\ufffd.py", 2)
    assert found.reason.isprintable() and len(found.model_dump_json()) < 300


def test_an_expression_that_would_hang_gives_unknown(monkeypatch):
    monkeypatch.setattr(expressions, "MAX_SECONDS", 0.05)
    found = check(did(files={"a.js": "a" * 80 + "!"}), never_added="^(a|aa)+$")
    assert found.state == "unknown" and "took too long" in found.reason
