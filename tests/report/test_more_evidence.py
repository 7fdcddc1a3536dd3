"""The advice on a run with no verdict is priced for the user's own budget."""

import re

import pytest
from support.results import answer, grid
from support.summaries import next_step

MINED = {"sized_by_budget": True, "mined": {"task-000": "abc"}}


def advice(native, mine, trial_usd=0.65, **fields):
    trials = [each | {"cost_usd": trial_usd} for each in grid(native=native, mine=mine)]
    return next_step(answer(trials, **fields))


@pytest.mark.parametrize("budget", [40, 400])
def test_it_says_what_as_much_again_would_settle_and_what_no_sum_will(budget):
    said = advice("01" * 15, "0110" * 7 + "01", budget / 60, budget_usd=budget, **MINED)
    assert f"Another ${budget} buys about 30 more tasks, enough to show a difference of" in said
    assert "No sensible sum will settle a difference as small as 5 points" in said
    assert said.endswith(f"armslength run --resume r --budget {2 * budget}")
    assert said.count("$") == 1


def test_the_command_can_spend_no_more_than_the_advice_says():
    said = advice("1111100", "1111111", 0.1, budget_usd=40)
    assert "Another $6 " in said and said.endswith("--focus --budget 7.4")


def test_an_edited_layer_with_no_verdict_gets_the_same_advice():
    edited = [{"run": "old", "started": None, "tasks": 3, "edited": ["mine"]}]
    said = advice("01" * 15, "0110" * 7 + "01", budget_usd=40, earlier_runs=edited, **MINED)
    assert "armslength run --resume r --budget" in said


def test_a_margin_that_is_within_reach_is_priced():
    said = advice("01" * 15, "0110" * 7 + "01", budget_usd=40, analysis={"margin": 20}, **MINED)
    assert re.search(r"as small as 20 points takes about \d+ tasks, or about \$\d+", said)


def test_at_the_ceiling_it_offers_focus_unless_no_task_varied():
    said = advice("1" * 24 + "000011", "1" * 28 + "00", budget_usd=40, **MINED)
    assert "passes 24 of these 30 tasks either way, and 6 tasks varied" in said
    assert "on those very tasks" in said and said.endswith("--resume r --focus --budget 79")
    said = advice("1" * 28 + "00", "1" * 28 + "00", budget_usd=40)
    assert "Add harder tasks" in said and "armslength mine REPO" in said and "--focus" not in said
