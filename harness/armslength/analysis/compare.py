"""Arms against each other. The task is the unit: repeats are averaged, and tasks are paired."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

import numpy as np

from armslength.analysis.intervals import ALPHA, padded_interval
from armslength.analysis.looks import Look
from armslength.analysis.outcomes import Cells, Measured
from armslength.analysis.significance import TIE, Floats, holm, sign_flip, sign_test
from armslength.study.figures import Comparison, Interval, Verdict

RATIO_PAD = math.log(2)
RUNAWAY_PAD = math.log(10)


@dataclass(frozen=True)
class Rules:
    margin: float = 5
    look: Look = Look()
    rehearsal: bool = False
    units: Mapping[str, str] = field(default_factory=dict)


def verdict(ci: Interval, p_holm: float, margin: float, is_ratio: bool = False) -> Verdict:
    low, high = ci
    if p_holm <= ALPHA and (low > 0 or high < 0):
        return "helps" if (low > 0) != is_ratio else "hurts"
    return "equivalent" if -margin < low and high < margin else "inconclusive"


class Estimate:
    """From one set of differences: in shares, or for a ratio in logarithms."""

    def __init__(self, differences: Floats, is_ratio: bool, look: Look) -> None:
        def shown(value: float) -> float:
            scaled = math.expm1(min(value, 700)) if is_ratio else min(max(value, -1), 1)
            return round(100 * scaled, 9) + 0.0  # never -0.0

        tasks, total = len(differences), float(differences.sum())
        moments = (tasks, total, np.square(differences).sum(), look.alpha)
        low, high = padded_interval(*moments, RATIO_PAD if is_ratio else 1)
        if is_ratio and low <= 0 <= high:  # finding nothing must allow for a rare runaway
            low, high = padded_interval(*moments, RUNAWAY_PAD)
        self.delta = shown(total / tasks)
        self.ci = (shown(float(low)), shown(float(high)))
        self._differences, self._look = differences, look

    @cached_property
    def test(self) -> tuple[float, bool]:
        """p, and whether it is exact. It is slow, and most ways of filling gaps never need it."""
        p, exact = sign_flip(self._differences)
        return self._look.corrected(p), exact


class _Pair:
    def __init__(self, measured: Measured, arm: str, control: str, look: Look) -> None:
        self.arm, self.control, self._measured = arm, control, measured
        ours = measured.cells(arm, control)
        theirs = measured.cells(control, arm)
        self._wanted = ours.planned + theirs.planned > 0
        differences = self._minus(ours.means, theirs.means)
        self._paired = ~np.isnan(differences)
        self.differences = differences[self._paired]
        # A task that only the other arm has is one missing trial.
        ours, theirs = (
            Cells(cells.total, cells.count, cells.missing + (self._wanted & (cells.planned == 0)))
            for cells in (ours, theirs)
        )
        self.missing = int(ours.missing.sum() + theirs.missing.sum())
        scenarios = [self.differences] if len(self.differences) else []
        if scenarios and self.missing:
            for low, high in (measured.extremes, measured.extremes[::-1]):
                scenarios.append(self._minus(self._filled(ours, low), self._filled(theirs, high)))
        # As observed; then with all missing trials against the arm, and with all for it.
        self.estimates = [Estimate(each, measured.is_ratio, look) for each in scenarios]

    def _minus(self, ours: Floats, theirs: Floats) -> Floats:
        return np.log(ours / theirs) if self._measured.is_ratio else ours - theirs

    def _filled(self, cells: Cells, value: float) -> Floats:
        return (cells.total + value * cells.missing)[self._wanted] / cells.planned[self._wanted]

    def describe(self, outcome: str, p_holm: float) -> Comparison:
        differences, is_ratio = self.differences, self._measured.is_ratio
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
            if is_ratio:
                found.ratio = round(1 + seen.delta / 100, 11)
            if found.tasks > 1:
                found.sd = round(100 * float(differences.std(ddof=1)), 9)
        return found


def compare(
    measured: Measured, pairs: Sequence[tuple[str, str]], outcome: str, rules: Rules
) -> list[Comparison]:
    """Each pair is an arm and its control. Holm's correction spans them all."""
    measured = measured.by_unit(rules.units)
    family = [_Pair(measured, arm, control, rules.look) for arm, control in pairs]
    p_holm = holm([pair.estimates[0].test[0] if pair.estimates else 1 for pair in family])
    comparisons = [pair.describe(outcome, p) for pair, p in zip(family, p_holm, strict=True)]

    def judged(estimate: Estimate, p: float) -> Verdict:
        return verdict(estimate.ci, p, rules.margin, measured.is_ratio)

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
        elif seen and seen != "inconclusive":
            stands = all(at_worst(index, estimate) == seen for estimate in pair.estimates)
            found.verdict, found.withheld = (seen, None) if stands else ("inconclusive", seen)
    return comparisons
