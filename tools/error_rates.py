"""Judging a simulated study by the real rule, and how often that may be wrong."""

import math

import numpy as np
from armslength.analysis.comparison import compare
from armslength.analysis.estimates import ComparisonRules
from armslength.analysis.significance import Floats
from armslength.analysis.trial_matrix import MetricValues, TaskTotals
from armslength.metrics.metric import Metric
from armslength.metrics.table import METRICS
from armslength.results.figures import Comparison
from numpy.typing import ArrayLike


def judge(
    arm: Floats, control: Floats, rules: ComparisonRules, metric: Metric = METRICS["oracle"]
) -> Comparison:
    ones = np.ones(len(arm))
    cells = {"arm": TaskTotals(arm, ones, 0 * ones), "control": TaskTotals(control, ones, 0 * ones)}
    values = MetricValues(metric, [""] * len(arm), cells)
    return compare(values, [("arm", "control")], rules)[0]


def slack(share: float, studies: int) -> float:
    """Three standard errors of the simulation."""
    return 3 * math.sqrt(share * (1 - share) / studies)


def errs_too_often(error_rates: ArrayLike, coverages: ArrayLike, studies: int) -> bool:
    if np.max(error_rates) > 0.05 + slack(0.05, studies):
        return True
    return bool(np.min(coverages) < 0.93 - slack(0.93, studies))


def covers(comparison: Comparison, truth: float) -> bool:
    return bool(comparison.ci and comparison.ci[0] <= truth <= comparison.ci[1])
