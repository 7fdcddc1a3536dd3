"""From unblinded pairs to wins, ties and losses, and to the usual paired comparison."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from armslength.analysis.comparison import Rules, compare
from armslength.analysis.outcomes import Measured, TaskTotals, TrialMatrix
from armslength.results.figures import Agreement, Preference
from armslength.results.judgements import SIDES, Choice, JudgedPair, Judging

VALIDATOR = "validator"  # the judge, where there is no other
SHARE_FOR_A: dict[Choice, float] = {"A": 1, "tie": 0.5, "B": 0}


def decided(pair: JudgedPair, judge: str) -> Choice | None:
    """A side with a problem or a leak cannot win, and never does better than the judge said.

    It loses to a side that made something to check. Against an empty side, it ties at best.
    """
    choice = "tie" if judge == VALIDATOR and pair.problems else pair.choices.get(judge)
    problems = pair.problems or (0, 0)
    a_fails = problems[0] > 0 or pair.leaked[0]
    b_fails = problems[1] > 0 or pair.leaked[1]
    if a_fails and b_fails:
        return "tie"
    if not (a_fails or b_fails):
        return choice
    other = 1 if a_fails else 0
    other_is_empty = pair.assets and any(pair.assets) and not pair.assets[other]
    if not other_is_empty or choice == SIDES[other]:
        return SIDES[other]
    return "tie" if choice else None


def _share(pair: JudgedPair, arm: str, choice: Choice) -> float:
    return SHARE_FOR_A[choice] if pair.arms[0] == arm else 1 - SHARE_FOR_A[choice]


def _between(judging: Judging, tasks: Sequence[str], *arms: str) -> list[JudgedPair]:
    kept = set(tasks)
    return [p for p in judging.pairs.values() if set(p.arms) == set(arms) and p.task in kept]


def preferred(judging: Judging | None, tasks: Sequence[str], judge: str | None = None) -> Measured:
    """Each side's share of wins, so that their difference is wins minus losses."""
    measured = Measured(tasks, {})
    column = {task: index for index, task in enumerate(tasks)}
    if not judging:
        return measured
    judge = judge or judging.judges[0].name
    for arm, other in {arms for p in judging.pairs.values() for arms in (p.arms, p.arms[::-1])}:
        cells = measured.versus[arm, other] = TaskTotals(*np.zeros((3, len(tasks))))
        for pair in _between(judging, tasks, arm, other):
            if choice := decided(pair, judge):
                cells.total[column[pair.task]] += _share(pair, arm, choice)
            (cells.count if choice else cells.missing)[column[pair.task]] += 1
    return measured


def kit_measures(judging: Judging | None, table: TrialMatrix) -> dict[str, Measured]:
    """What the validator and a model judge found in each trial's outputs."""
    found: dict[str, dict[tuple[str, str, int], list[float]]] = {"clean": {}, "expectations": {}}
    for pair in judging.pairs.values() if judging else ():
        clean = pair.problems and [not count for count in pair.problems]
        for outcome, values in (("clean", clean), ("expectations", pair.met)):
            for arm, value in zip(pair.arms, values or (), strict=False):
                found[outcome].setdefault((pair.task, arm, pair.repeat), []).append(value)
    keys = [(trial.task, trial.arm, trial.repeat) for trial in table.graded] if judging else []
    return {
        outcome: table.measure(np.array([np.mean(values.get(key, np.nan)) for key in keys]))
        for outcome, values in found.items()
        if values
    }


def preferences(
    judging: Judging, tasks: Sequence[str], arms: Sequence[tuple[str, str]], rules: Rules
) -> Iterator[Preference]:
    for judge in judging.judges:
        for found in compare(preferred(judging, tasks, judge.name), arms, "preference", rules):
            pairs = _between(judging, tasks, found.arm, found.control)
            choices = [(pair, c) for pair in pairs if (c := decided(pair, judge.name))]
            shares = Counter(_share(pair, found.arm, choice) for pair, choice in choices)
            yield Preference(
                judge=judge.name,
                model_labelled=judge.model_labelled,
                wins=shares[1],
                ties=shares[0.5],
                losses=shares[0],
                overruled=sum(p.choices.get(judge.name, c) != c for p, c in choices),
                comparison=found,
            )


def agreements(judging: Judging) -> Iterator[Agreement]:
    for one, other in combinations((judge.name for judge in judging.judges), 2):
        both = [
            {pair.choices[one], pair.choices[other]}
            for pair in judging.pairs.values()
            if {one, other} <= pair.choices.keys()
        ]
        if both:
            agreed = sum(len(each) == 1 for each in both)
            opposed = both.count({"A", "B"})
            yield Agreement(judges=(one, other), pairs=len(both), agreed=agreed, opposed=opposed)
