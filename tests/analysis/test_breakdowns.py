"""Where a difference in cost or time comes from, in worlds whose true causes are known."""

from dataclasses import replace

import pytest
from armslength.gateway.spending_meter import SpendingMeter
from armslength.report.sections.layer_cost import layer_cost
from armslength.report.tables.cause_table import causes_table
from armslength.results.usage import Tokens
from support.spending import RATES, Way, compared, worked, world

MYPY = Way(text=3000, last_turns=6, turns_after={"mypy": 6}, seconds_in={"mypy": 39})


def shares(results, outcome="cost"):
    """Of the difference, by source."""
    [found] = [each for each in results.breakdowns if each.outcome == outcome]
    return {part.source: round(part.amount / found.difference, 2) for part in found.parts}


def sentence(results):
    [text] = layer_cost(results)
    return text


@pytest.mark.parametrize(
    ("way", "source"),
    [
        (Way(text=9000), "text"),
        (Way(turns=16), "turns"),
        (Way(turns=6), "turns"),
        (Way(last_turns=6), "turns"),
        (Way(output=700), "output"),
        (Way(results=4000), "results"),
        (Way(results=100), "results"),
    ],
)
def test_a_lone_cause_gets_the_whole_difference(way, source):
    assert shares(compared(world(way))) == {source: 1, "rest": 0}


def test_noise_does_not_become_a_cause():
    named = [set(shares(compared(world(Way(turns=20), noise=0.2, seed=n)))) for n in range(10)]
    assert all("turns" in sources for sources in named)
    assert sum(sources != {"turns", "rest"} for sources in named) <= 1


def test_the_text_costs_what_taking_it_out_would_save():
    [cost, _] = compared(world(MYPY)).breakdowns
    saved = worked(MYPY)["cost_usd"] - worked(replace(MYPY, text=0))["cost_usd"]
    assert cost.parts[0].source == "text"
    assert cost.parts[0].amount == pytest.approx(saved, rel=1e-4)


def test_the_sentence_and_the_table():
    results = compared(world(MYPY), text=3000)
    assert sentence(results) == (
        "CLAUDE.md costs 1.47x as much (could be 1.38x to 1.57x): 12% for its own text, 35% for 6 "
        "more turns, mostly after mypy. It takes 4.75x as long (could be 4.45x to 5.07x): 45 s "
        "more a trial, of which 39 s in mypy, 6 s waiting for the model (6 more turns)."
    )
    assert causes_table(results).records[0] == {
        "Arm": "with CLAUDE.md",
        "Measure": "cost",
        "Cause": "for its own text",
        "Difference": "+12% (+$0.0248)",
    }


def test_savings_and_mixed_signs():
    native = Way(turns=20, turns_after={"pytest": 12}, seconds_in={"pytest": 60})
    layer = Way(text=3000, turns_after={"pytest": 2}, seconds_in={"pytest": 5, "mypy": 10})
    assert sentence(compared(world(layer, native))) == (
        "CLAUDE.md costs 0.54x as much (could be 0.51x to 0.58x): it saves 51% with 10 fewer "
        "turns, mostly those after pytest, but adds 5% for its own text. It takes 0.33x as long "
        "(could be 0.31x to 0.35x): 55 s less a trial, made up of 55 s less in pytest, 10 s more "
        "in other commands and 10 s less waiting for the model (10 fewer turns)."
    )


def test_parts_add_up_to_the_ratio_on_its_own_trials():
    trials = world(replace(MYPY, results=2500), noise=0.1, tasks=40)
    trials += [each | {"repeat": 2} for each in world(MYPY, tasks=3, seed=1)]
    trials[0] |= {"cost_usd": None, "cold_cost_usd": None, "spending": None}
    results = compared(trials, units={"t0": "one", "t1": "one", "t2": "one"})
    ratios = {each.outcome: each.ratio for each in results.other_comparisons}
    assert len(results.breakdowns) == 2
    for found in results.breakdowns:
        assert 1 + found.difference / found.control_mean == pytest.approx(ratios[found.outcome])


def test_a_cause_that_is_not_measured_is_left_as_the_rest():
    assert not compared(world(Way(cache_misses=2))).breakdowns
    results = compared(world(Way(text=3000, cache_misses=2)))
    assert shares(results)["rest"] > 0.8
    assert "% with no clear cause." in sentence(results)


@pytest.mark.parametrize("turns_after", [{"git status": 1}, {"git status": 16}])
def test_a_command_that_does_not_match_the_extra_turns_is_not_named(turns_after):
    assert "mostly" not in sentence(compared(world(Way(last_turns=6, turns_after=turns_after))))


@pytest.mark.parametrize(
    ("seconds_in", "words"),
    [
        ({"pytest + ruff check": 70}, "40 s in pytest and ruff check"),
        ({"pytest": 30, "mypy": 30, "": 10}, "30 s in mypy, 10 s in other commands"),
        ({"pytest": 30, "a": 14, "b": 13, "c": 13}, "40 s in commands"),
    ],
)
def test_time_is_traced_only_as_far_as_the_steps_show(seconds_in, words):
    trials = world(Way(seconds_in=seconds_in), Way(seconds_in={"pytest": 30}))
    assert sentence(compared(trials)).endswith(f"40 s more a trial, of which {words}.")


def test_a_command_may_take_a_little_more_than_the_whole_difference():
    trials = world(Way(seconds_in={"mypy": 41}))
    for each in trials[1::2]:
        each["seconds"] -= 1
    assert sentence(compared(trials)).endswith(
        "40 s more a trial, all of it from 41 s more in mypy."
    )


def test_no_cause_is_given_for_what_could_be_chance():
    results = compared(world(Way(text=900), noise=0.3, tasks=8), text=900)
    assert not results.breakdowns
    assert sentence(results).startswith("CLAUDE.md puts about 900 more tokens in each request, co")
    assert sentence(results).count("(could be ") == 2


def test_nor_in_a_rehearsal_or_a_blind_run_or_where_usage_is_partly_unknown():
    trials = world(MYPY)
    assert not compared(trials, rehearsal=True).breakdowns
    assert not compared(trials, is_blind=True).breakdowns
    trials[1]["metering"] = "partial"
    assert [each.outcome for each in compared(trials).breakdowns] == ["seconds"]


def test_a_run_with_only_totals_still_prices_the_text():
    trials = [each | {"spending": None, "habits": None} for each in world(MYPY)]
    assert sentence(compared(trials, text=3000)).startswith(
        "CLAUDE.md costs 1.47x as much (could be 1.38x to 1.57x): 12% for its own text "
        "(estimated), 35% for causes that this run did not record (it took 6 more turns). It takes "
        "4.75x as long (could be "
    )


def test_any_arm_of_a_study_is_set_against_its_control():
    text = sentence(compared(world(Way(output=700)), mined={}))
    assert text.startswith("Compared with 'native', 'layer' costs 1.")


def test_a_title_a_subagent_and_a_compaction_are_no_output_of_tools():
    meter = SpendingMeter()
    meter.add("main", False, Tokens(input=300), RATES)
    meter.add("main", True, Tokens(cache_write=9000, output=100), RATES)
    meter.add("subagent", True, Tokens(cache_write=20_000), RATES)
    meter.add("main", True, Tokens(cache_read=9000, cache_write=600), RATES)
    meter.add("main", True, Tokens(cache_write=9200), RATES)
    for span in ((0, 10), (2, 3), (8, 12), (20, 21)):
        meter.add_wait(*span)
    spending = meter.spending
    assert (spending.opening_tokens, spending.results_tokens) == (9000, 500)
    assert spending.model_seconds == 13
