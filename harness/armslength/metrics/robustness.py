"""The evidence-weighted robustness score."""

from armslength.results.trial_records import Evidence
from armslength.study.config import Weights


def robustness(evidence: Evidence, weights: Weights) -> float | None:
    """The share, out of 100, of the points that this trial could have earned."""
    possible = [(getattr(weights, name), met) for name, met in evidence if met is not None]
    total = sum(weight for weight, _ in possible)
    return round(100 * sum(weight for weight, met in possible if met) / total, 6) if total else None


def neutral_robustness(evidence: Evidence, weights: Weights) -> float | None:
    """Without the route points, which only an arm that asks for receipts can earn."""
    return robustness(evidence, weights.model_copy(update={"route": 0}))
