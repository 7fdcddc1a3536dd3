"""How often each rule was kept with a layer and without it, and what that says of the rule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from armslength.analysis.comparison import compare
from armslength.analysis.estimates import ComparisonRules, Mask
from armslength.analysis.intervals import ALPHA, wilson
from armslength.analysis.significance import TIE, Floats
from armslength.analysis.trial_matrix import MetricValues, TaskTotals, TrialMatrix
from armslength.metrics.metric import Metric
from armslength.results.figures import Comparison, Rate, Verdict
from armslength.results.records import Results
from armslength.results.rule_records import RuleResult, RuleVerdict

KEPT = Metric(name="rule", label="rule", scale="share", better="higher")
MOSTLY_KEPT = 70  # percent
MOSTLY_BROKEN = 50
CHANGES: dict[Verdict | None, RuleVerdict] = {"helps": "works", "hurts": "backfires"}


@dataclass(frozen=True)
class RuleStates:
    """What became of one rule. Each array has one entry for each graded trial."""

    kept: Floats  # 1 or 0 where it came up, and otherwise NaN
    is_undecided: Mask
    is_unchecked: Mask  # its run did not have the rule

    @property
    def came_up(self) -> Floats:
        """NaN where that is unknown."""
        return np.where(self.is_undecided | self.is_unchecked, np.nan, ~np.isnan(self.kept))


@dataclass(frozen=True)
class Side:
    """One side of a comparison: an arm, or all the arms that have some part of a layer."""

    name: str
    arms: Sequence[str]


@dataclass(frozen=True)
class RuleTally:
    """One rule on one side."""

    totals: TaskTotals  # `missing` are the trials in which it could not be decided
    trials: int
    unknown: int  # those, and the trials in which it was not checked

    @property
    def kept(self) -> int:
        return int(self.totals.total.sum())

    @property
    def applied(self) -> int:
        return int(self.totals.count.sum())

    def rate(self, alpha: float, if_undecided: int | None = None) -> Rate | None:
        """Each end of its interval is a one-sided bound at this level."""
        totals = self.totals
        if not self.applied:
            return None
        if if_undecided is not None:
            total = totals.total + if_undecided * totals.missing
            totals = replace(totals, total=total, count=totals.planned)
        return wilson(totals.means[totals.count > 0].tolist(), 2 * alpha)

    def is_mostly_kept(self, alpha: float) -> bool:
        worst = self.rate(alpha, if_undecided=0)
        return worst is not None and worst.ci[0] >= MOSTLY_KEPT

    def is_mostly_broken(self, alpha: float) -> bool:
        best = self.rate(alpha, if_undecided=1)
        return best is not None and best.ci[1] <= MOSTLY_BROKEN


@dataclass(frozen=True)
class RulePair:
    """One rule in an arm and in its control."""

    name: str
    arm: str
    control: str
    ours: RuleTally
    theirs: RuleTally

    @property
    def differences(self) -> Floats:
        """On the tasks in which it came up on both sides."""
        differences = self.ours.totals.means - self.theirs.totals.means
        return differences[~np.isnan(differences)]


def rule_states(results: Results, matrix: TrialMatrix) -> dict[str, RuleStates]:
    """By name: the file's rules in its order, and then any that only a trial names."""
    trials = matrix.graded
    listed = [rule.name for rule in results.rules_file.rule] if results.rules_file else []
    seen: dict[str, bool | None] = {}
    for trial in trials:
        seen.update(trial.rules)
    states = {}
    for name in dict.fromkeys([*listed, *seen]):
        kept = np.array([trial.rules.get(name) for trial in trials], dtype=float)
        is_undecided = np.array([name in trial.unknown_rules for trial in trials], dtype=bool)
        is_listed = np.array([name in trial.rules for trial in trials], dtype=bool)
        kept[is_undecided] = np.nan
        states[name] = RuleStates(kept, is_undecided, ~is_listed & ~is_undecided)
    return states


def rule_pairs(
    states: Mapping[str, RuleStates], matrix: TrialMatrix, sides: Sequence[tuple[Side, Side]]
) -> list[RulePair]:
    pairs = []
    for ours, theirs in sides:
        for name, state in states.items():
            tallies = [_tally(state, matrix, side) for side in (ours, theirs)]
            pairs.append(RulePair(name, ours.name, theirs.name, *tallies))
    return pairs


def _tally(states: RuleStates, matrix: TrialMatrix, side: Side) -> RuleTally:
    undecided = matrix.place(KEPT, states.is_undecided.astype(float)).together(side.arms)
    unchecked = matrix.place(KEPT, states.is_unchecked.astype(float)).together(side.arms)
    kept = matrix.place(KEPT, states.kept).together(side.arms)
    return RuleTally(
        totals=replace(kept, missing=undecided.total),
        trials=int(undecided.count.sum()),
        unknown=int(undecided.total.sum() + unchecked.total.sum()),
    )


def rule_results(
    pairs: Sequence[RulePair], results: Results, rules: ComparisonRules
) -> list[RuleResult]:
    """Holm's correction spans all the pairs that can be tested: every rule, in every arm."""
    tested = [pair for pair in pairs if len(pair.differences)]
    comparisons = dict(zip(map(id, tested), _compared(tested, rules), strict=True))
    listed = results.rules_file.rule if results.rules_file else []
    asked = {rule.name for rule in listed if rule.ask}
    found = []
    for pair in pairs:
        result = _result(pair, comparisons.get(id(pair)), rules)
        result.model_labelled = pair.name in asked
        found.append(result)
    return found


def chance_of_false_change(pairs: Sequence[RulePair]) -> float:
    """At most, among identical arms. A rule on which few tasks differ cannot be found changed."""
    differences = [pair.differences for pair in pairs if len(pair.differences)]
    chance = 0.0
    for each in differences:
        level = ALPHA / len(differences)
        least_p = 2 * 0.5 ** int((np.abs(each) > TIE).sum())
        if least_p <= level:
            chance += level
    return chance


def _compared(pairs: Sequence[RulePair], rules: ComparisonRules) -> list[Comparison]:
    if not pairs:
        return []
    sides = {}
    names = []
    for number, pair in enumerate(pairs):
        ours, theirs = pair.ours.totals, pair.theirs.totals
        # Where it did not come up on one side, nothing is missing: there is nothing to compare.
        is_shared = (ours.planned > 0) & (theirs.planned > 0)
        sides[f"+{number}"] = ours.only(is_shared)
        sides[f"-{number}"] = theirs.only(is_shared)
        names.append((f"+{number}", f"-{number}"))
    tasks = [""] * len(pairs[0].ours.totals.count)
    return compare(MetricValues(KEPT, tasks, sides), names, replace(rules, units={}))


def _result(pair: RulePair, comparison: Comparison | None, rules: ComparisonRules) -> RuleResult:
    alpha = rules.look.alpha
    result = RuleResult(
        name=pair.name,
        arm=pair.arm,
        control=pair.control,
        kept=pair.ours.kept,
        applied=pair.ours.applied,
        control_kept=pair.theirs.kept,
        control_applied=pair.theirs.applied,
        verdict=None if rules.rehearsal else _verdict(pair, comparison, alpha),
        trials=pair.ours.trials,
        control_trials=pair.theirs.trials,
        unknown=pair.ours.unknown,
        control_unknown=pair.theirs.unknown,
    )
    ours = pair.ours.rate(alpha)
    if ours:
        result.rate, result.rate_ci = ours.rate, ours.ci
    theirs = pair.theirs.rate(alpha)
    if theirs:
        result.control_rate, result.control_rate_ci = theirs.rate, theirs.ci
    if comparison:
        result.tasks = comparison.tasks
        result.p = comparison.p
        result.p_holm = comparison.p_holm
        result.withheld = CHANGES.get(comparison.withheld)
    return result


def _verdict(pair: RulePair, comparison: Comparison | None, alpha: float) -> RuleVerdict:
    """One that undecided trials could overturn is not given."""
    ours, theirs = pair.ours, pair.theirs
    if not ours.applied + theirs.applied:
        is_known = ours.trials and theirs.trials and not ours.unknown + theirs.unknown
        return "did_not_come_up" if is_known else "unclear"
    if comparison and comparison.verdict in CHANGES:
        return CHANGES[comparison.verdict]
    if comparison and comparison.withheld in CHANGES:
        return "unclear"
    if ours.is_mostly_kept(alpha) and theirs.is_mostly_kept(alpha):
        return "kept_anyway"
    if ours.is_mostly_broken(alpha):
        return "ignored"
    return "unclear"
