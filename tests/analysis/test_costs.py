"""Costs are compared by their means, and only where the arms' trials were priced alike."""

import random

import pytest
from armslength.analysis.analyse import analysed
from armslength.analysis.pooling import merged
from armslength.errors import InputError
from armslength.external.convert import import_results
from armslength.results.records import Results
from pytest import approx
from support.results import answer, document, trial
from support.summaries import caveats, next_step


def compared(results, outcome="cost"):
    every = (*results.comparisons, *results.other_comparisons)
    return next((each for each in every if each.outcome == outcome), None)


def costing(arm, cost, tasks=range(12), repeat=1, prices="3/15", **fields):
    """Later tasks are dearer. With no prices, a trial is as the first release stored it."""
    trials = []
    for task in tasks:
        dollars = cost * (1 + task / 10)
        made = trial(f"t{task}", arm, task % 2 == 0, repeat, cost_usd=dollars)
        if prices:
            made |= {"cold_cost_usd": dollars, "models": [{"model": "m", "prices": prices}]}
        trials.append(made | fields)
    return trials


def pooled(first, second, **second_fields):
    shared = {"control": "native", "analysis": {"primary": "cost"}}
    one = Results(**document(first, run="a", **shared))
    other = Results(**document(second, run="b", **shared, **second_fields))
    return analysed(merged([one, other]))


@pytest.mark.parametrize("repeats", [1, 4])
def test_an_arm_that_is_only_noisier_is_no_cheaper(repeats):
    chance, trials = random.Random(5), []
    for task in range(400):
        for arm, sd in (("native", 0.1), ("noisy", 1.0)):
            for repeat in range(1, repeats + 1):
                work = chance.lognormvariate(-sd * sd / 2, sd)
                fields = {"cost_usd": work, "seconds": work, "tokens": {"input": int(1e6 * work)}}
                trials.append(trial(f"t{task}", arm, True, repeat, **fields))
    results = answer(trials)
    native, noisy = results.arms
    for outcome in ("cost", "tokens", "seconds"):
        found = compared(results, outcome)
        assert found.ratio == approx(noisy.cost_usd / native.cost_usd, rel=1e-4)
        assert found.ci[0] < 0 < found.ci[1] and found.p > 0.05


def test_swapping_the_arms_inverts_the_ratio_and_its_interval():
    trials = costing("native", 1) + costing("mine", 1.6)
    trials[3]["cold_cost_usd"] = 2
    one, other = (compared(answer(trials, control=arm)) for arm in ("native", "mine"))
    assert (one.verdict, other.verdict, one.p) == ("hurts", "helps", approx(other.p))
    assert [100 + end for end in one.ci] == approx([1e4 / (100 + end) for end in other.ci[::-1]])


def test_cold_costs_are_compared_and_billed_ones_are_totalled():
    trials = costing("native", 1, cost_usd=1) + costing("mine", 1.5, cost_usd=1.1)
    results = answer(trials)
    assert (compared(results).ratio, results.cost_usd) == (approx(1.5), approx(12 * 2.1))
    assert "1.50x as much as with 'native', though it was billed 1.10x" in " ".join(
        caveats(results)
    )


def test_arms_from_two_runs_at_one_price_are_compared():
    found = compared(pooled(costing("native", 1), costing("mine", 2)))
    assert (found.ratio, found.verdict) == (approx(2), "hurts")


def test_arms_from_runs_that_were_priced_differently_are_not_pooled():
    with pytest.raises(InputError, match="the price of m changed"):
        pooled(costing("native", 1), costing("mine", 3, prices="9/45"))
    with pytest.raises(InputError, match="subscription"):
        pooled(costing("native", 1), costing("mine", 1.6), notional=True)


def test_a_change_of_price_that_all_arms_share_does_no_harm():
    dearer = costing("native", 3, prices="9/45") + costing("mine", 6, prices="9/45")
    found = compared(pooled(costing("native", 1) + costing("mine", 2), dearer, notional=True))
    assert (found.ratio, found.verdict, found.missing) == (approx(2), "hurts", 0)


@pytest.mark.parametrize("prices", ["3/15", None], ids=["cold against billed", "both unrecorded"])
def test_costs_that_may_be_unlike_get_no_verdict(prices):
    results = pooled(costing("native", 1, prices=None), costing("mine", 2, prices=prices))
    assert (compared(results).ratio, compared(results).verdict) == (None, "inconclusive")
    assert results.comparisons[0].tasks == 12 and results.cost_usd
    assert "Costs are not compared on 12 tasks" in " ".join(caveats(results))
    assert "Run the arms together" in next_step(results)


def test_trials_resumed_at_a_new_price_leave_the_comparison():
    late = costing("mine", 3, tasks=range(8, 12), prices="9/45")
    found = compared(answer(costing("native", 1) + costing("mine", 1, tasks=range(8)) + late))
    assert (found.tasks, found.ratio) == (8, approx(1))


def test_a_trial_that_counted_nothing_does_not_make_its_arm_cheaper():
    unmetered = costing("mine", 0, repeat=2, prices=None, tokens={})
    trials = costing("native", 1, prices=None, tokens={"input": 9}) + unmetered
    results = answer(trials + costing("mine", 1, prices=None, tokens={"input": 9}))
    for outcome in ("cost", "tokens"):
        found = compared(results, outcome)
        assert (found.ratio, found.missing) == (approx(1), 12)


def test_a_zero_in_another_tools_table_is_unknown(tmp_path):
    rows = [f"t{n},a,1,2,30\nt{n},b,1,2,30\nt{n},b,1,0,0" for n in range(20)]
    (path := tmp_path / "x.csv").write_text("\n".join(["task,arm,score,cost_usd,seconds", *rows]))
    results = analysed(import_results([path], "a"))
    assert (results.arms[1].cost_usd, results.arms[1].median_seconds) == (None, 30)
    assert compared(results).ratio == compared(results, "seconds").ratio == 1
