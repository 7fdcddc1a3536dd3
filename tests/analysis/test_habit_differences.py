"""Which habits differ between arms."""

import random
from itertools import product

import numpy as np
import pytest
from armslength.analysis import max_t
from armslength.analysis.analyse import analysed
from armslength.analysis.pooling import merged
from armslength.results.records import Results
from pytest import approx
from support.results import answer, document, grid, ruled_answer, with_rules


def story(tasks=7, arms=("native", "layer")):
    """Only the layer runs mypy. Sixty other programs are run by chance."""
    chance = random.Random(1)
    trials = grid(**dict.fromkeys(arms, "1" * tasks))
    for each in trials:
        mypy = ["mypy"] if each["arm"] == "layer" else []
        others = [f"program-{number}" for number in range(60) if chance.random() < 0.25]
        each["habits"] = {"ran": mypy + others, "succeeded": mypy}
    return trials


def differing(results):
    return [(habit.arm, habit.kind, habit.subject) for habit in results.habits if habit.differs]


def habit(results, subject, kind="ran"):
    return next(each for each in results.habits if (each.kind, each.subject) == (kind, subject))


@pytest.mark.parametrize("arms", [("native", "layer"), ("native", "layer", "placebo")])
def test_seven_tasks_are_enough_among_dozens_of_habits(arms):
    results = answer(story(arms=arms))
    assert differing(results) == [("layer", "ran", "mypy"), ("layer", "succeeded", "mypy")]
    mypy = habit(results, "mypy")
    assert (mypy.seen, mypy.trials, mypy.control_seen, mypy.control_trials) == (7, 7, 0, 7)
    assert mypy.p_corrected == pytest.approx(2 / 2**7 * (len(arms) - 1) / 0.7)
    assert mypy.ci[0] > 0


@pytest.mark.parametrize("rules", range(1, 6))
def test_rules_do_not_hide_a_habit_on_seven_tasks(rules):
    trials = with_rules(story(), "types", native="0" * 7, layer="1" * 7)
    for number in range(1, rules):
        with_rules(trials, f"idle-{number}", native="1" * 7, layer="1" * 7)
    assert habit(answer(trials), "mypy").differs


def test_a_noisy_rule_with_repeats_does_not_hide_a_habit():
    trials = [each | {"repeat": repeat} for each in story() for repeat in range(1, 6)]
    for each in trials:
        is_ahead = (each["arm"] == "layer") == (each["task"] < "task-004")
        each["rules"] = {"noisy": each["repeat"] <= 2 + is_ahead}
    assert habit(answer(trials), "mypy").p_corrected == pytest.approx(2 / 2**7 / 0.7)


def test_habits_get_only_the_chance_of_error_that_rules_leave():
    alone = habit(answer(story(12)), "mypy").p_corrected
    trials = with_rules(story(12), "noisy", native="01" * 6, layer="10" * 6)
    spent = 2 * (1 + 12 + 66) / 2**12  # the rule would change if at most two tasks dissented
    assert habit(answer(trials), "mypy").p_corrected == approx(alone * 0.05 / (0.05 - spent))


def test_a_count_differs_among_the_habits_and_nowhere_else():
    results = ruled_answer()
    turns = habit(results, "turns", "metric")
    assert turns.differs and turns.is_count and 0 < turns.ci[0] < 6 < turns.ci[1]
    assert "turns" not in {each.outcome for each in results.other_comparisons}
    assert habit(results, "make schema").seen == 0  # it is named, and was never run


def test_a_layer_can_change_whether_a_rule_comes_up():
    trials = with_rules(
        grid(native="1" * 9, layer="1" * 9), "docs", native="-" * 9, layer="1" * 8 + "?"
    )
    came_up = habit(answer(trials), "docs", "came_up")
    assert (came_up.seen, came_up.trials, came_up.control_seen, came_up.differs) == (8, 8, 0, True)


def test_what_could_not_be_seen_is_not_taken_for_nothing():
    trials = story()
    for each in trials[:7]:
        each["habits"] = {"changed": []}
    assert answer(trials).habits == []


def test_a_command_that_one_pooled_run_did_not_watch_is_unknown_in_it():
    older = Results(**document(story(), run="a"))
    trials = story()
    for each in trials:
        each["habits"]["ran"].append("make lint")
    newer = Results(**document(trials, run="b", named={"commands": ["make lint"]}))
    pooled = analysed(merged([older, newer]))
    assert (habit(pooled, "make lint").seen, habit(pooled, "make lint").trials) == (7, 7)
    assert habit(pooled, "mypy").trials == 14


def corrected(columns):
    family = max_t.MaxT()
    for column in columns:
        family.add(column)
    return np.array(family.p_values())


def test_the_correction_against_its_definition(monkeypatch):
    columns = np.random.default_rng(0).normal([[0], [2], [0.5], [1]], 1, (4, 10))
    signs = np.array(list(product((1, -1), repeat=10)))
    strengths = np.abs(signs @ columns.T) / np.linalg.norm(columns, axis=1)
    observed = strengths[0]
    steps = np.array([(strengths[:, observed <= t].max(1) >= t - 1e-9).mean() for t in observed])
    expected = np.array([steps[observed >= t].max() for t in observed])
    assert corrected(columns) == approx(expected)
    assert corrected([*columns, columns[1]])[1] == approx(expected[1])  # a copy costs nothing

    monkeypatch.setattr(max_t, "MOST_TASKS_ENUMERATED", 5)
    assert corrected(columns) == approx(expected, abs=0.03)
    assert (corrected(columns) == corrected(columns)).all()
    monkeypatch.setattr(max_t, "MOST_FLIPPED", 15)
    assert (corrected(columns) >= expected).all()
    assert corrected([np.ones(100), np.zeros(100)]) == approx([0, 1], abs=1e-20)
