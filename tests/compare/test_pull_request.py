"""The gate on rules."""

from armslength.compare.pull_request import FailConditions
from armslength.report.tables.change_tables import change_tables
from support.results import answer, grid, ruled_answer, with_rules


def failures(results, gate="rules"):
    return FailConditions.parse([gate]).failures(results, "layer", "native")


def test_only_a_rule_that_is_kept_less_fails():
    assert failures(ruled_answer()) == [
        'the rule "Never push" is kept less often: in 15 of 30 trials, against 30 of 30 before'
    ]
    assert failures(ruled_answer(), gate="delivery") == []
    assert failures(ruled_answer(rehearsal=True)) == []


def test_a_run_that_checked_no_rule_does_not_pass():
    trials = grid(native="11", layer="11")
    assert "none could be" in failures(answer(trials))[0]
    with_rules(trials, "types", native="11", layer="??")
    assert "none could be" in failures(answer(trials))[0]
    with_rules(trials, "push", native="11", layer="1?")
    assert failures(answer(trials)) == []


def test_a_clear_fall_fails_even_among_too_many_rules_for_a_verdict():
    trials = grid(native="1111111", layer="1111111")
    with_rules(trials, "types", native="1111111", layer="0000000")
    with_rules(trials, "gained", native="0000000", layer="1111111")
    for number in range(8):
        with_rules(trials, f"idle-{number}", native="1101010", layer="1011010")
    results = answer(trials)
    assert "backfires" not in {rule.verdict for rule in results.rules}
    [failure] = failures(results)
    assert failure.startswith('the rule "types" is kept less often: in 0 of 7')
    assert "it must differ on at least 9 tasks" in change_tables(results)[0].note


def test_a_gate_that_could_not_fail_says_so():
    assert "there are 5" in FailConditions.parse(["rules"]).too_few_tasks(5, 3)
    assert not FailConditions.parse(["rules"]).too_few_tasks(6, 3)
    assert not FailConditions.parse(["cost=2"]).too_few_tasks(5, 1)
