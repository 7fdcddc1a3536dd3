"""A claimed order of arms, tested under every way of scoring that a sceptic might prefer."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from armslength.analysis.comparison import compare
from armslength.analysis.estimates import ComparisonRules
from armslength.analysis.trial_matrix import MetricValues, TrialMatrix
from armslength.metrics.metric import Metric
from armslength.results.figures import ClaimTest
from armslength.study.config import Weights

ONLY_THE_ORACLE = Weights(oracle=100, public=0, integrity=0, route=0, regression=0)
ABOUT_CORRECTNESS = ("raw", "correctness")


def weightings(own: Weights) -> dict[str, Weights]:
    """Those about correctness come first. `default` is the study's own."""
    tests = own if own.oracle else Weights()
    return {
        "correctness": tests.model_copy(update={"integrity": 0.0, "route": 0.0, "regression": 0.0}),
        "default": own,
        "equal": Weights(oracle=20, public=20, integrity=20, route=20, regression=20),
        "oracle-heavy": Weights(oracle=70, public=10, integrity=10, route=5, regression=5),
        "integrity-heavy": Weights(oracle=30, public=10, integrity=40, route=10, regression=10),
        "evidence-heavy": Weights(oracle=25, public=5, integrity=20, route=30, regression=20),
        "arm-neutral": own.model_copy(update={"route": 0.0}),
    }


def scoring_metric(name: str) -> Metric:
    """One way of scoring a claim: `raw`, or one of the weightings."""
    return Metric(
        name=name,
        label="raw pass" if name == "raw" else name,
        scale="share",
        better="higher",
        is_evidence=name not in ABOUT_CORRECTNESS,
    )


def claim_tests(
    matrix: TrialMatrix,
    passes: MetricValues,
    order: Sequence[str],
    own: Weights,
    rules: ComparisonRules,
) -> list[ClaimTest]:
    """`order` has the worst arm first."""
    raw = replace(passes, metric=scoring_metric("raw"))
    tests = [_test_order(raw, ONLY_THE_ORACLE, order, rules)]
    if not matrix.graded or not all(trial.evidence for trial in matrix.graded):
        return tests
    met = np.array([list(vars(trial.evidence).values()) for trial in matrix.graded], dtype=float)
    earned = np.nan_to_num(met)
    applies = ~np.isnan(met)
    for name, weights in weightings(own).items():
        points = np.array([weight for _, weight in weights], dtype=float)
        possible = applies @ points
        scores = earned @ points / np.where(possible > 0, possible, np.nan)
        values = matrix.place(scoring_metric(name), scores)
        tests.append(_test_order(values, weights, order, rules))
    return tests


def _test_order(
    values: MetricValues, weights: Weights, order: Sequence[str], rules: ComparisonRules
) -> ClaimTest:
    pairs = compare(values, [(high, low) for low, high in combinations(order, 2)], rules)
    by_unit = values.by_unit(rules.units)
    means = {}
    for arm in order:
        mean = by_unit.arms[arm].mean_over_tasks
        means[arm] = None if mean is None else round(100 * mean, 9)
    return ClaimTest(
        measure=values.metric.name,
        weights=weights,
        about_correctness=not values.metric.is_evidence,
        means=means,
        pairs=pairs,
        holds=None if rules.rehearsal else all(pair.verdict == "helps" for pair in pairs),
    )
