"""Which metrics people are shown, and how one value of each is written."""

from armslength.metrics.metric import Metric
from armslength.metrics.table import METRICS
from armslength.report.numbers import UNKNOWN, figure
from armslength.results.records import Results


def has_receipts(results: Results) -> bool:
    """Whether any arm asked its agent for receipts."""
    return any(trial.receipts not in (None, "none_required") for trial in results.trials)


def hidden_metrics(results: Results) -> set[str]:
    """Those that say nothing new in this run. The JSON and the CSV files still have them."""
    if has_receipts(results):
        return set()
    names = {metric.name for metric in METRICS.values() if metric.needs_receipts}
    return names - {results.analysis.primary}


def rate_label(results: Results) -> str:
    """What `micro`, `macro` and `suites` measure: other people's results may have no passes."""
    has_passes = any(arm.oracle_graded for arm in results.arms)
    return METRICS["oracle" if has_passes or results.setup else "score"].label


def mean_text(metric: Metric, mean: float | None) -> str:
    """A share is given in percent."""
    if mean is None:
        return UNKNOWN
    if metric.rewards_failed_work:  # a score out of 100, which must not pass for a pass rate
        return figure(mean)
    if metric.scale == "share":
        return figure(mean, "%")
    if 0 < abs(mean) < 1:
        return f"{mean:.2g}"
    return f"{mean:,.0f}" if abs(mean) >= 1000 else figure(mean)
