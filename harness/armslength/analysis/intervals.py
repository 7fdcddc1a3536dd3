"""Intervals that stay honest on few tasks, and when all tasks tie."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import scipy  # which loads each of its parts only when that is used

from armslength.analysis.significance import Floats
from armslength.results.figures import Comparison, Rate

ALPHA = 0.05


def padded_moments(tasks: int, total: Any, squares: Any) -> tuple[Any, Any]:
    """The mean and its error, with half a task added at +1 and half at -1.

    Without them, tasks that all tie would give an interval of no width. It takes the sum of the
    differences and of their squares, as numbers or as arrays of many studies.
    """
    mean = total / (tasks + 1)
    variance = (squares + 1 - total * mean) / tasks
    return mean, np.sqrt(variance / (tasks + 1))


def padded_interval(tasks: int, total: Any, squares: Any, alpha: float = ALPHA) -> tuple[Any, Any]:
    mean, error = padded_moments(tasks, total, squares)
    half = -scipy.special.stdtrit(tasks, alpha / 2) * error
    # The pads pull towards 0, and must not pull the interval off the plain mean.
    return np.minimum(mean - half, total / tasks), np.maximum(mean + half, total / tasks)


def padded_sd(found: Comparison) -> float:
    """In points. Padded as the interval is, so that a few ties do not pass for no noise."""
    tasks = found.tasks
    mean = (found.delta or 0) / 100
    sd = (found.sd or 0) / 100
    error = padded_moments(tasks, tasks * mean, (tasks - 1) * sd**2 + tasks * mean**2)[1]
    return min(100 * float(error) * math.sqrt(tasks + 1), 100)


def wilson(shares: Sequence[float]) -> Rate:
    """Each task's share counts as one pass or fail, which repeats can only make steadier."""
    tasks = len(shares)
    z = -NormalDist().inv_cdf(ALPHA / 2)
    mean = math.fsum(shares) / tasks
    pull = z * z / tasks
    centre = (mean + pull / 2) / (1 + pull)
    half = z * math.sqrt(max(mean * (1 - mean) + pull / 4, 0) / tasks) / (1 + pull)
    return _rate(tasks, mean, centre - half, centre + half)


def jeffreys(shares: Floats, alpha: float) -> Rate:
    """Each end is a one-sided bound at this level, which Wilson's miss on rates near 0 or 1."""
    tasks = len(shares)
    total = float(shares.sum())
    mean = total / tasks
    low, high = scipy.special.betaincinv(total + 0.5, tasks - total + 0.5, [alpha, 1 - alpha])
    return _rate(tasks, mean, min(float(low), mean), max(float(high), mean))


def mean_of_rates(rates: Sequence[Rate]) -> Rate:
    """Each counts once. The interval combines theirs in quadrature, one side at a time."""
    scale = 100 * len(rates)
    mean = math.fsum(rate.rate for rate in rates) / scale
    below = math.hypot(*(rate.ci[0] - rate.rate for rate in rates)) / scale
    above = math.hypot(*(rate.ci[1] - rate.rate for rate in rates)) / scale
    return _rate(sum(rate.tasks for rate in rates), mean, mean - below, mean + above)


def _rate(tasks: int, mean: float, low: float, high: float) -> Rate:
    return Rate(tasks=tasks, rate=_percent(mean), ci=(_percent(low), _percent(high)))


def _percent(share: float) -> float:
    return round(100 * min(max(share, 0), 1), 9)
