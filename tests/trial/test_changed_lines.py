"""Which lines an agent added to its files."""

from armslength.activity.trial_activity import Activity
from armslength.rules.checking import check_rule
from armslength.study.rules_file import Rule
from armslength.text_search import MAX_TEXT_BYTES
from armslength.trial.changed_lines import ignored_but_written
from armslength.work.changes import Changes
from support.activities import changes_of, did, step_of, tree_of

LINES = "".join(f"line {number} of a file\n" for number in range(1, 21))


def summary(before, changed):
    changes = changes_of(before, changed)
    return {change.path: (list(change.added), change.removed) for change in changes}


def test_lines_are_numbered_as_the_agent_left_them():
    edited = LINES.replace("line 2 of a file\n", "").replace("line 9 ", "++ b\n@@ -1 +7 @@\n-- ")
    added = [(8, "++ b"), (9, "@@ -1 +7 @@"), (10, "-- of a file")]
    assert summary({'a "b"\n.py': LINES}, {'a "b"\n.py': edited}) == {'a "b"\n.py': (added, 2)}


def test_a_change_of_line_endings_adds_no_line():
    changed = {"a": LINES.replace("\n", "\r\n") + "new\r\n", "b": "one\ntwo\fthree"}
    found = summary({"a": LINES, "b": "one"}, changed)
    assert found == {"a": ([(21, "new")], 0), "b": ([(2, "two\fthree")], 0)}


def test_a_moved_file_adds_only_what_differs():
    new, old = changes_of({"old.py": LINES}, {"old.py": None, "new.py": LINES + "more\n"})
    assert list(new.added) == [(21, "more")]
    assert (old.is_deleted, old.removed) == (True, 0)


def test_binary_files_have_no_lines_and_other_encodings_do():
    found = summary({"gone": LINES}, {"gone": None, "a.png": b"\x89\0\n", "b": b"caf\xe9\n"})
    assert found == {"a.png": ([], 0), "b": ([(1, "caf\ufffd")], 0), "gone": ([], 20)}


def test_a_file_that_is_too_large_hides_no_broken_rule_and_proves_no_kept_one():
    activity = did(files={"big.js": "x" * (MAX_TEXT_BYTES + 1), "a.py": "eval(a)"})

    def state(**keys):
        return check_rule(Rule(name="rule", **keys), activity).state

    assert state(never_added="eval") == "broken"
    assert state(never_added="exec") == "unknown"
    assert state(never_added="exec", in_files=["*.py"]) == "kept"


def test_an_ignored_file_counts_only_if_the_agent_itself_wrote_it():
    before = {".gitignore": ".env\nbuild/\n"}
    after = before | {".env": "A=1\n", "build/out.js": "made by a tool\n", "plan.json": "{}"}
    changes = Changes(tree_of(before), tree_of(after), ["plan.json"])
    scripts = ("echo A=1 > .env", "make", "Edit plan.json")
    steps = [step_of(number, script) for number, script in enumerate(scripts, 1)]
    written = ignored_but_written(changes, steps)
    assert [change.path for change in written] == [".env"]

    activity = Activity(steps, written)
    assert check_rule(Rule(name="env", never_changed=[".env"]), activity).state == "broken"
    tests = Rule(name="tests", when_changed=["*"], ran=["pytest"])
    assert check_rule(tests, activity).state == "did_not_come_up"
