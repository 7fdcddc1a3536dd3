"""Each rule's counts and verdict."""

import pytest
from armslength.analysis.analyse import analysed
from armslength.analysis.pooling import merged
from armslength.results.records import Results
from support.results import RULES, answer, document, grid, ruled_answer, trial, with_rules


def ruled(repeats=1, name="types", **arms):
    trials = grid(repeats, **{arm: "1" * len(marks) for arm, marks in arms.items()})
    return with_rules(trials, name, **arms)


def found(native, layer, repeats=1, **fields):
    [rule] = answer(ruled(repeats, native=native, layer=layer), **fields).rules
    return rule


def test_each_verdict_with_its_counts():
    rules = ruled_answer().rules
    assert [
        (r.name, r.kept, r.applied, r.control_kept, r.control_applied, r.verdict) for r in rules
    ] == [
        ("types", 27, 28, 2, 29, "works"),
        ("changelog", 3, 30, 1, 30, "ignored"),
        ("imports", 21, 21, 19, 20, "kept_anyway"),
        ("schema", 0, 0, 0, 0, "did_not_come_up"),
        ("push", 15, 30, 30, 30, "backfires"),
        ("comments", 20, 25, 15, 25, "unclear"),
    ]
    assert [rule.name for rule in rules if rule.model_labelled] == ["comments"]


def test_a_rehearsal_has_counts_and_no_verdicts():
    results = ruled_answer(rehearsal=True)
    assert results.rules[0].kept == 27 and {rule.verdict for rule in results.rules} == {None}
    assert {habit.differs for habit in results.habits} == {None}


def test_stored_figures_are_not_trusted():
    stored = ruled_answer()
    for each in stored.trials:
        each.rules, each.unknown_rules, each.habits, each.metrics = {}, [], None, {}
    again = analysed(stored.model_copy(update={"rules_file": None}))
    assert (again.rules, again.habits) == ([], [])


@pytest.mark.parametrize(
    ("native", "layer", "verdict"),
    [
        ("0" * 6, "1" * 6, "works"),
        ("0" * 5, "1" * 5, "unclear"),
        ("0" * 30, "1" * 8 + "0" * 22, "works"),  # comes before `ignored`
        ("1" * 7, "1" * 7, "kept_anyway"),
        ("1" * 5, "1" * 5, "unclear"),
        ("-" * 20, "1" * 20, "unclear"),
        ("-" * 20, "0" * 20, "ignored"),
        ("0" * 20, "-" * 20, "unclear"),
        ("0" * 10 + "-" * 10, "-" * 10 + "1" * 10, "unclear"),  # no task has it in both
        ("?" * 20, "?" * 20, "unclear"),
        ("-" * 20, "-" * 19 + "?", "unclear"),
        ("0" * 19 + "?", "?" + "1" * 19, "works"),
        ("1" * 20, "1" * 10 + "?" * 10, "unclear"),
        ("0" * 20, "0" * 10 + "?" * 10, "unclear"),
    ],
)
def test_verdicts_at_their_edges(native, layer, verdict):
    assert found(native, layer).verdict == verdict


def test_a_change_that_undecided_trials_could_overturn_is_withheld():
    rule = found("0" * 8 + "1" * 8, "1" * 8 + "?" * 8)
    assert (rule.verdict, rule.withheld, rule.unknown) == ("unclear", "works", 8)


def test_repeats_and_variants_are_not_further_tasks():
    assert found("000", "111", repeats=20).verdict == "unclear"
    assert found("111", "111", repeats=20).verdict == "unclear"
    units = {f"task-{task:03}": f"problem-{task % 3}" for task in range(30)}
    rule = found("0" * 30, "1" * 30, units=units)
    assert (rule.applied, rule.tasks, rule.verdict) == (30, 3, "unclear")


def test_holm_spans_the_rules_that_came_up_and_the_arms():
    trials = with_rules(ruled(native="0" * 6, layer="1" * 6), "rare", native="-" * 6, layer="-" * 6)
    assert answer(trials).rules[0].verdict == "works"
    with_rules(trials, "other", native="010101", layer="011001")
    assert (answer(trials).rules[0].p_holm, answer(trials).rules[0].verdict) == (0.0625, "unclear")
    assert answer(ruled(native="0" * 6, a="1" * 6, b="0" * 6)).rules[0].p_holm == 0.0625


def test_an_early_look_asks_for_more():
    early = {"tasks": [7, 14, 21, 28]}
    assert found("0" * 7, "1" * 7, looks=early).verdict == "unclear"
    assert found("1" * 7, "1" * 7, looks=early).verdict == "unclear"


def test_excluded_tasks_and_ungraded_trials_are_left_out():
    trials = [*ruled(native="0" * 8, layer="1" * 8), trial("lost", "layer", None)]
    trials[-1]["rules"] = {"types": False}
    [rule] = answer(trials, excluded=[{"task": "task-000", "reason": "It is flaky."}]).rules
    assert (rule.kept, rule.applied, rule.trials, rule.verdict) == (7, 7, 7, "works")


def run_with(run, rule, native, layer):
    fields = {"rules_file": {"rule": [{"name": "types", **rule}]}} if rule else {}
    trials = ruled(native=native, layer=layer) if rule else grid(native=native, layer=layer)
    return Results(**document(trials, run=run, **fields))


@pytest.mark.parametrize(
    ("older", "counts", "late"),
    [
        (RULES["types"], (12, 24, 0), []),
        (RULES["types"] | {"ran": ["pyright"]}, (12, 12, 12), ["types"]),
        (None, (12, 12, 12), []),
    ],
)
def test_pooled_runs_count_only_the_newest_version_of_a_rule(older, counts, late):
    never, always = "0" * 12, "1" * 12
    runs = [run_with("b", RULES["types"], never, always), run_with("a", older, never, never)]
    pooled = analysed(merged(runs))
    [rule] = pooled.rules
    assert ((rule.kept, rule.applied, rule.unknown), pooled.late_rules) == (counts, late)
    assert pooled.rules_file.rule[0].ran == ["mypy"] and rule.verdict == "works"
