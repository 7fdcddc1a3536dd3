"""Which habits differ between an arm and its control, corrected for how many were compared."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from armslength.analysis.estimates import ComparisonRules, estimate
from armslength.analysis.intervals import ALPHA
from armslength.analysis.max_t import MaxT
from armslength.analysis.rule_verdicts import RuleValues
from armslength.analysis.significance import Floats, tidy
from armslength.analysis.trial_matrix import MetricValues, TrialMatrix
from armslength.metrics.metric import Metric
from armslength.metrics.table import habit_metrics
from armslength.results.habit_records import HabitKind, HabitResult, NamedInLayers
from armslength.results.records import Results
from armslength.results.trial_records import Trial

SEEN = Metric(name="habit", label="habit", scale="share", better="neither")
LEAST_LEVEL = ALPHA / 50  # about what Holm's correction leaves unused
SHARE_USED = 0.7  # of what is left: the test is exact, and would sit right at the limit


@dataclass(frozen=True)
class Habit:
    """One thing that agents may do, with its values in a run."""

    kind: HabitKind
    subject: str
    values: MetricValues
    is_watched: bool = True  # if not, it is only here because some trial did it


def habits_in(
    results: Results, matrix: TrialMatrix, rules: Sequence[RuleValues]
) -> Iterator[Habit]:
    """One at a time, since a large run has hundreds."""
    for name, values in matrix.read_all(habit_metrics()).items():
        yield Habit("metric", name, values)
    named = results.named or NamedInLayers()
    watched: dict[HabitKind, list[str]] = {
        "ran": named.commands,
        "succeeded": named.commands,
        "read": named.paths,
        "changed": named.paths,
    }
    for kind, subjects in watched.items():
        for subject, seen in _seen(matrix.graded, kind, subjects):
            yield Habit(kind, subject, matrix.place(SEEN, seen), subject in subjects)
    for rule in rules:
        if not rule.always_came_up:
            yield Habit("came_up", rule.name, rule.came_up)


def _seen(
    trials: Sequence[Trial], kind: HabitKind, named: Sequence[str]
) -> Iterator[tuple[str, Floats]]:
    """Each subject, with 1 or 0 for each trial, or NaN where that is unknown."""
    unseen = np.full(len(trials), np.nan)
    seen_in = defaultdict(list)
    unknown_in = defaultdict(list)
    for index, trial in enumerate(trials):
        if trial.habits is None or getattr(trial.habits, kind) is None:
            continue
        unseen[index] = 0
        for subject in getattr(trial.habits, kind):
            seen_in[subject].append(index)
        for subject in trial.habits.unwatched:
            unknown_in[subject].append(index)
        if kind in ("ran", "succeeded"):
            for subject in trial.habits.maybe_ran:
                unknown_in[subject].append(index)
        if kind == "succeeded":
            for subject in trial.habits.unsure:
                unknown_in[subject].append(index)
    for subject in sorted({*named, *seen_in}):
        values = unseen.copy()
        values[seen_in[subject]] = 1
        values[unknown_in[subject]] = np.nan
        yield subject, values


def habit_results(
    habits: Iterator[Habit],
    pairs: Sequence[tuple[str, str]],
    rules: ComparisonRules,
    spent_on_rules: float,
) -> list[HabitResult]:
    """Rules and habits share one chance of a false finding. The arms share what is left evenly."""
    found: dict[tuple[str, str], list[HabitResult]] = {pair: [] for pair in pairs}
    families = {pair: MaxT() for pair in pairs}
    for habit in habits:
        for arm, control in pairs:
            result = _uncorrected(habit, arm, control, rules)
            if result:
                found[arm, control].append(result)
                totals = habit.values.totals
                families[arm, control].add(totals(arm).means - totals(control).means)

    level = max(SHARE_USED * (ALPHA - spent_on_rules), LEAST_LEVEL)
    factor = len(pairs) * ALPHA / level
    corrected = []
    for pair in pairs:
        for result, p in zip(found[pair], families[pair].p_values(), strict=True):
            result.p_corrected = tidy(factor * rules.look.corrected(p))
            if not rules.rehearsal:
                low, high = result.ci
                result.differs = result.p_corrected <= ALPHA and (low > 0 or high < 0)
            corrected.append(result)
    return corrected


def _uncorrected(
    habit: Habit, arm: str, control: str, rules: ComparisonRules
) -> HabitResult | None:
    """None if there is nothing to compare."""
    ours = habit.values.totals(arm)
    theirs = habit.values.totals(control)
    is_paired = (ours.count > 0) & (theirs.count > 0)
    if not is_paired.any():
        return None
    if not (habit.is_watched or ours.total.any() or theirs.total.any()):
        return None
    metric = habit.values.metric
    our_means = ours.means[is_paired]
    their_means = theirs.means[is_paired]
    difference = estimate(metric, our_means, their_means, rules, np.zeros(len(our_means), bool))
    is_share = metric.scale == "share"
    scale = 100 if is_share else 1
    return HabitResult(
        kind=habit.kind,
        subject=habit.subject,
        arm=arm,
        control=control,
        is_count=not is_share,
        seen=round(ours.total.sum()) if is_share else None,
        trials=int(ours.count.sum()),
        control_seen=round(theirs.total.sum()) if is_share else None,
        control_trials=int(theirs.count.sum()),
        mean=round(scale * float(our_means.mean()), 9),
        control_mean=round(scale * float(their_means.mean()), 9),
        tasks=len(our_means),
        delta=difference.delta,
        ci=difference.ci,
        p_corrected=1,
        differs=None,
    )
