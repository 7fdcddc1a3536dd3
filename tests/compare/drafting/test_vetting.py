import json

import pytest
from armslength.compare.drafting.draft_layout import draft_toml
from armslength.compare.drafting.draft_question import DraftSource
from armslength.compare.drafting.vetting import Vetting
from armslength.results.rule_records import RuleFinding
from armslength.study.rules_file import parse_rules
from armslength.trees import Entry

LAYER = "# Project\nThe code is in src/.\n- Run **`mypy`** before\n  you finish.\n- Never print.\n"
EDIT = {"edit": "a.py", "adds": ["x = 1"]}
TYPES = {
    "name": "types",
    "text": "Run mypy before you finish.",
    "ran": ["mypy"],
    "after_last_edit": True,
    "never_ran": [],
    "keeps": [EDIT, {"run": "cd src && uv run mypy ."}],
    "breaks": [{"run": "mypy ."}, EDIT],
}
QUIET = {
    "name": "quiet",
    "text": "Never print.",
    "never_added": r"\bprint\(",
    "keeps": [EDIT],
    "breaks": [{"edit": "a.py", "adds": ["print('x')"]}],
}


def source_of(text, earlier=None):
    old = {"CLAUDE.md": Entry.of(earlier.encode())} if earlier else {}
    return DraftSource.of({"CLAUDE.md": Entry.of(text.encode())}, old, "claude")


def ask(question, view):
    return RuleFinding(state="broken" if "print" in view.text else "kept")


def vetted(*rules, **others):
    return Vetting(source_of(LAYER), "m", ask).rules_in(json.dumps({"rules": rules, **others}))


def test_a_draft_quotes_the_layer_and_reads_back_from_its_file():
    draft = vetted(TYPES, QUIET, not_rules=["The code is in src/", "Made up by the model", 3])
    assert [rule.text for rule in draft.rule] == [
        "Run **`mypy`** before you finish.",
        "Never print.",
    ]
    assert (draft.not_rules, draft.drafted_by) == (["The code is in src/"], "m")
    assert "never_added = '\\bprint\\('" in draft_toml(draft)
    assert parse_rules("draft", draft_toml(draft).encode()) == draft


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"text": "Always add a changelog entry."}, "does not have them"),
        ({"text": "\ud800\x1b[2J not in it"}, "does not have them"),
        ({"never_added": "("}, "not valid"),
        ({"never_added": "\ud800"}, "cannot be printed"),
        ({"\ud800": 1}, "not valid"),
        ({"never_added": "x"}, "was not kept"),
        ({"never_added": "println"}, "was not broken"),
        ({"when_changed": ["*.rs"]}, "was not kept"),
        ({"breaks": "It prints."}, "lacked an example"),
        ({"never_added": None, "check": "! grep -r print ."}, "is not run unless"),
        ({"never_added": None, "ask": "Quiet?", "breaks": [EDIT]}, "was not broken"),
        ({"name": "Types"}, "Another drafted rule"),
    ],
)
def test_a_rule_that_fails_is_listed_with_the_reason(changes, reason):
    draft = vetted(TYPES, QUIET | changes)
    assert [rule.name for rule in draft.rule] == ["types"]
    assert reason in draft.unchecked[0].reason
    assert parse_rules("draft", draft_toml(draft).encode()) == draft


def test_few_rules_may_ask():
    asking = [QUIET | {"name": f"q{n}", "never_added": "", "ask": "Quiet?"} for n in range(5)]
    assert len(vetted(*asking).rule) == 3


@pytest.mark.parametrize(
    "answer", ["", "Sorry.", '{"rules": 3}', json.dumps({"rules": [TYPES]})[:-9]]
)
def test_garbage_is_no_draft(answer):
    assert Vetting(source_of(LAYER), "m", ask).rules_in(answer) is None


def test_a_rule_that_a_change_removed_can_be_drafted():
    source = source_of(LAYER.replace("- Never print.\n", ""), earlier=LAYER)
    assert source.quotation("Never print.") and "removed" in source.question().instructions
    assert source_of(LAYER, earlier="# Project\n") == source_of(LAYER)
