"""Every metric's values in a run, and each arm's mean of them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from armslength.analysis.gaps import absent_trials
from armslength.analysis.preference import output_values, win_shares
from armslength.analysis.trial_matrix import MetricValues, TrialMatrix
from armslength.metrics.metric import Metric
from armslength.metrics.table import metric_named, metrics_of
from armslength.results.figures import Interval
from armslength.results.records import Results


@dataclass(frozen=True)
class ArmMeans:
    """One metric's mean in each arm that has a value. Each task counts once, as in a verdict."""

    metric: Metric
    by_arm: dict[str, float]  # a share is in percent

    @classmethod
    def of(cls, values: MetricValues, units: Mapping[str, str]) -> "ArmMeans":
        factor = 100 if values.metric.scale == "share" else 1
        by_arm = {}
        for arm, totals in values.by_unit(units).arms.items():
            mean = totals.mean_over_tasks
            if mean is not None:
                by_arm[arm] = round(factor * mean, 9)
        return cls(values.metric, by_arm)


def all_values(results: Results, matrix: TrialMatrix) -> dict[str, MetricValues]:
    """By name, in the order of the table of metrics."""
    metrics = metrics_of(results)
    values = matrix.read_all([metric for metric in metrics if not metric.is_judged])
    values["preference"] = win_shares(results.judging, matrix.tasks)
    values |= output_values(results.judging, matrix)
    return {metric.name: values[metric.name] for metric in metrics if metric.name in values}


def arm_means(results: Results) -> dict[str, ArmMeans]:
    """By the name of the metric."""
    values = all_values(results, TrialMatrix(results))
    return {name: ArmMeans.of(each, results.units) for name, each in values.items()}


def pass_rate_bounds(results: Results) -> dict[str, Interval]:
    """The pass rate of each arm that misses trials, if they had all failed and if all had passed.

    Each task counts once, as in the pass rate. The stored `oracle_bounds` count each trial.
    """
    arms = [arm.arm for arm in results.arms if arm.oracle_bounds]
    if not arms:
        return {}
    values = TrialMatrix(results).read(metric_named("oracle")).by_unit(results.units)
    absent = Counter(arm for _, arm in absent_trials(results))
    bounds = {}
    for arm in arms:
        totals = values.totals(arm)
        is_planned = totals.planned > 0
        planned = totals.planned[is_planned]
        tasks = len(planned) + absent[arm]
        least = float((totals.total[is_planned] / planned).sum())
        unknown = float((totals.missing[is_planned] / planned).sum()) + absent[arm]
        bounds[arm] = (100 * least / tasks, 100 * (least + unknown) / tasks)
    return bounds
