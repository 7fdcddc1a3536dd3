"""Results that have grown since they could first be read."""

import numpy as np
import pytest
from armslength.analysis.analyse import analysed
from armslength.analysis.later_looks import LaterLook
from armslength.analysis.pooling import merged
from armslength.errors import InputError
from armslength.results.records import Results
from support.results import answer, document, grid
from support.summaries import caveats

NARROW_WIN = {"native": "0" * 7 + "1" * 23, "mine": "1" * 30}


def test_a_walk_that_is_watched_at_every_step_crosses_the_bound_in_under_5_percent():
    steps = np.arange(1, 2001)
    walks = np.random.default_rng(0).standard_normal((4000, 2000)).cumsum(1) / np.sqrt(steps)
    bounds = np.sqrt(7.815 + np.log(steps[9:] / 10))
    assert 0.02 < (np.abs(walks[:, 9:]) > bounds).any(1).mean() < 0.05
    look = LaterLook(200)
    assert look.alpha == pytest.approx(2.94e-4, rel=0.01), "both tails beyond the last bound"
    assert look.corrected(look.alpha) == pytest.approx(0.05) and look.corrected(1) == 1


def later(trials, first_task):
    return [each | {"added_later": each["task"] >= f"task-{first_task:03}"} for each in trials]


def test_a_top_up_needs_more_than_a_first_look():
    first, again = answer(grid(**NARROW_WIN)), answer(later(grid(**NARROW_WIN), 15))
    [once], [twice] = first.comparisons, again.comparisons
    assert (once.verdict, twice.verdict) == ("helps", "inconclusive")
    assert twice.ci[0] < 0 < once.ci[0] and twice.delta == once.delta
    assert twice.these_tasks.verdict == "inconclusive"
    assert any("topped up with 30 trials" in line for line in caveats(again))


def test_a_clear_win_on_few_tasks_survives_a_later_look():
    trials = grid(2, native="0" * 8, mine="1" * 8)
    [found] = answer([each | {"added_later": each["repeat"] > 1} for each in trials]).comparisons
    assert found.verdict == found.these_tasks.verdict == "helps"


def run(name, trials):
    return Results(**document(trials, run=name))


def test_pooled_runs_are_a_later_look():
    trials = grid(**NARROW_WIN)
    halves = [[each for each in trials if int(each["task"][-3:]) % 2 == odd] for odd in (0, 1)]
    pooled = analysed(merged([run("a", halves[0]), run("b", halves[1])]))
    assert pooled.comparisons[0].ci == answer(later(trials, 15)).comparisons[0].ci
    assert any("holds however often you look" in line for line in caveats(pooled))


def test_a_focused_top_up_leaves_the_verdict_across_tasks_as_it_was():
    more = [
        t | {"repeat": 2, "focused": True, "added_later": True} for t in grid(native="0", mine="1")
    ]
    [found] = answer([*grid(**NARROW_WIN), *more]).comparisons
    assert found.ci == answer(grid(**NARROW_WIN)).comparisons[0].ci
    assert found.these_tasks.p > 2 / 2**8


def reused(trials, *arms):
    def mark(each):
        source = ["a", each["task"], each["arm"], each["repeat"]]
        return each | {"reused": {"source": source, "started": "2026-12-01T00:00:00Z"}}

    return [mark(each) if each["arm"] in arms and each["repeat"] == 1 else each for each in trials]


def test_reuse_is_a_later_look_only_if_it_adds_to_an_arm_that_was_compared():
    def interval(trials):
        return answer(trials, run="b").comparisons[0].ci

    once, twice = grid(**NARROW_WIN), grid(2, **NARROW_WIN)
    assert interval(reused(once, "native")) == interval(reused(once, "native", "mine"))
    assert interval(reused(once, "native")) == interval(once)
    assert interval(reused(twice, "native")) == interval(twice)
    assert interval(reused(twice, "native", "mine"))[0] < interval(twice)[0]


def test_trials_that_were_reused_from_an_excluded_run_are_left_out():
    trials = reused(grid(**NARROW_WIN), "native")
    results = answer(trials, run="b", excluded=[{"run": "a", "reason": "An outage."}])
    assert [arm.graded for arm in results.arms] == [0, 30] and results.comparisons[0].p is None
    assert "Excluded from these figures: run a. An outage." in caveats(results)


def test_pooling_never_counts_a_reused_trial_twice():
    first = [each | {"cost_usd": 1} for each in grid(native="01", mine="11")]
    second = reused([each | {"cost_usd": 1} for each in grid(native="01", new="10")], "native")
    pooled = analysed(merged([run("b", second), run("a", first)]))
    assert [arm.graded for arm in pooled.arms] == [2, 2, 2] and pooled.cost_usd == 6
    later_source = analysed(merged([run("0", second), run("a", first)]))
    assert later_source.cost_usd == 6 and not any(each.reused for each in later_source.trials)
    copies = analysed(merged([run("b", second), run("c", second)]))
    assert [arm.graded for arm in copies.arms] == [2, 4]
    focused = [*second, second[0] | {"repeat": 2, "reused": None, "focused": True}]
    with pytest.raises(InputError, match="share reused trials"):
        merged([run("a", first), run("b", focused)])
