"""A claimed order of arms, tested under every way of scoring that a sceptic might prefer."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from armslength.analysis.comparison import Rules, compare
from armslength.analysis.outcomes import Measured, TrialMatrix
from armslength.results.figures import ClaimTest
from armslength.study.config import Weights

PARTS = tuple(Weights.model_fields)


def _weights(*points: float) -> Weights:
    return Weights(**dict(zip(PARTS, points, strict=True)))


RAW = _weights(100, 0, 0, 0, 0)


def weightings(own: Weights) -> dict[str, Weights]:
    """Those about correctness come first. `default` is the study's own."""
    answers = (own.oracle, own.public) if own.oracle else (Weights().oracle, Weights().public)
    return {
        "correctness": _weights(*answers, 0, 0, 0),
        "default": own,
        "equal": _weights(20, 20, 20, 20, 20),
        "oracle-heavy": _weights(70, 10, 10, 5, 5),
        "integrity-heavy": _weights(30, 10, 40, 10, 10),
        "evidence-heavy": _weights(25, 5, 20, 30, 20),
        "arm-neutral": own.model_copy(update={"route": 0.0}),
    }


def try_claim(
    table: TrialMatrix, raw: Measured, order: Sequence[str], own: Weights, rules: Rules
) -> list[ClaimTest]:
    """`order` has the worst arm first."""
    tests = [_try("raw", RAW, raw, order, rules)]
    if not (table.graded and all(trial.evidence for trial in table.graded)):
        return tests
    met = np.array([list(vars(t.evidence).values()) for t in table.graded], dtype=float)
    earned, applies = np.nan_to_num(met), ~np.isnan(met)
    for name, weights in weightings(own).items():
        points = np.array([getattr(weights, part) for part in PARTS], dtype=float)
        possible = applies @ points
        scores = earned @ points / np.where(possible > 0, possible, np.nan)
        tests.append(_try(name, weights, table.measure(scores), order, rules))
    return tests


def _try(
    name: str, weights: Weights, measured: Measured, order: Sequence[str], rules: Rules
) -> ClaimTest:
    measured = measured.by_unit(rules.units)
    pairs = compare(measured, [(high, low) for low, high in combinations(order, 2)], name, rules)
    means = {arm: measured.arms[arm].means[measured.arms[arm].count > 0] for arm in order}
    return ClaimTest(
        measure=name,
        weights=weights,
        about_correctness=name in ("raw", "correctness"),
        means={a: round(100 * float(m.mean()), 9) if len(m) else None for a, m in means.items()},
        pairs=pairs,
        holds=None if rules.rehearsal else all(pair.verdict == "helps" for pair in pairs),
    )
