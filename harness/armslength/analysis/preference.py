"""From unblinded pairs to wins, ties and losses, and to the usual paired comparison."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from armslength.analysis.comparison import compare
from armslength.analysis.estimates import ComparisonRules
from armslength.analysis.trial_matrix import MetricValues, TaskTotals, TrialMatrix
from armslength.metrics.table import METRICS
from armslength.results.figures import Agreement, Preference
from armslength.results.judgements import SIDES, Choice, JudgedPair, Judging

VALIDATOR = "validator"  # the judge, where there is no other
SHARE_FOR_A: dict[Choice, float] = {"A": 1, "tie": 0.5, "B": 0}
TrialKey = tuple[str, str, int]  # task, arm and repeat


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


def _win_share(pair: JudgedPair, arm: str, choice: Choice) -> float:
    if pair.arms[0] == arm:
        return SHARE_FOR_A[choice]
    return 1 - SHARE_FOR_A[choice]


def _pairs_between(judging: Judging, tasks: Sequence[str], *arms: str) -> list[JudgedPair]:
    kept = set(tasks)
    pairs = judging.pairs.values()
    return [pair for pair in pairs if set(pair.arms) == set(arms) and pair.task in kept]


def win_shares(
    judging: Judging | None, tasks: Sequence[str], judge: str | None = None
) -> MetricValues:
    """Each side's share of wins, so that their difference is wins minus losses."""
    values = MetricValues(METRICS["preference"], tasks, arms={})
    if not judging:
        return values
    judge = judge or judging.judges[0].name
    columns = {task: index for index, task in enumerate(tasks)}
    matches = set()
    for pair in judging.pairs.values():
        matches.update([pair.arms, pair.arms[::-1]])
    for arm, opponent in matches:
        totals = TaskTotals.zeros(len(tasks))
        for pair in _pairs_between(judging, tasks, arm, opponent):
            column = columns[pair.task]
            choice = decided(pair, judge)
            if choice:
                totals.total[column] += _win_share(pair, arm, choice)
                totals.count[column] += 1
            else:
                totals.missing[column] += 1
        values.versus[arm, opponent] = totals
    return values


def output_values(judging: Judging | None, matrix: TrialMatrix) -> dict[str, MetricValues]:
    """What the validator and a model judge found in each trial's outputs, by metric."""
    if not judging:
        return {}
    clean: dict[TrialKey, list[float]] = {}
    met: dict[TrialKey, list[float]] = {}
    for pair in judging.pairs.values():
        for side, arm in enumerate(pair.arms):
            key = (pair.task, arm, pair.repeat)
            if pair.problems:
                clean.setdefault(key, []).append(pair.problems[side] == 0)
            if pair.met:
                met.setdefault(key, []).append(pair.met[side])

    keys = [(trial.task, trial.arm, trial.repeat) for trial in matrix.graded]
    values = {}
    for name, by_trial in (("clean", clean), ("expectations", met)):
        if by_trial:
            means = np.array([np.mean(by_trial.get(key, np.nan)) for key in keys])
            values[name] = matrix.place(METRICS[name], means)
    return values


def preferences(
    judging: Judging, tasks: Sequence[str], arms: Sequence[tuple[str, str]], rules: ComparisonRules
) -> Iterator[Preference]:
    for judge in judging.judges:
        for comparison in compare(win_shares(judging, tasks, judge.name), arms, rules):
            shares: Counter[float] = Counter()
            overruled = 0
            for pair in _pairs_between(judging, tasks, comparison.arm, comparison.control):
                choice = decided(pair, judge.name)
                if not choice:
                    continue
                shares[_win_share(pair, comparison.arm, choice)] += 1
                if pair.choices.get(judge.name, choice) != choice:
                    overruled += 1
            yield Preference(
                judge=judge.name,
                model_labelled=judge.model_labelled,
                wins=shares[1],
                ties=shares[0.5],
                losses=shares[0],
                overruled=overruled,
                comparison=comparison,
            )


def agreements(judging: Judging) -> Iterator[Agreement]:
    names = [judge.name for judge in judging.judges]
    for one, other in combinations(names, 2):
        choices = []
        for pair in judging.pairs.values():
            if one in pair.choices and other in pair.choices:
                choices.append({pair.choices[one], pair.choices[other]})
        if choices:
            yield Agreement(
                judges=(one, other),
                pairs=len(choices),
                agreed=sum(len(both) == 1 for both in choices),
                opposed=choices.count({"A", "B"}),
            )
