"""The narrow question: did an arm do better on these very tasks? Repeats count here."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property

import numpy as np

from armslength.analysis.estimates import Mask
from armslength.analysis.gaps import absent_trials
from armslength.analysis.intervals import ALPHA
from armslength.analysis.later_looks import look_at
from armslength.analysis.shuffles import ShuffleResult, shuffle_test
from armslength.analysis.significance import TIE, Floats, holm, tidy
from armslength.analysis.trial_matrix import Indices
from armslength.metrics.metric import Metric
from armslength.metrics.table import metric_named
from armslength.results.figures import Comparison, NarrowVerdict, TheseTasks, Verdict
from armslength.results.records import Results

NARROW: dict[Verdict | None, NarrowVerdict] = {"helps": "helps", "hurts": "hurts"}


def add_these_tasks(results: Results) -> None:
    """To the comparisons of the work itself. Holm's correction spans the arms, as across tasks."""
    families = defaultdict(list)
    for found in (*results.comparisons, *results.other_comparisons):
        if found.p is not None and _is_asked_of(found):
            families[found.outcome, found.control].append(found)
    has_repeats = _has_repeats(results)
    table = _TrialTable(results)
    for (outcome, _), family in families.items():
        if has_repeats:
            _test_family(family, table, metric_named(outcome), results)
            continue
        for found in family:
            found.these_tasks = _same_as_across_tasks(found)


def _has_repeats(results: Results) -> bool:
    """Without them, the question on these tasks is the same as that on work like them."""
    trials = results.counted
    cells = {(results.units.get(trial.task, trial.task), trial.arm) for trial in trials}
    return len(cells) < len(trials) or bool(results.focused)


def _is_asked_of(found: Comparison) -> bool:
    """Not of costs, which are so skewed that shuffles would take a noisier arm for a cheaper."""
    metric = metric_named(found.outcome)
    if metric.scale != "share" or metric.is_judged or metric.better != "higher":
        return False
    return found.primary or not metric.is_evidence


def _same_as_across_tasks(found: Comparison) -> TheseTasks:
    assert found.p is not None and found.p_holm is not None
    return TheseTasks(
        p=found.p,
        verdict=found.verdict and NARROW.get(found.verdict, "inconclusive"),
        p_holm=found.p_holm,
        same_question=True,
        exact=found.exact,
        withheld=NARROW.get(found.withheld),
    )


class _TrialTable:
    """The trials of the even rounds and the focused ones, and those that are missing."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._trials = [*results.counted, *results.focused]

    @cached_property
    def _rows(self) -> list[tuple[str, Hashable]]:
        """Each trial's arm and group, and then those of the trials that have not run."""
        results = self._results
        awaited = [(task, arm) for task, arm in results.awaited if task not in results.triggers]
        if not results.is_focused:
            ended = [(trial.arm, trial.task) for trial in self._trials]
            return [*ended, *((arm, task) for task, arm in (*awaited, *absent_trials(results)))]

        # Focus goes by each round's outcomes, so labels can be shuffled only inside a round.
        rows: list[tuple[str, Hashable]] = []
        for trial in self._trials:
            run, _, repeat = trial.origin or (results.run, trial.arm, trial.repeat)
            rows.append((trial.arm, (trial.task, run, repeat)))
        rounds_to_run = max(Counter(arm for _, arm in awaited).values(), default=0)
        rounds_to_run += math.ceil(results.focused_to_run / len(results.arms))
        for number in range(rounds_to_run):
            rows += [(arm.arm, number) for arm in results.arms]
        return rows

    @cached_property
    def _arms(self) -> Indices:
        places = {arm.arm: place for place, arm in enumerate(self._results.arms)}
        return np.array([places[arm] for arm, _ in self._rows], dtype=np.int64)

    @cached_property
    def _groups(self) -> Indices:
        places: dict[Hashable, int] = {}
        groups = [places.setdefault(group, len(places)) for _, group in self._rows]
        return np.array(groups, dtype=np.int64)

    @cached_property
    def _is_missing(self) -> Mask:
        is_missing = np.ones(len(self._rows), dtype=bool)
        is_missing[: len(self._trials)] = [trial.status != "graded" for trial in self._trials]
        return is_missing

    def values(self, metric: Metric) -> Floats:
        """NaN where a trial is missing, or the metric does not apply to it."""
        values = np.full(len(self._rows), np.nan)
        values[: len(self._trials)] = np.array(list(map(metric.value, self._trials)), dtype=float)
        return np.where(self._is_missing, np.nan, values)

    def test(self, found: Comparison, values: Floats, gaps: float | None = None) -> ShuffleResult:
        """`gaps` is the value of each of the arm's missing trials. The control's get the other."""
        names = [arm.arm for arm in self._results.arms]
        is_arm = self._arms == names.index(found.arm)
        is_control = self._arms == names.index(found.control)
        if gaps is not None:
            values = np.where(self._is_missing, np.where(is_arm, gaps, 1 - gaps), values)
        rows = (is_arm | is_control) & ~np.isnan(values)
        return shuffle_test(values[rows], is_arm[rows], self._groups[rows])

    @property
    def has_gaps(self) -> bool:
        return bool(self._is_missing.any())


def _test_family(
    family: Sequence[Comparison], table: _TrialTable, metric: Metric, results: Results
) -> None:
    look = look_at(results, with_focused=True)
    values = table.values(metric)
    seen = [table.test(found, values) for found in family]
    worst = [
        _at_worst(found, result, table, values) for found, result in zip(family, seen, strict=True)
    ]

    def corrected(p_values: Iterable[float]) -> list[float]:
        return [tidy(look.corrected(p)) for p in p_values]

    p_values = corrected(result.p for result in seen)
    columns = zip(family, seen, p_values, holm(p_values), holm(corrected(worst)), strict=True)
    for found, result, p, p_holm, worst_p_holm in columns:
        narrow = TheseTasks(p=p, verdict="inconclusive", p_holm=p_holm, exact=result.is_exact)
        verdict: NarrowVerdict = "helps" if result.total > 0 else "hurts"
        # Focus weighs most the tasks that vary most, and the even rounds must not say otherwise.
        is_contradicted = result.total * (found.delta or 0) < -TIE
        if results.rehearsal:
            narrow.verdict = None
        elif p_holm <= ALPHA and not is_contradicted:
            if worst_p_holm <= ALPHA:
                narrow.verdict = verdict
            else:
                narrow.withheld = verdict
        found.these_tasks = narrow


def _at_worst(found: Comparison, seen: ShuffleResult, table: _TrialTable, values: Floats) -> float:
    """The p-value if every missing trial had gone against what was seen."""
    if seen.p > ALPHA or not table.has_gaps:
        return seen.p
    filled = table.test(found, values, gaps=0 if seen.total > 0 else 1)
    return max(filled.p, seen.p) if filled.total * seen.total > 0 else 1
