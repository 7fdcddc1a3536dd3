"""The trials behind one comparison, on which anything else can be read."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from armslength.analysis.estimates import ComparisonRules
from armslength.analysis.intervals import ALPHA
from armslength.analysis.significance import Floats, holm, sign_flip
from armslength.analysis.trial_matrix import MetricValues
from armslength.results.figures import Comparison
from armslength.results.trial_records import Trial

Key = TypeVar("Key")


class TaskMeans(NamedTuple):
    """Each has an entry for each task."""

    arm: Floats
    control: Floats

    @property
    def more(self) -> Floats:
        return self.arm - self.control


class PairedTrials:
    """Those that have a cost or a time, on the tasks where both arms do."""

    def __init__(
        self, found: Comparison, values: MetricValues, graded: list[Trial], rules: ComparisonRules
    ) -> None:
        self._rules = rules
        known = {}
        for arm in (found.arm, found.control):
            counts = values.totals(arm).count
            known[arm] = {task for task, count in zip(values.tasks, counts, strict=True) if count}
        our_units, their_units = ({self._unit(task) for task in each} for each in known.values())
        places = {unit: place for place, unit in enumerate(sorted(our_units & their_units))}

        self.trials: list[Trial] = []
        cells = []
        for trial in graded:
            is_known = trial.task in known.get(trial.arm, ())
            unit = self._unit(trial.task)
            if is_known and unit in places and (values.metric.value(trial) or 0) > 0:
                self.trials.append(trial)
                cells.append(2 * places[unit] + (trial.arm == found.control))
        self._cells = np.array(cells, dtype=np.int64)

    def _unit(self, task: str) -> str:
        return self._rules.units.get(task, task)

    def means(self, read: Callable[[Trial], float | None]) -> TaskMeans:
        """NaN for a task on which some trial has no value."""
        values = np.array([read(trial) for trial in self.trials], dtype=float)
        means = np.bincount(self._cells, values) / np.bincount(self._cells)
        return TaskMeans(arm=means[0::2], control=means[1::2])

    def beyond_chance(self, differences: Mapping[Key, Floats]) -> dict[Key, Floats]:
        """Those of these differences by task that are, corrected for their number."""
        p_values = []
        for each in differences.values():
            p = 1.0 if np.isnan(each).any() else sign_flip(each)[0]
            p_values.append(self._rules.look.corrected(p))
        corrected = zip(differences.items(), holm(p_values), strict=True)
        return {key: each for (key, each), p in corrected if p <= ALPHA}
