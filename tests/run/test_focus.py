"""Further repeats go to the tasks whose outcomes vary."""

import json
from collections import Counter

import pytest
from armslength.analysis.focus import MOST_FOCUSED_ROUNDS, TaskRounds, next_tasks, task_rounds
from hypothesis import given, settings
from hypothesis import strategies as st
from support.results import answer, trial
from support.studies import FIX

ROUNDS = st.lists(st.tuples(st.booleans(), st.booleans(), st.booleans()), min_size=1, max_size=4)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(ROUNDS, min_size=1, max_size=4))
def test_the_rule_cannot_see_which_arm_passed(tasks):
    def seen(swaps):
        trials = []
        for task, rounds in enumerate(tasks):
            for repeat, (one, other, swap) in enumerate(rounds, 1):
                outcomes = (other, one) if swap and swaps else (one, other)
                trials += [
                    trial(str(task), a, o, repeat) for a, o in zip("ab", outcomes, strict=True)
                ]
        return task_rounds(answer(trials))

    assert seen(swaps=True) == seen(swaps=False)


def test_a_fluke_gives_way_and_no_task_is_repeated_for_ever():
    tasks = {
        "steady": TaskRounds(1, 0),
        "fluke": TaskRounds(4, 1, 3, True),
        "varies": TaskRounds(4, 3, 3, True),
        "new": TaskRounds(1, 1, 0, True),
        "done": TaskRounds(21, 21, MOST_FOCUSED_ROUNDS, True),
    }
    assert next_tasks(tasks, 9) == ["varies", "new"] and next_tasks(tasks, 1) == ["varies"]


@pytest.fixture
def mostly_easy(study):
    """Only the arm with the layer passes the one hard task."""
    for name in ("easy", "hard"):
        study.add_quick_task(name)
    study.write("benchmarks/hard/base/hard", "")
    study.write("arms/mine/files/hint", "")
    study.agent(f"ask hello\nif [ -e hint ] || [ ! -e hard ]; then {FIX}fi")
    return study


TASKS = ("--task", "easy", "--task", "hard")


def repeats(results):
    return Counter(each["task"] for each in results["trials"] if each["arm"] == "mine")


@pytest.mark.slow
def test_a_run_has_an_even_round_and_then_repeats_what_varies(mostly_easy, upstream):
    study = mostly_easy
    results = study.run(*TASKS, *study.pay(upstream), "--focus", "--repeat", "4")
    assert repeats(results) == {"easy": 1, "hard": 7} and len(upstream.requests) == 16
    assert [arm["oracle_rate"] for arm in results["arms"]] == [50, 100]
    assert [arm["cost_usd"] for arm in results["arms"]] == [0.2, 0.2]
    [found] = results["comparisons"]
    assert (found["delta"], found["verdict"]) == (50, "inconclusive")
    assert (found["these_tasks"]["p"], found["these_tasks"]["verdict"]) == (2 / 2**7, "helps")
    assert (results["cost_usd"], results["planned"], results["repeats"]) == (1.6, 16, 1)
    resumed = study.run("--resume", "--focus", "--repeat", "4", "--yes")
    assert resumed["trials"] == results["trials"] and len(upstream.requests) == 16
    study.command("paper", "--output", "paper")
    assert (study.root / "paper/data/trials.csv").read_text().lower().count(
        "false,true,false"
    ) >= 12


@pytest.mark.slow
def test_a_budget_ends_focus_and_a_larger_one_goes_on(mostly_easy, upstream):
    study = mostly_easy
    flags = (*TASKS, *study.pay(upstream), "--focus", "--repeat", "9")
    results = study.run(*flags, "--budget", "0.7")
    assert repeats(results) == {"easy": 1, "hard": 2} and not results["stopped"]
    results = study.run("--resume", "--budget", "1.1", "--yes")
    assert repeats(results) == {"easy": 1, "hard": 4} and len(upstream.requests) == 10
    assert sum(each.get("added_later", False) for each in results["trials"]) == 4
    assert "The test on these very tasks allows for the earlier look" in study.stderr


@pytest.mark.slow
def test_a_focused_run_that_stopped_is_incomplete_and_resumes(mostly_easy, upstream):
    study = mostly_easy
    flags = (*TASKS, *study.pay(upstream), "--focus", "--repeat", "3", "--jobs", "1")
    upstream.fail_when(lambda number: number == 8, lambda handler: handler.fail(401))
    stopped = study.run(*flags, status=3)
    assert stopped["focused_to_run"] == 4 and "Incomplete: 8 of 12" in study.stderr
    assert repeats(study.run("--resume", "--yes")) == {"easy": 1, "hard": 5}
    assert len(upstream.requests) == 13


@pytest.mark.slow
def test_an_even_run_can_be_focused_afterwards(mostly_easy, upstream):
    study = mostly_easy
    even = study.run(*TASKS, *study.pay(upstream), "--repeat", "2")
    assert study.run("--resume", "--budget", "9", "--yes")["trials"] == even["trials"]
    assert "this run has a fixed size" in study.stderr
    results = study.run("--resume", "--focus", "--budget", "10", "--yes")
    assert repeats(results) == {"easy": 2, "hard": 2 + MOST_FOCUSED_ROUNDS}
    assert results["arms"] == even["arms"]
    assert results["comparisons"][0]["ci"] == even["comparisons"][0]["ci"]
    assert json.loads(study.command("summarize", "--json").stdout) == results


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(("--repeat", "1"), "Give --repeat 2 or more"), (("--arm", "mine"), "needs native")],
)
def test_focus_is_refused_where_it_could_do_nothing(mostly_easy, flags, cause):
    assert cause in mostly_easy.refusal("--focus", *flags)
