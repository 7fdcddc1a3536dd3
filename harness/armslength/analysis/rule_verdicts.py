"""How often each rule was kept with a layer and without it, and what that says of the rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from armslength.analysis.comparison import compare
from armslength.analysis.estimates import ComparisonRules
from armslength.analysis.intervals import ALPHA, jeffreys
from armslength.analysis.later_looks import look_at
from armslength.analysis.max_t import MaxT
from armslength.analysis.part_effects import ABSENCE
from armslength.analysis.significance import Floats
from armslength.analysis.trial_matrix import MetricValues, TaskTotals, TrialMatrix
from armslength.metrics.metric import Metric
from armslength.results.figures import Comparison, Rate, Verdict
from armslength.results.records import Results
from armslength.results.rule_records import RuleResult, RuleVerdict
from armslength.study.config import PartConfig

KEPT = Metric(name="rule", label="rule", scale="share", better="higher")
CAME_UP = replace(KEPT, better="neither")
MOSTLY_KEPT = 70  # percent
MOSTLY_BROKEN = 50
CHANGES: dict[Verdict | None, RuleVerdict] = {"helps": "works", "hurts": "backfires"}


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
        """Over tasks. `if_undecided` is what an undecided trial counts as, if at all."""
        totals = self.totals
        if not self.applied:
            return None
        if if_undecided is not None:
            total = totals.total + if_undecided * totals.missing
            totals = replace(totals, total=total, count=totals.planned)
        return jeffreys(totals.means[totals.count > 0], alpha)

    def is_mostly_kept(self, alpha: float) -> bool:
        worst = self.rate(alpha, if_undecided=0)
        return worst is not None and worst.ci[0] >= MOSTLY_KEPT

    def is_mostly_broken(self, alpha: float) -> bool:
        best = self.rate(alpha, if_undecided=1)
        return best is not None and best.ci[1] <= MOSTLY_BROKEN


@dataclass(frozen=True, eq=False)
class RulePair:
    """One rule in an arm and in its control, or with a part of a layer and without it."""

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


class RuleValues:
    """What became of one rule in a run."""

    def __init__(self, name: str, matrix: TrialMatrix) -> None:
        trials = matrix.graded
        kept = np.array([trial.rules.get(name) for trial in trials], dtype=float)
        is_undecided = np.array([name in trial.unknown_rules for trial in trials], dtype=bool)
        is_absent = np.array([name not in trial.rules for trial in trials], dtype=bool)
        kept[is_undecided] = np.nan
        came_up = np.where(is_undecided | is_absent, np.nan, ~np.isnan(kept))

        self.name = name
        self.came_up = matrix.place(CAME_UP, came_up)
        self.always_came_up = not (came_up == 0).any()
        self._kept = matrix.place(KEPT, kept)
        self._undecided = matrix.place(KEPT, is_undecided.astype(float))

    def between(self, arm: str, control: str) -> RulePair:
        return RulePair(self.name, arm, control, self._tally([arm]), self._tally([control]))

    def with_part(self, name: str, part: PartConfig) -> RulePair:
        tallies = self._tally(part.arms_with), self._tally(part.arms_without)
        return RulePair(self.name, name, ABSENCE, *tallies)

    def _tally(self, arms: Sequence[str]) -> RuleTally:
        undecided = self._undecided.together(arms)
        trials = int(undecided.count.sum())
        return RuleTally(
            totals=replace(self._kept.together(arms), missing=undecided.total),
            trials=trials,
            unknown=trials - int(self.came_up.together(arms).count.sum()),
        )


def rule_values(results: Results, matrix: TrialMatrix) -> list[RuleValues]:
    """The file's rules in its order, and then any that only a trial names."""
    listed = [rule.name for rule in results.rules_file.rule] if results.rules_file else []
    seen = chain.from_iterable(trial.rules for trial in matrix.graded)
    return [RuleValues(name, matrix) for name in dict.fromkeys(chain(listed, seen))]


def rule_results(
    pairs: Sequence[RulePair], results: Results, rules: ComparisonRules
) -> list[RuleResult]:
    """Holm's correction spans all the pairs that can be tested: every rule, in every arm."""
    tested = [pair for pair in pairs if len(pair.differences)]
    comparisons = dict(zip(tested, _compared(tested, rules), strict=True))
    listed = results.rules_file.rule if results.rules_file else []
    asked = {rule.name for rule in listed if rule.ask}
    found = []
    for pair in pairs:
        result = _result(pair, comparisons.get(pair), rules)
        result.model_labelled = pair.name in asked
        found.append(result)
    return found


def rules_kept_less(results: Results) -> list[RuleResult]:
    """Those that backfire, and any that max-T shows to have fallen.

    A gate often has few tasks and many rules. Then no fall at all could pass Holm's correction.
    """
    matrix = TrialMatrix(results).by_unit(results.units)
    values = {rule.name: rule for rule in rule_values(results, matrix)}
    family = MaxT()
    has_fallen = []
    for found in results.rules:
        pair = values[found.name].between(found.arm, found.control)
        family.add(pair.ours.totals.means - pair.theirs.totals.means)
        has_fallen.append(pair.differences.sum() < 0)
    look = look_at(results)
    kept_less = []
    for found, fell, p in zip(results.rules, has_fallen, family.p_values(), strict=True):
        if found.verdict == "backfires" or (fell and look.corrected(p) <= ALPHA):
            kept_less.append(found)
    return kept_less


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
