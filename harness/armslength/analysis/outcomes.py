"""What can be measured of a trial, and a run's measures by arm and task."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from armslength.analysis.pricing import compared_cost, unevenly_priced_tasks
from armslength.analysis.significance import Floats
from armslength.results.records import Results, Trial
from armslength.study.config import CHECK


@dataclass(frozen=True)
class Outcome:
    label: str
    # From 0 to 1, unless it is compared as a ratio. Judges' outcomes are not in the trial.
    value: Callable[[Trial], float | None] | None = None
    is_ratio: bool = False


def _share(points: float | None) -> float | None:
    return None if points is None else points / 100


def _tokens(trial: Trial) -> float | None:
    return sum(vars(trial.tokens).values()) if trial.tokens else None


class _Outcomes(dict[str, Outcome]):
    def __missing__(self, name: str) -> Outcome:
        """A study's own check."""
        check = name.removeprefix(CHECK)
        return Outcome(f"check '{check}'", lambda trial: (trial.checks or {}).get(check))


OUTCOMES = _Outcomes(
    {
        "oracle": Outcome("pass rate", lambda trial: trial.oracle_pass),
        "score": Outcome("partial credit", lambda trial: trial.score),
        "robustness": Outcome("robustness", lambda trial: _share(trial.robustness)),
        "neutral_robustness": Outcome(
            "arm-neutral robustness", lambda t: _share(t.neutral_robustness)
        ),
        "preference": Outcome("net wins"),
        "clean": Outcome("kits with no problem"),
        "expectations": Outcome("expectations met (model-labelled)"),
        "cost": Outcome("cost", compared_cost, is_ratio=True),
        "tokens": Outcome("tokens", _tokens, is_ratio=True),
        "seconds": Outcome("time", lambda trial: trial.seconds, is_ratio=True),
    }
)


@dataclass(frozen=True)
class TaskTotals:
    """One arm's trials, by task."""

    total: Floats
    count: Floats
    missing: Floats

    @property
    def means(self) -> Floats:
        """NaN for a task with no value."""
        return self.total / np.where(self.count > 0, self.count, np.nan)

    @property
    def planned(self) -> Floats:
        return self.count + self.missing


@dataclass(frozen=True)
class Measured:
    """One outcome of a run."""

    tasks: Sequence[str]
    arms: dict[str, TaskTotals]
    is_ratio: bool = False
    extremes: tuple[float, float] = (0, 1)  # what a missing trial could have been
    versus: dict[tuple[str, str], TaskTotals] = field(
        default_factory=dict
    )  # where it takes two arms

    def cells(self, arm: str, other: str) -> TaskTotals:
        empty = TaskTotals(*np.zeros((3, len(self.tasks))))
        return self.versus.get((arm, other)) or self.arms.get(arm, empty)

    def by_unit(self, units: Mapping[str, str]) -> "Measured":
        """With the variants of each problem as one task."""
        if not units:
            return self
        names, places = np.unique([units.get(t, t) for t in self.tasks], return_inverse=True)

        def pooled(cells: TaskTotals) -> TaskTotals:
            sums = (np.bincount(places, column, len(names)) for column in vars(cells).values())
            return TaskTotals(*(column.astype(float) for column in sums))

        arms = {arm: pooled(cells) for arm, cells in self.arms.items()}
        versus = {pair: pooled(cells) for pair, cells in self.versus.items()}
        return replace(self, tasks=names.tolist(), arms=arms, versus=versus)

    @property
    def has_values(self) -> bool:
        return any(cells.count.any() for cells in (*self.arms.values(), *self.versus.values()))


class TrialMatrix:
    """The trials that count, each placed once in its cell."""

    def __init__(self, results: Results) -> None:
        trials = results.counted
        self.graded = [trial for trial in trials if trial.status == "graded"]
        absent = [(t.task, t.arm) for t in trials if t.status != "graded"]
        absent += [(task, arm) for task, arm in results.awaited if task not in results.triggers]
        present = [(trial.task, trial.arm) for trial in self.graded]
        self.tasks = sorted({task for task, _ in present + absent})
        self._unevenly_priced = unevenly_priced_tasks(results)
        self._arms = [arm.arm for arm in results.arms]
        columns = {task: index for index, task in enumerate(self.tasks)}
        rows = {arm: index * len(columns) for index, arm in enumerate(self._arms)}
        self._present, self._absent = (
            np.array([rows[arm] + columns[task] for task, arm in places], dtype=np.int64)
            for places in (present, absent)
        )

    def outcomes(self, names: Sequence[str]) -> dict[str, Measured]:
        """All at once, since visiting each of many trials costs more than reading its values."""
        readers = {name: read for name in names if (read := OUTCOMES[name].value)}
        values = [read(trial) for trial in self.graded for read in readers.values()]
        columns = np.array(values, dtype=float).reshape(-1, len(readers)).T
        if self._unevenly_priced and "cost" in readers:
            is_uneven = [trial.task in self._unevenly_priced for trial in self.graded]
            columns[list(readers).index("cost"), is_uneven] = np.nan
        return {
            name: self.measure(column, OUTCOMES[name].is_ratio)
            for name, column in zip(readers, columns, strict=True)
        }

    def measure(self, values: Floats, is_ratio: bool = False) -> Measured:
        """A value for each graded trial. NaN does not apply to it.

        For a ratio NaN is unknown, and so is 0: no work is free or instant, so it was not measured.
        """
        shape = (len(self._arms), len(self.tasks))
        known = values > 0 if is_ratio else ~np.isnan(values)

        def added(cells: object, weights: Floats | None = None) -> Floats:
            sums = np.bincount(np.asarray(cells), weights, shape[0] * shape[1])
            return sums.astype(float).reshape(shape)

        total = added(self._present[known], values[known])
        count = added(self._present[known])
        missing, extremes = added(self._absent), (0.0, 1.0)
        if is_ratio:
            missing += added(self._present[~known])
            extremes = (values[known].min(), values[known].max()) if known.any() else (1.0, 1.0)
        arms = {arm: TaskTotals(total[i], count[i], missing[i]) for i, arm in enumerate(self._arms)}
        return Measured(self.tasks, arms, is_ratio, extremes)
