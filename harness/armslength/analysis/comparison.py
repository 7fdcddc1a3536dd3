"""Arms against each other. The task is the unit: repeats are averaged, and tasks are paired."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from armslength.analysis.estimates import ComparisonRules, Estimate, Mask, estimate
from armslength.analysis.intervals import ALPHA
from armslength.analysis.setup_pairs import paired_by_unit
from armslength.analysis.significance import TIE, Floats, holm, sign_test
from armslength.analysis.trial_matrix import MetricValues, TaskTotals
from armslength.metrics.metric import Better
from armslength.results.figures import Comparison, Verdict


def compare(
    values: MetricValues, pairs: Sequence[tuple[str, str]], rules: ComparisonRules
) -> list[Comparison]:
    """Each pair is an arm and its control. Holm's correction spans them all."""
    values = paired_by_unit(values, pairs, rules.units, rules.has_setups)
    never_passed = np.zeros(len(values.tasks), dtype=bool)
    if values.metric.rewards_failed_work:
        never_passed = np.array([task in rules.always_failed for task in values.tasks], dtype=bool)
    family = [_ArmPair(values, arm, control, rules, never_passed) for arm, control in pairs]
    corrected = holm([pair.p for pair in family])

    comparisons = []
    for pair, p_holm in zip(family, corrected, strict=True):
        comparison = pair.figures(p_holm)
        if rules.rehearsal:
            comparison.verdict = None
        elif pair.observed:
            verdict = _verdict(pair.observed, p_holm, values.metric.better)
            if verdict == "inconclusive":
                comparison.rests_on_floor = pair.observed.rests_on_floor
            elif _survives_missing_trials(verdict, pair, family, values.metric.better):
                comparison.verdict = verdict
            else:
                comparison.withheld = verdict
        comparisons.append(comparison)
    return comparisons


def _verdict(difference: Estimate, p_holm: float, better: Better) -> Verdict:
    if p_holm <= ALPHA and difference.excludes_zero:
        direction: Verdict = "higher" if difference.ci[0] > 0 else "lower"
        if better == "neither":
            return direction
        return "helps" if direction == better else "hurts"
    if difference.is_within_margin and not difference.rests_on_floor:
        return "equivalent"
    return "inconclusive"


class _ArmPair:
    """An arm and its control, on the tasks that either was given."""

    def __init__(
        self,
        values: MetricValues,
        arm: str,
        control: str,
        rules: ComparisonRules,
        never_passed: Mask,
    ) -> None:
        self._values = values
        self._arm = arm
        self._control = control
        ours = values.totals(arm, opponent=control)
        theirs = values.totals(control, opponent=arm)
        self._wanted = ours.planned + theirs.planned > 0
        self._paired = ~np.isnan(ours.means - theirs.means)
        ours = self._with_absent_tasks(ours)
        theirs = self._with_absent_tasks(theirs)
        self._missing = int(ours.missing.sum() + theirs.missing.sum())

        def on(tasks: Mask, our_means: Floats, their_means: Floats) -> Estimate:
            return estimate(values.metric, our_means, their_means, rules, never_passed[tasks])

        self.observed: Estimate | None = None
        # With the missing trials making the difference as low as they could, and then as high.
        self.bounding: list[Estimate] = []
        if not self._paired.any():
            return
        self.observed = on(self._paired, ours.means[self._paired], theirs.means[self._paired])
        if self._missing:
            least, most = values.extremes
            self.bounding = [
                on(self._wanted, self._filled(ours, least), self._filled(theirs, most)),
                on(self._wanted, self._filled(ours, most), self._filled(theirs, least)),
            ]

    def _with_absent_tasks(self, totals: TaskTotals) -> TaskTotals:
        """A task that only the other arm has is one missing trial."""
        is_absent = self._wanted & (totals.planned == 0)
        return replace(totals, missing=totals.missing + is_absent)

    def _filled(self, totals: TaskTotals, value: float) -> Floats:
        """Each task's mean, if all missing trials had this value."""
        total = totals.total + value * totals.missing
        return total[self._wanted] / totals.planned[self._wanted]

    @property
    def estimates(self) -> list[Estimate]:
        return [self.observed, *self.bounding] if self.observed else []

    @property
    def p(self) -> float:
        return self.observed.p if self.observed else 1

    @property
    def largest_p(self) -> float:
        """Whatever its missing trials were."""
        return max((each.p for each in self.estimates), default=1)

    def figures(self, p_holm: float) -> Comparison:
        """All but the verdict, which is left as `inconclusive`."""
        observed = self.observed
        differences = observed.differences if observed else np.zeros(0)
        is_unpaired = self._wanted & ~self._paired
        comparison = Comparison(
            arm=self._arm,
            control=self._control,
            outcome=self._values.metric.name,
            tasks=len(differences),
            delta=None,
            ci=None,
            p=None,
            p_holm=None,
            verdict="inconclusive",
            higher=int((differences > TIE).sum()),
            lower=int((differences < -TIE).sum()),
            missing=self._missing,
            unpaired=list(compress(self._values.tasks, is_unpaired)),
        )
        if not observed:
            return comparison
        comparison.delta = observed.delta
        comparison.ci = observed.ci
        comparison.ratio = observed.ratio
        comparison.p, comparison.exact = observed.test
        comparison.p_holm = p_holm
        comparison.p_sign = sign_test(comparison.higher, comparison.lower)
        comparison.at_floor = observed.at_floor
        if self.bounding:
            lowest, highest = self.bounding
            comparison.bounds = (lowest.delta, highest.delta)
        if comparison.tasks > 1:
            comparison.sd = observed.sd
        return comparison


def _survives_missing_trials(
    verdict: Verdict, pair: _ArmPair, family: Sequence[_ArmPair], better: Better
) -> bool:
    for scenario in pair.estimates:
        if _verdict(scenario, _worst_p_holm(scenario, pair, family), better) != verdict:
            return False
    return True


def _worst_p_holm(scenario: Estimate, pair: _ArmPair, family: Sequence[_ArmPair]) -> float:
    """Through Holm's correction, another arm's missing trials can overturn this verdict too."""
    p = scenario.p if scenario.excludes_zero else 1
    if p > ALPHA or p * len(family) <= ALPHA:
        return p  # no correction could move it across the threshold
    p_values = [p if other is pair else other.largest_p for other in family]
    return holm(p_values)[family.index(pair)]
