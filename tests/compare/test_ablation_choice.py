"""Which parts of a layer stay when it is trimmed."""

import pytest
from armslength.compare.ablation_choice import choose_parts
from armslength.compare.ablation_design import AblationDesign
from armslength.layers.pieces import split_layer
from armslength.trees import Entry
from support.results import RULES, answer, trial

SECTIONS = {
    "Types": RULES["types"]["text"],
    "Changelog": RULES["changelog"]["text"],
    "Safety": RULES["push"]["text"],
    "Schema": RULES["schema"]["text"],
    "Secrets": "Do **not**\nprint a key.",
    "Tone": "Be brief.",
    "Lint": "The linter is in bin/.",
    "History": "This began as a script.",
}
HOMES = {"types": "Types", "changelog": "Changelog", "push": "Safety", "schema": "Schema"}


def chosen(harmful=""):
    """Only Types makes its own rule work. Lint does so for a rule that is written in no part."""
    text = "".join(f"## {title}\n\n{body}\n\n" for title, body in SECTIONS.items())
    layer = {"CLAUDE.md": Entry.of(text.encode())}
    design = AblationDesign(layer, split_layer(layer), "claude", ())
    trials = []
    stated = {}
    for arm, parts in design.mixes().items():
        stated[arm] = [rule for rule, part in HOMES.items() if part in parts]
        kept = {"types": "Types" in parts, "changelog": False, "push": True, "schema": None}
        kept["lint"] = "Lint" in parts
        for task in range(12):
            trials.append(trial(f"t{task}", arm, harmful not in parts, rules=kept))
    rules_file = {
        "rule": [{"name": name, **RULES[name]} for name in HOMES],
        "unchecked": [{"text": "Be brief.", "reason": "It is a matter of taste."}],
    }
    results = answer(trials, parts=design.parts(), rules_file=rules_file, stated_rules=stated)
    return choose_parts(design, results), results


def test_a_part_stays_if_it_makes_a_rule_work_or_asks_for_something_untested():
    choice, results = chosen()
    assert [(rule.arm, rule.verdict) for rule in results.rules] == [
        ("Types", "works"),
        ("Changelog", "ignored"),
        ("Safety", "kept_anyway"),
        ("Schema", "did_not_come_up"),
    ]
    assert (results.rules[0].kept, results.rules[0].control_kept) == (8 * 12, 0)
    assert len(results.part_rules) == 8 * 5 - 4 and not results.habits
    assert choice.dropped == ["Changelog", "History"]
    assert choice.notes == [
        "'Types' stays: with it, the agent more often keeps the rule 'types'.",
        "'Safety' stays: these tasks did not show whether it is needed for the rule 'push'.",
        "'Schema' stays: these tasks did not show whether it is needed for the rule 'schema'.",
        "'Secrets' stays: it seems to forbid something, and no rule tested that.",
        "'Tone' stays: it asks for something that no rule checks.",
        "'Lint' stays: with it, the agent more often keeps the rule 'lint'.",
    ]


@pytest.mark.parametrize(("part", "stays"), [("Types", True), ("Safety", False)])
def test_harm_is_told_and_outweighs_only_what_is_untested(part, stays):
    choice, _ = chosen(harmful=part)
    assert (part in choice.kept) == stays
    assert any(part in note and "measured harm" in note for note in choice.notes)
