"""The permutation test that shuffles two arms' labels inside each group of trials."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
import scipy

from armslength.analysis.estimates import Mask
from armslength.analysis.significance import TIE, Floats, sign_flip, tidy
from armslength.analysis.trial_matrix import Indices

MOST_GROUPS = 500  # with more that vary, the sum is as good as normal
MOST_ENUMERATED = 5000  # ways to split one group
SAMPLED_SPLITS = 2000
MOST_TERMS = 20_000  # in one step of adding the groups up exactly
RANDOM_PICKS = 2_000_000
MOST_DRAWS = 99_999
ROUNDING = 10 * TIE


class ShuffleResult(NamedTuple):
    """What the test found."""

    total: float  # over the groups: the arm's mean less the control's
    p: float  # two-sided
    is_exact: bool


class _Splits(NamedTuple):
    """The differences that shuffling one group can give, and their chances."""

    differences: Floats
    chances: Floats
    is_exact: bool = True


def shuffle_test(values: Floats, is_arm: Mask, groups: Indices) -> ShuffleResult:
    """Each array has an entry for each trial. A group that lacks either arm is left out."""
    ours = np.bincount(groups, is_arm)
    theirs = np.bincount(groups, ~is_arm)
    sizes = np.maximum(ours + theirs, 1)
    centred = values - (np.bincount(groups, values) / sizes)[groups]
    squares = np.bincount(groups, centred**2)
    varies = (ours > 0) & (theirs > 0) & (squares > TIE**2)
    weights = 1 / ours[varies] + 1 / theirs[varies]
    differences = weights * np.bincount(groups, centred * is_arm)[varies]
    total = float(differences.sum())
    if abs(total) <= ROUNDING:
        return ShuffleResult(0.0, 1.0, True)
    if (sizes[varies] == 2).all():
        return ShuffleResult(total, *sign_flip(differences))
    if len(differences) > MOST_GROUPS:
        variance = float(weights @ (squares[varies] / (sizes[varies] - 1)))
        p = 2 * float(scipy.special.ndtr(-abs(total) / math.sqrt(variance)))
        return ShuffleResult(total, tidy(p), False)

    # Sorted, so that the order of trials cannot change a seeded draw.
    shapes = sorted(
        (sorted(values[groups == group].tolist()), int(ours[group]))
        for group in np.flatnonzero(varies)
    )
    random = np.random.default_rng(0)
    splits = [_splits(np.array(group), in_arm, random) for group, in_arm in shapes]
    least = abs(total) - ROUNDING
    exact_p = _added_up(splits, least)
    if exact_p is None:
        return ShuffleResult(total, tidy(_drawn(splits, least, random)), False)
    return ShuffleResult(total, tidy(exact_p), True)


def _splits(values: Floats, in_arm: int, random: np.random.Generator) -> _Splits:
    size = len(values)
    centred = values - values.mean()
    weight = 1 / in_arm + 1 / (size - in_arm)
    low, high = centred.min(), centred.max()
    highs = int((centred == high).sum())
    if highs + (centred == low).sum() == size:  # as passes and fails are
        taken = np.arange(max(in_arm + highs - size, 0), min(in_arm, highs) + 1)
        ways = _log_choices(highs, taken) + _log_choices(size - highs, in_arm - taken)
        chances = np.exp(ways - ways.max())
        return _Splits(weight * (taken * high + (in_arm - taken) * low), chances / chances.sum())

    is_exact = math.comb(size, in_arm) <= MOST_ENUMERATED
    if is_exact:
        sums = centred[_subsets(size, in_arm)].sum(axis=1)
    else:
        picks = (random.choice(centred, in_arm, replace=False) for _ in range(SAMPLED_SPLITS))
        sums = np.array([pick.sum() for pick in picks])
        sums -= sums.mean()  # as that of all splits is 0
    return _Splits(*_merged(weight * sums, np.full(len(sums), 1 / len(sums))), is_exact)


def _log_choices(size: int, taken: Indices) -> Floats:
    """Without the factor that is the same for every number taken."""
    return np.asarray(-scipy.special.gammaln(taken + 1) - scipy.special.gammaln(size - taken + 1))


@cache
def _subsets(size: int, taken: int) -> Indices:
    return np.array(list(combinations(range(size), taken)))


def _merged(sums: Floats, chances: Floats) -> tuple[Floats, Floats]:
    """With equal sums as one."""
    _, first, places = np.unique(np.rint(sums / TIE), return_index=True, return_inverse=True)
    return sums[first], np.bincount(places, chances).astype(float)


def _added_up(splits: Sequence[_Splits], least: float) -> float | None:
    """The chance of a total at least this far from 0. None if that cannot be had exactly."""
    sums = np.zeros(1)
    chances = np.ones(1)
    for group in splits:
        if not group.is_exact or len(sums) * len(group.differences) > MOST_TERMS:
            return None
        sums, chances = _merged(
            np.add.outer(sums, group.differences).ravel(), np.outer(chances, group.chances).ravel()
        )
    return float(chances[np.abs(sums) >= least].sum())


def _drawn(splits: Sequence[_Splits], least: float, random: np.random.Generator) -> float:
    draws = min(RANDOM_PICKS // len(splits), MOST_DRAWS)
    totals = np.zeros(draws)
    for group in splits:
        totals += random.choice(group.differences, draws, p=group.chances)
    return (1 + int((np.abs(totals) >= least).sum())) / (1 + draws)
