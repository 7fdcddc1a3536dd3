"""The size of the difference between two arms, with its interval and test, on each scale."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import scipy
from numpy.typing import NDArray

from armslength.analysis.intervals import padded_interval, padded_moments
from armslength.analysis.later_looks import LaterLook
from armslength.analysis.looks import Look
from armslength.analysis.ratios import Ratio
from armslength.analysis.significance import TIE, Floats, sign_flip, tidy
from armslength.metrics.metric import Metric
from armslength.results.figures import Interval

Mask = NDArray[np.bool_]
LARGEST_LOG = 700  # beyond it, a ratio overflows
SMALLEST_RATIO = 1e-11
# See tools/calibrate.py for both.
COUNT_RUNAWAY = 2.5  # times the widest gap between the arms, in the same direction
FEW_TASKS = 5  # up to this many, the direction of the gaps says nothing


@dataclass(frozen=True)
class ComparisonRules:
    """What all of a run's comparisons share."""

    margin: float = 5
    look: Look | LaterLook = Look()
    rehearsal: bool = False
    units: Mapping[str, str] = field(default_factory=dict)
    has_setups: bool = False  # a unit's tasks are one task under several set-ups
    always_failed: frozenset[str] = frozenset()  # tasks or units that no trial passed


class Estimate:
    """An arm against its control, from each task's mean in the two."""

    differences: Floats  # by task
    delta: float
    ci: Interval
    ratio: float | None = None
    at_floor = 0
    rests_on_floor = False

    def __init__(self, rules: ComparisonRules) -> None:
        self._rules = rules

    @property
    def sd(self) -> float:
        raise NotImplementedError

    @property
    def is_within_margin(self) -> bool:
        return _is_within(self.ci, self._rules.margin)

    @property
    def excludes_zero(self) -> bool:
        low, high = self.ci
        return low > 0 or high < 0

    @cached_property
    def test(self) -> tuple[float, bool]:
        """p, and whether it is exact. It is slow, and most ways of filling gaps never need it."""
        p, is_exact = sign_flip(self.differences)
        look = self._rules.look
        if isinstance(look, LaterLook):
            # Flipped signs give no p below 2 / 2 ** tasks, which under ten tasks could never cross.
            return max(p, tidy(look.corrected(self._p_of_interval()))), is_exact
        return look.corrected(self._adjusted(p)), is_exact

    def _p_of_interval(self) -> float:
        """The level at which the interval would just leave out 0."""
        raise NotImplementedError

    @property
    def p(self) -> float:
        return self.test[0]

    def _adjusted(self, p: float) -> float:
        return p


class ShareEstimate(Estimate):
    """A difference in percentage points."""

    def __init__(
        self, arm: Floats, control: Floats, rules: ComparisonRules, is_at_floor: Mask
    ) -> None:
        super().__init__(rules)
        self.differences = arm - control
        self.delta = _percent(float(self.differences.mean()))
        self.ci = _points_interval(self.differences, rules.look.alpha)
        self.at_floor = int(is_at_floor.sum())
        if self.at_floor and self.is_within_margin:
            # A task that both arms fail could not have shown a loss. The rest must rule one out.
            self.rests_on_floor = not self._rules_out_a_loss(self.differences[~is_at_floor])

    def _p_of_interval(self) -> float:
        tasks = len(self.differences)
        squares = np.square(self.differences).sum()
        mean, error = padded_moments(tasks, self.differences.sum(), squares)
        return 2 * float(scipy.special.stdtr(tasks, -abs(mean) / error))

    def _rules_out_a_loss(self, differences: Floats) -> bool:
        if not len(differences):
            return False
        return _is_within(_points_interval(differences, self._rules.look.alpha), self._rules.margin)

    @property
    def sd(self) -> float:
        return _percent(float(self.differences.std(ddof=1)))


class RatioEstimate(Estimate):
    """By how many percent the arm's mean is above its control's."""

    def __init__(self, arm: Floats, control: Floats, rules: ComparisonRules) -> None:
        super().__init__(rules)
        self._ratio = Ratio.of(arm, control)
        self.differences = (arm - control) / control.mean()
        self.delta = _percent(math.expm1(self._ratio.log))
        self.ratio = max(round(1 + self.delta / 100, 11), SMALLEST_RATIO)
        low, high = self._ratio.interval(rules.look.alpha)
        self.ci = (_percent(math.expm1(low)), _percent(math.expm1(min(high, LARGEST_LOG))))

    @property
    def sd(self) -> float:
        return _percent(float(self._ratio.sd))

    def _adjusted(self, p: float) -> float:
        """Flipping signs alone is too bold where one arm is noisier."""
        return max(p, self._p_of_interval())

    def _p_of_interval(self) -> float:
        return tidy(float(self._ratio.p()))


class CountEstimate(Estimate):
    """A difference in the metric's own units."""

    def __init__(self, arm: Floats, control: Floats, rules: ComparisonRules) -> None:
        super().__init__(rules)
        self.differences = arm - control
        self.delta = _rounded(float(self.differences.mean()))
        below = self._reach(-self.differences, rules.look.alpha)
        above = self._reach(self.differences, rules.look.alpha)
        self.ci = (_rounded(self.delta - below), _rounded(self.delta + above))

    @property
    def _freedom(self) -> int:
        return max(len(self.differences) - 1, 1)

    def _reach(self, gaps: Floats, alpha: float) -> float:
        shift, error = self._shift_and_error(gaps)
        return shift - float(scipy.special.stdtrit(self._freedom, alpha / 2)) * error

    def _p_of_interval(self) -> float:
        towards_zero = -self.differences if self.delta > 0 else self.differences
        shift, error = self._shift_and_error(towards_zero)
        distance = max(abs(self.delta) - shift, 0)
        return 2 * float(scipy.special.stdtr(self._freedom, -distance / error))

    @staticmethod
    def _shift_and_error(gaps: Floats) -> tuple[float, float]:
        """For the upper half of a t interval that allows for half a task more, with a runaway gap.

        Counts are skewed, as costs are: a small sample tends to miss the rare large ones, and
        then looks steadier than it is. It also keeps tasks that all tie from giving no width.
        """
        tasks = len(gaps)
        either_way = min(FEW_TASKS / tasks, 1) * float(np.abs(gaps).max())
        runaway = max(COUNT_RUNAWAY * max(float(gaps.max()), either_way), 1)
        squares = float(np.square(gaps - gaps.mean()).sum())
        error = math.sqrt(squares + runaway**2 / 2) / tasks
        return runaway / 2 / tasks, error

    @property
    def sd(self) -> float:
        return _rounded(float(self.differences.std(ddof=1)))

    @property
    def is_within_margin(self) -> bool:
        """The margin is in points or percent, which says nothing of a count."""
        return False


def estimate(
    metric: Metric, arm: Floats, control: Floats, rules: ComparisonRules, never_passed: Mask
) -> Estimate:
    """`never_passed` marks the tasks that no trial passed, whatever they scored."""
    if metric.scale == "ratio":
        return RatioEstimate(arm, control, rules)
    if metric.scale == "count":
        return CountEstimate(arm, control, rules)
    is_at_floor = _at_floor(metric, arm, control, rules.margin)
    if metric.rewards_failed_work:
        is_at_floor |= never_passed & (np.abs(arm - control) <= TIE)
    return ShareEstimate(arm, control, rules, is_at_floor)


def _at_floor(metric: Metric, arm: Floats, control: Floats, margin: float) -> Mask:
    """The tasks on which both arms are within the margin of the worst possible share."""
    if metric.better == "neither":
        return np.zeros(len(arm), dtype=bool)
    if metric.better == "higher":
        room_to_lose = np.maximum(arm, control)
    else:
        room_to_lose = 1 - np.minimum(arm, control)
    return room_to_lose < margin / 100 - TIE


def _is_within(ci: Interval, margin: float) -> bool:
    return -margin < ci[0] and ci[1] < margin


def _rounded(value: float) -> float:
    return round(value, 9) + 0.0  # never -0.0


def _percent(share: float) -> float:
    return _rounded(100 * share)


def _points_interval(differences: Floats, alpha: float) -> Interval:
    squares = np.square(differences).sum()
    low, high = padded_interval(len(differences), differences.sum(), squares, alpha)
    return _percent(max(float(low), -1)), _percent(min(float(high), 1))
