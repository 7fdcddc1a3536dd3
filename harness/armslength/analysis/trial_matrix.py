"""A run's values of each metric, by arm and task."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from armslength.analysis.pricing import unevenly_priced_tasks
from armslength.analysis.significance import Floats
from armslength.metrics.metric import Metric
from armslength.results.records import Results

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class TaskTotals:
    """One arm's trials. Each array has one entry for each task."""

    total: Floats  # the sum of the values
    count: Floats  # how many trials have a value
    missing: Floats  # how many should have one, and do not

    @classmethod
    def zeros(cls, tasks: int) -> "TaskTotals":
        return cls(total=np.zeros(tasks), count=np.zeros(tasks), missing=np.zeros(tasks))

    @property
    def means(self) -> Floats:
        """NaN for a task with no value."""
        return self.total / np.where(self.count > 0, self.count, np.nan)

    @property
    def planned(self) -> Floats:
        return self.count + self.missing

    @property
    def mean_over_tasks(self) -> float | None:
        """Each task that has a value counts once."""
        known = self.means[self.count > 0]
        return float(known.mean()) if len(known) else None

    def only(self, is_wanted: NDArray[np.bool_]) -> "TaskTotals":
        """With no trials on the other tasks."""
        return TaskTotals(self.total * is_wanted, self.count * is_wanted, self.missing * is_wanted)

    def grouped(self, group_of_task: Indices, groups: int) -> "TaskTotals":
        """With the tasks of each group added together."""
        return TaskTotals(
            total=_sums(group_of_task, groups, self.total),
            count=_sums(group_of_task, groups, self.count),
            missing=_sums(group_of_task, groups, self.missing),
        )


@dataclass(frozen=True)
class MetricValues:
    """One metric's values in a run."""

    metric: Metric
    tasks: Sequence[str]
    arms: dict[str, TaskTotals]
    extremes: tuple[float, float] = (0, 1)  # the least and most that a missing trial could have
    # By arm and opponent, for a judge's preference, which takes two arms.
    versus: dict[tuple[str, str], TaskTotals] = field(default_factory=dict)

    def totals(self, arm: str, opponent: str = "") -> TaskTotals:
        if (arm, opponent) in self.versus:
            return self.versus[arm, opponent]
        return self.arms.get(arm) or TaskTotals.zeros(len(self.tasks))

    def together(self, arms: Sequence[str]) -> TaskTotals:
        """These arms as one."""
        rows = [self.totals(arm) for arm in arms]
        return TaskTotals(
            total=np.sum([row.total for row in rows], axis=0),
            count=np.sum([row.count for row in rows], axis=0),
            missing=np.sum([row.missing for row in rows], axis=0),
        )

    def by_unit(self, units: Mapping[str, str]) -> "MetricValues":
        """With the variants of each problem as one task."""
        if not units:
            return self
        task_units = [units.get(task, task) for task in self.tasks]
        names, places = np.unique(task_units, return_inverse=True)
        arms = {arm: totals.grouped(places, len(names)) for arm, totals in self.arms.items()}
        versus = {pair: totals.grouped(places, len(names)) for pair, totals in self.versus.items()}
        return replace(self, tasks=names.tolist(), arms=arms, versus=versus)

    @property
    def has_values(self) -> bool:
        return any(totals.count.any() for totals in (*self.arms.values(), *self.versus.values()))


class TrialMatrix:
    """The trials on which arms are compared, each placed in the cell of its arm and task."""

    def __init__(self, results: Results) -> None:
        trials = results.counted
        self.graded = [trial for trial in trials if trial.status == "graded"]
        present = [(trial.task, trial.arm) for trial in self.graded]
        absent = [(trial.task, trial.arm) for trial in trials if trial.status != "graded"]
        absent += [(task, arm) for task, arm in results.awaited if task not in results.triggers]
        self.tasks = sorted({task for task, _ in present + absent})
        self._arms = [arm.arm for arm in results.arms]
        self._results = results
        self._present = self._cells(present)
        self._absent = self._cells(absent)

    def _cells(self, places: Sequence[tuple[str, str]]) -> Indices:
        columns = {task: index for index, task in enumerate(self.tasks)}
        rows = {arm: index * len(columns) for index, arm in enumerate(self._arms)}
        return np.array([rows[arm] + columns[task] for task, arm in places], dtype=np.int64)

    def by_unit(self, units: Mapping[str, str]) -> "TrialMatrix":
        """With the variants of each problem as one task."""
        if not units or not self.tasks:
            return self
        names, places = np.unique([units.get(t, t) for t in self.tasks], return_inverse=True)
        new_cells = (np.arange(len(self._arms))[:, None] * len(names) + places).ravel()
        grouped = copy.copy(self)
        grouped.tasks = names.tolist()
        grouped._present = new_cells[self._present]
        grouped._absent = new_cells[self._absent]
        return grouped

    def read(self, metric: Metric) -> MetricValues:
        return self.read_all([metric])[metric.name]

    def read_all(self, metrics: Sequence[Metric]) -> dict[str, MetricValues]:
        """All at once, since visiting each of many trials costs more than reading its values."""
        readers = [metric.read or metric.value for metric in metrics]
        values = [read(trial) for trial in self.graded for read in readers]
        columns = np.array(values, dtype=float).reshape(-1, len(readers)).T
        by_name = {}
        for metric, column in zip(metrics, columns, strict=True):
            if metric.name == "cost":
                self._leave_out_uneven_prices(column)
            by_name[metric.name] = self.place(metric, column)
        return by_name

    def _leave_out_uneven_prices(self, costs: Floats) -> None:
        uneven = unevenly_priced_tasks(self._results)
        if uneven:
            costs[[trial.task in uneven for trial in self.graded]] = np.nan

    def place(self, metric: Metric, values: Floats) -> MetricValues:
        """From a value for each graded trial, or NaN where the metric does not apply.

        A ratio metric applies to every trial, so there NaN is a missing value. So is 0: no work is
        free or instant, so it was not measured.
        """
        missing = self._by_cell(self._absent)
        if metric.scale == "ratio":
            known = values > 0
            missing += self._by_cell(self._present[~known])
        else:
            known = ~np.isnan(values)
        total = self._by_cell(self._present[known], values[known])
        count = self._by_cell(self._present[known])
        arms = {
            arm: TaskTotals(total[row], count[row], missing[row])
            for row, arm in enumerate(self._arms)
        }
        return MetricValues(metric, self.tasks, arms, _extremes(metric, values[known]))

    def _by_cell(self, cells: Indices, weights: Floats | None = None) -> Floats:
        """Sums, with a row for each arm and a column for each task."""
        shape = (len(self._arms), len(self.tasks))
        return _sums(cells, shape[0] * shape[1], weights).reshape(shape)


def _sums(groups: Indices, size: int, weights: Floats | None) -> Floats:
    return np.bincount(groups, weights, minlength=size).astype(float)


def _extremes(metric: Metric, seen: Floats) -> tuple[float, float]:
    """Only a share has an upper limit. For the others, the run's own values stand in for one."""
    if metric.scale == "share":
        return 0.0, 1.0
    if metric.scale == "count":
        return float(seen.min(initial=0)), float(seen.max(initial=1))
    if not len(seen):
        return 1.0, 1.0
    return float(seen.min()), float(seen.max())
