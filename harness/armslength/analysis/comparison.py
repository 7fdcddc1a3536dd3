"""Arms against each other. The task is the unit: repeats are averaged, and tasks are paired."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from armslength.analysis.intervals import ALPHA, padded_interval
from armslength.analysis.looks import Look
from armslength.analysis.outcomes import Measured, TaskTotals
from armslength.analysis.ratios import Ratio
from armslength.analysis.significance import TIE, Floats, holm, sign_flip, sign_test, tidy
from armslength.results.figures import Comparison, Interval, Verdict

Flags = NDArray[np.bool_]
LARGEST_LOG = 700  # beyond it, a ratio overflows
SMALLEST_RATIO = 1e-11
# Work that fails may still earn these, even if the agent did nothing.
PARTIAL_SCORES = ("score", "robustness", "neutral_robustness")


@dataclass(frozen=True)
class Rules:
    margin: float = 5
    look: Look = Look()
    rehearsal: bool = False
    units: Mapping[str, str] = field(default_factory=dict)
    always_failed: frozenset[str] = frozenset()  # tasks or units that no trial passed


def verdict(ci: Interval, p_holm: float, margin: float, is_ratio: bool = False) -> Verdict:
    low, high = ci
    if p_holm <= ALPHA and (low > 0 or high < 0):
        return "helps" if (low > 0) != is_ratio else "hurts"
    return "equivalent" if _is_within(ci, margin) else "inconclusive"


def _is_within(ci: Interval, margin: float) -> bool:
    return -margin < ci[0] and ci[1] < margin


def _percent(share: float) -> float:
    return round(100 * share, 9) + 0.0  # never -0.0


def _points_interval(differences: Floats, alpha: float) -> Interval:
    squares = np.square(differences).sum()
    low, high = padded_interval(len(differences), differences.sum(), squares, alpha)
    return _percent(max(float(low), -1)), _percent(min(float(high), 1))


class Estimate:
    """From each task's mean in the two arms: their difference in points, or their ratio."""

    def __init__(
        self, ours: Floats, theirs: Floats, is_ratio: bool, rules: Rules, failed: Flags
    ) -> None:
        """`failed` marks the tasks that no trial passed, whatever they scored."""
        self._look = rules.look
        self._ratio = Ratio.of(ours, theirs) if is_ratio else None
        self.at_floor, self.rests_on_floor = 0, False
        if self._ratio:
            self.differences = (ours - theirs) / theirs.mean()
            low, high = self._ratio.interval(rules.look.alpha)
            self.delta = _percent(math.expm1(self._ratio.log))
            self.ci = (_percent(math.expm1(low)), _percent(math.expm1(min(high, LARGEST_LOG))))
        else:
            self.differences = ours - theirs
            self.delta = _percent(float(self.differences.mean()))
            self.ci = _points_interval(self.differences, rules.look.alpha)
            too_low = np.maximum(ours, theirs) < rules.margin / 100 - TIE
            self._weigh_floor(too_low | (failed & (np.abs(self.differences) <= TIE)), rules)

    def _weigh_floor(self, is_at_floor: Flags, rules: Rules) -> None:
        """A task that both arms fail could not have shown a loss. The rest must rule one out."""
        self.at_floor = int(is_at_floor.sum())
        if self.at_floor and _is_within(self.ci, rules.margin):
            rest = self.differences[~is_at_floor]
            self.rests_on_floor = not len(rest) or not _is_within(
                _points_interval(rest, rules.look.alpha), rules.margin
            )

    @property
    def sd(self) -> float:
        return _percent(float(self._ratio.sd if self._ratio else self.differences.std(ddof=1)))

    @cached_property
    def test(self) -> tuple[float, bool]:
        """p, and whether it is exact. It is slow, and most ways of filling gaps never need it."""
        p, exact = sign_flip(self.differences)
        if self._ratio:  # flipping signs alone is too bold where one arm is noisier
            p = max(p, tidy(float(self._ratio.p())))
        return self._look.corrected(p), exact


class _Pair:
    def __init__(
        self, measured: Measured, arm: str, control: str, rules: Rules, failed: Flags
    ) -> None:
        self.arm, self.control, self._measured = arm, control, measured
        ours = measured.cells(arm, control)
        theirs = measured.cells(control, arm)
        self._wanted = ours.planned + theirs.planned > 0
        self._paired = (ours.count > 0) & (theirs.count > 0)
        # A task that only the other arm has is one missing trial.
        ours, theirs = (
            TaskTotals(
                cells.total, cells.count, cells.missing + (self._wanted & (cells.planned == 0))
            )
            for cells in (ours, theirs)
        )
        self.missing = int(ours.missing.sum() + theirs.missing.sum())
        # As observed; then with all missing trials against the arm, and with all for it.
        self.estimates: list[Estimate] = []
        if not self._paired.any():
            return
        scenarios = [(ours.means[self._paired], theirs.means[self._paired], self._paired)]
        if self.missing:
            for low, high in (measured.extremes, measured.extremes[::-1]):
                filled = (self._filled(ours, low), self._filled(theirs, high))
                scenarios.append((*filled, self._wanted))
        for our_means, their_means, tasks in scenarios:
            estimate = Estimate(our_means, their_means, measured.is_ratio, rules, failed[tasks])
            self.estimates.append(estimate)

    def _filled(self, cells: TaskTotals, value: float) -> Floats:
        return (cells.total + value * cells.missing)[self._wanted] / cells.planned[self._wanted]

    def describe(self, outcome: str, p_holm: float) -> Comparison:
        differences = self.estimates[0].differences if self.estimates else np.zeros(0)
        left_out = self._wanted & ~self._paired
        found = Comparison(
            arm=self.arm,
            control=self.control,
            outcome=outcome,
            tasks=len(differences),
            delta=None,
            ci=None,
            p=None,
            p_holm=None,
            verdict="inconclusive",
            higher=int((differences > TIE).sum()),
            lower=int((differences < -TIE).sum()),
            missing=self.missing,
            unpaired=list(compress(self._measured.tasks, left_out)),
        )
        if self.estimates:
            seen, *filled = self.estimates
            found.delta, found.ci = seen.delta, seen.ci
            (found.p, found.exact), found.p_holm = seen.test, p_holm
            found.p_sign = sign_test(found.higher, found.lower)
            found.bounds = (filled[0].delta, filled[1].delta) if filled else None
            found.at_floor = seen.at_floor
            if self._measured.is_ratio:
                found.ratio = max(round(1 + seen.delta / 100, 11), SMALLEST_RATIO)
            if found.tasks > 1:
                found.sd = seen.sd
        return found


def compare(
    measured: Measured, pairs: Sequence[tuple[str, str]], outcome: str, rules: Rules
) -> list[Comparison]:
    """Each pair is an arm and its control. Holm's correction spans them all."""
    measured = measured.by_unit(rules.units)
    failed = np.zeros(len(measured.tasks), dtype=bool)
    if outcome in PARTIAL_SCORES:
        failed = np.array([task in rules.always_failed for task in measured.tasks], dtype=bool)
    family = [_Pair(measured, arm, control, rules, failed) for arm, control in pairs]
    p_holm = holm([pair.estimates[0].test[0] if pair.estimates else 1 for pair in family])
    comparisons = [pair.describe(outcome, p) for pair, p in zip(family, p_holm, strict=True)]

    def judged(estimate: Estimate, p: float) -> Verdict:
        found = verdict(estimate.ci, p, rules.margin, measured.is_ratio)
        return "inconclusive" if found == "equivalent" and estimate.rests_on_floor else found

    def at_worst(index: int, estimate: Estimate) -> Verdict:
        """Through Holm, another arm's missing trials can overturn this one's verdict too."""
        p = estimate.test[0] if estimate.ci[0] > 0 or estimate.ci[1] < 0 else 1
        if p <= ALPHA < p * len(family):
            weakest = [max((each.test[0] for each in pair.estimates), default=1) for pair in family]
            p = holm([*weakest[:index], p, *weakest[index + 1 :]])[index]
        return judged(estimate, p)

    for index, (pair, found) in enumerate(zip(family, comparisons, strict=True)):
        seen = judged(pair.estimates[0], p_holm[index]) if pair.estimates else None
        if rules.rehearsal:
            found.verdict = None
        elif seen == "inconclusive":
            found.rests_on_floor = pair.estimates[0].rests_on_floor
        elif seen:
            stands = all(at_worst(index, estimate) == seen for estimate in pair.estimates)
            found.verdict, found.withheld = (seen, None) if stands else ("inconclusive", seen)
    return comparisons
