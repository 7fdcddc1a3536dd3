"""Every metric. An entry added to `METRICS` is compared, stored and shown in every report."""

import math
from collections.abc import Iterable

from armslength.errors import InputError
from armslength.metrics import habit_counts
from armslength.metrics.cost import compared_cost, total_tokens
from armslength.metrics.evidence import TrialEvidence
from armslength.metrics.metric import Metric, Scale
from armslength.results.records import Results
from armslength.results.trial_records import Trial
from armslength.study.config import CHECK, Analysis

# A table's column is named by its scale and its heading, so that its name alone describes it.
COLUMN_PREFIXES: dict[Scale, str] = {"share": "share:", "count": "count:"}


def _as_share(points: float | None) -> float | None:
    return None if points is None else points / 100


METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        Metric(
            name="oracle",
            label="pass rate",
            scale="share",
            better="higher",
            read=lambda trial: trial.oracle_pass,
            has_own_fields=True,
        ),
        Metric(
            name="score",
            label="partial credit",
            scale="share",
            better="higher",
            read=lambda trial: trial.score,
            rewards_failed_work=True,
            has_own_fields=True,
        ),
        Metric(
            name="robustness",
            label="robustness",
            scale="share",
            better="higher",
            read=lambda trial: _as_share(trial.robustness),
            is_evidence=True,
            rewards_failed_work=True,
            has_own_fields=True,
        ),
        Metric(
            name="neutral_robustness",
            label="arm-neutral robustness",
            scale="share",
            better="higher",
            read=lambda trial: _as_share(trial.neutral_robustness),
            needs_receipts=True,
            is_evidence=True,
            rewards_failed_work=True,
            has_own_fields=True,
        ),
        Metric(name="preference", label="net wins", scale="share", better="higher"),
        Metric(
            name="clean",
            label="kits with no problem",
            scale="share",
            better="higher",
            is_secondary=True,
        ),
        Metric(
            name="expectations",
            label="expectations met (model-labelled)",
            scale="share",
            better="higher",
            is_secondary=True,
        ),
        Metric(
            name="cost",
            label="cost",
            scale="ratio",
            better="lower",
            read=compared_cost,
            has_own_fields=True,
        ),
        Metric(
            name="tokens",
            label="tokens",
            scale="ratio",
            better="lower",
            read=total_tokens,
            has_own_fields=True,
        ),
        Metric(
            name="seconds",
            label="time",
            scale="ratio",
            better="lower",
            read=lambda trial: trial.seconds,
            has_own_fields=True,
        ),
        Metric(
            name="turns",
            label="turns",
            scale="count",
            better="neither",
            measure=habit_counts.turns,
            is_habit=True,
        ),
        Metric(
            name="files_read",
            label="files read",
            scale="count",
            better="neither",
            measure=habit_counts.files_read,
            is_habit=True,
        ),
        Metric(
            name="lines_changed",
            label="lines changed",
            scale="count",
            better="neither",
            measure=habit_counts.lines_changed,
            is_habit=True,
        ),
        Metric(
            name="tests_added",
            label="tests added",
            scale="count",
            better="neither",
            measure=habit_counts.tests_added,
            is_habit=True,
        ),
        Metric(
            name="tested_after_edit",
            label="tested after the last edit",
            scale="share",
            better="neither",
            measure=habit_counts.tested_after_edit,
            is_habit=True,
        ),
    )
}


def check_metric(check: str) -> Metric:
    """Whether one of the study's own checks passed."""

    def passed(trial: Trial) -> bool | None:
        return trial.checks.get(check) if trial.checks else None

    return Metric(
        name=CHECK + check,
        label=f"check '{check}'",
        scale="share",
        better="higher",
        read=passed,
        has_own_fields=True,
    )


def column_metric_name(heading: str, values: Iterable[float]) -> str:
    """Never a ratio: that would take each 0 for a value that was not measured."""
    scale: Scale = "share" if all(0 <= value <= 1 for value in values) else "count"
    return COLUMN_PREFIXES[scale] + heading


def _column_metric(scale: Scale, heading: str) -> Metric:
    name = COLUMN_PREFIXES[scale] + heading
    return Metric(
        name=name,
        label=f"column '{heading}'",
        scale=scale,
        better="neither",
        read=lambda trial: trial.metrics.get(name),
        is_column=True,
    )


def metrics_of(results: Results) -> list[Metric]:
    """With its checks and its table's columns, and without the habits."""
    outcomes = [metric for metric in METRICS.values() if not metric.is_habit]
    return [
        *outcomes,
        *map(check_metric, results.checks),
        *map(metric_named, results.column_metrics),
    ]


def habit_metrics() -> list[Metric]:
    return [metric for metric in METRICS.values() if metric.is_habit]


def metric_named(name: str) -> Metric:
    """The metric that a comparison's `outcome`, or `analysis.primary`, names."""
    if name.startswith(CHECK):
        return check_metric(name.removeprefix(CHECK))
    for scale, prefix in COLUMN_PREFIXES.items():
        if name.startswith(prefix):
            return _column_metric(scale, name.removeprefix(prefix))
    return METRICS[name]


def check_primary(analysis: Analysis, source: str = "study.toml") -> None:
    """Refuse a primary outcome that is not a metric, or cannot answer a study's question."""
    allowed = [metric.name for metric in METRICS.values() if metric.can_be_primary]
    if analysis.primary in allowed or analysis.primary.startswith(CHECK):
        return
    raise InputError(
        f"{source}: 'analysis.primary' is '{analysis.primary}', which cannot be a primary "
        f"outcome. Choose from {', '.join(allowed)} and {CHECK}NAME."
    )


def measure_all(evidence: TrialEvidence) -> dict[str, float]:
    """The values to store in `Trial.metrics`."""
    values = {}
    for metric in METRICS.values():
        if metric.measure is None:
            continue
        value = metric.measure(evidence)
        if value is not None and math.isfinite(value):
            values[metric.name] = float(value)
    return values
