"""Tasks that both arms fail could not have shown a loss, so they show no equivalence."""

import pytest
from support.results import answer, grid, trial
from support.summaries import findings, next_step


@pytest.mark.parametrize(
    ("marks", "verdict", "advice"),
    [
        ("0" * 80, "inconclusive", "whether the set-up works"),
        ("0" * 76 + "1" * 4, "inconclusive", "Add easier tasks"),
        ("0" * 30 + "1" * 20, "inconclusive", "Add easier tasks"),
        ("0" * 80 + "1" * 60, "equivalent", "choose by cost"),
    ],
    ids=["all", "padding", "too few others", "enough others"],
)
def test_equivalence_must_hold_without_the_floor(marks, verdict, advice):
    results = answer(grid(native=marks, mine=marks))
    [found] = results.comparisons
    assert -5 < found.ci[0] < found.ci[1] < 5 and found.at_floor == marks.count("0")
    assert found.verdict == verdict and advice in next_step(results)
    assert ("could not have shown a loss" in findings(results)[0]) == (verdict != "equivalent")


def test_a_third_arm_that_passes_does_not_make_two_that_fail_equivalent():
    results = answer(grid(native="0" * 80, mine="0" * 80, other="1" * 80))
    assert [each.verdict for each in results.comparisons] == ["inconclusive", "helps"]
    assert "Use 'other'" in next_step(results)


@pytest.mark.parametrize(
    ("passed", "score", "verdict"),
    [(None, 0.02, "inconclusive"), (False, 0.8, "inconclusive"), (None, 0.8, "equivalent")],
    ids=["too low to lose the margin", "what untouched code earns", "room to fall"],
)
def test_equivalent_scores_do_not_rest_on_tasks_that_both_arms_fail(passed, score, verdict):
    trials = [
        trial(f"t{task}", arm, False, score=score, oracle_pass=passed)
        for task in range(80)
        for arm in ("native", "mine")
    ]
    assert answer(trials, analysis={"primary": "score"}).primary[0].verdict == verdict


def test_failing_cheaply_is_no_reason_to_adopt_an_arm():
    trials = grid(native="0" * 30, mine="0" * 30)
    trials = [each | {"cost_usd": 1 if each["arm"] == "mine" else 3} for each in trials]
    results = answer(trials, analysis={"primary": "cost"})
    assert results.primary[0].verdict == "helps" and "Every trial failed" in next_step(results)
