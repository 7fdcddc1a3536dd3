"""A verdict in a word or three, for tables and charts."""

from typing import NamedTuple

from armslength.metrics.metric import Metric
from armslength.metrics.table import metric_named
from armslength.results.figures import DECIDED, Comparison


class VerdictLabel(NamedTuple):
    """A verdict's words, and the name of its colour."""

    text: str
    tone: str


def verdict_label(comparison: Comparison, metric: Metric | None = None) -> VerdictLabel:
    """Give `metric` where the outcome is not in the table of metrics, as a claim's is not."""
    metric = metric or metric_named(comparison.outcome)
    verdict = comparison.verdict
    if verdict is None or not comparison.tasks:
        return VerdictLabel("no verdict", "inconclusive")
    if verdict == "inconclusive":
        return VerdictLabel(verdict, verdict)
    if verdict in ("higher", "lower"):
        return VerdictLabel(verdict, "evidence")
    if metric.is_evidence and verdict in DECIDED:  # such a score never helps or hurts
        side = "higher" if verdict == "helps" else "lower"
        return VerdictLabel(f"{side} on evidence", "evidence")
    if metric.scale != "share":
        return VerdictLabel(f"{verdict} on {metric.label}", verdict)
    return VerdictLabel(verdict, verdict)
