"""Arms paired within each set-up, so that gaps in a hard one do not pass for an arm's effect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from armslength.analysis.significance import Floats
from armslength.analysis.trial_matrix import MetricValues, TaskTotals


@dataclass(frozen=True)
class PairedTotals(TaskTotals):
    """One arm's trials, with each task's mean over the set-ups that it shares with another arm."""

    paired_means: Floats

    @property
    def means(self) -> Floats:
        return self.paired_means


def paired_by_unit(
    values: MetricValues,
    pairs: Sequence[tuple[str, str]],
    units: Mapping[str, str],
    has_setups: bool,
) -> MetricValues:
    """As `by_unit`. With set-ups, each has the same weight in both arms of a pair."""
    grouped = values.by_unit(units)
    if not has_setups:
        return grouped
    _, places = np.unique([units.get(task, task) for task in values.tasks], return_inverse=True)
    versus: dict[tuple[str, str], TaskTotals] = {}
    for pair in pairs:
        for arm, opponent in (pair, pair[::-1]):
            weighted = _weighted(values.totals(arm), values.totals(opponent))
            means = weighted.grouped(places, len(grouped.tasks)).means
            own = grouped.totals(arm)
            versus[arm, opponent] = PairedTotals(own.total, own.count, own.missing, means)
    return replace(grouped, versus=versus)


def _weighted(ours: TaskTotals, theirs: TaskTotals) -> TaskTotals:
    """Our means, each counting for both arms' trials, or for nothing if one arm has no value."""
    is_shared = (ours.count > 0) & (theirs.count > 0)
    weights = np.where(is_shared, ours.planned + theirs.planned, 0)
    return TaskTotals(np.nan_to_num(ours.means) * weights, weights, np.zeros(len(weights)))
