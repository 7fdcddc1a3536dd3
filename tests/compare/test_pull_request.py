"""The gate on rules."""

from armslength.compare.pull_request import FailConditions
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
