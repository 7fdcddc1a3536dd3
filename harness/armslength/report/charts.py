"""Charts as standalone SVG documents. Colours are attributes; a page may override them by class."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from armslength.metrics.metric import Metric
from armslength.metrics.table import metric_named
from armslength.report.arm_names import ArmNames
from armslength.report.labels import short_labels
from armslength.report.numbers import capitalized, dollars, effect, figure, interval
from armslength.report.sections.verdicts import against_placebo, headlines
from armslength.report.sharing import templates
from armslength.report.tables.shown_metrics import rate_label
from armslength.report.verdict_labels import verdict_label
from armslength.results.figures import ArmSummary, Comparison
from armslength.results.records import Results

LABEL_LENGTH = 22
SHORTEST_LABEL = 12
HEADING_LENGTH = 34  # shared by a metric's label and the control's name
WIDTH = 480  # narrow enough to be read on a phone
WIDEST_RATIO = 16  # an interval that reaches further ends in an arrow


@dataclass(frozen=True)
class Axis:
    """From values to pixels."""

    ticks: dict[float, str]
    start: float
    end: float

    def at(self, value: float) -> float:
        low = min(self.ticks)
        high = max(self.ticks)
        share = (min(max(value, low), high) - low) / (high - low)
        return round(self.start + share * (self.end - self.start), 1)


def round_ticks(low: float, high: float) -> list[float]:
    """About six round numbers that span the range."""
    rough = (high - low) / 5
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= rough)
    return [n * step for n in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _labels(results: Results, length: int) -> dict[str, str]:
    """The same in every chart."""
    names = ArmNames(results)
    labels = {arm.arm: names.label(arm.arm) for arm in results.arms}
    for arm, label in labels.items():
        if len(label) > length:  # the name says most
            labels[arm] = re.sub(r"\bthe (\S+) (?:plugin|skill)$", r"\1", label)
    labels |= {part: part for part in results.parts}
    short = short_labels(labels.values(), max(length, SHORTEST_LABEL))
    return {name: short[label] for name, label in labels.items()}


def effects_chart(results: Results) -> str | None:
    """The headline comparisons, and then cost, each with its interval."""
    comparisons = [*headlines(results), *against_placebo(results)]
    for each in results.other_comparisons:
        if each.outcome == "cost" and each.control == results.control and not each.primary:
            comparisons.append(each)
    groups: dict[tuple[str, str], list[Comparison]] = {}
    for each in comparisons:
        groups.setdefault((each.outcome, each.control), []).append(each)
    panels = []
    for group in groups.values():
        if any(each.ci for each in group):
            panels.append(_panel(group, results))
    if not panels:
        return None
    return templates.get_template("effects.svg").render(
        width=WIDTH, panels=panels, margin=results.analysis.margin, rehearsal=results.rehearsal
    )


def _position(metric: Metric, delta: float) -> float:
    """A ratio is placed by its number of doublings."""
    if metric.scale == "ratio":
        return math.log2(max(1 + delta / 100, 1e-9))
    return delta


def _effect_axis(metric: Metric, deltas: Sequence[float]) -> Axis:
    low = _position(metric, min(deltas))
    high = _position(metric, max(deltas))
    if metric.scale == "ratio":
        reach = math.log2(WIDEST_RATIO)
        doublings = range(math.floor(max(low, -reach)), math.ceil(min(high, reach)) + 1)
        ticks = {float(n): f"{2.0**n:.3g}x" for n in doublings}
    else:
        ticks = {n: f"{n:+g}" if n else "0" for n in round_ticks(low, high)}
    return Axis(ticks, start=24, end=WIDTH - 24)


def _panel(comparisons: Sequence[Comparison], results: Results) -> dict[str, object]:
    """The comparisons of one outcome against one control."""
    first = comparisons[0]
    metric = metric_named(first.outcome)
    margins = [-results.analysis.margin, results.analysis.margin]
    deltas = list(margins)
    for each in comparisons:
        deltas += each.ci or ()
    axis = _effect_axis(metric, deltas)
    control = _labels(results, HEADING_LENGTH - len(metric.label)).get(first.control, first.control)
    if ArmNames(results).is_absence(first.control):
        control = "going without"
    labels = _labels(results, LABEL_LENGTH)
    return {
        "heading": f"{capitalized(metric.label)} against {control}",
        "unit": "ratio" if metric.scale == "ratio" else metric.unit,
        "rank": "primary" if first.primary else "secondary",
        "axis": axis,
        "margin": [axis.at(_position(metric, margin)) for margin in margins],
        "rows": [_effect_row(each, labels[each.arm], metric, axis) for each in comparisons],
    }


def _effect_row(comparison: Comparison, arm: str, metric: Metric, axis: Axis) -> dict[str, object]:
    word, tone = verdict_label(comparison)
    row: dict[str, object] = {"arm": arm, "word": word, "tone": tone}
    if comparison.ci is None or comparison.delta is None:
        return row | {"figures": "no task in common", "at": None}
    low = _position(metric, comparison.ci[0])
    high = _position(metric, comparison.ci[1])
    return row | {
        "figures": f"{effect(comparison)} ({interval(comparison)})",
        "at": axis.at(_position(metric, comparison.delta)),
        "ends": (axis.at(low), axis.at(high)),
        "beyond": (low < min(axis.ticks), high > max(axis.ticks)),
    }


def cost_chart(results: Results) -> str | None:
    """Each arm's pass rate, as the mean over tasks with its interval, against a trial's cost."""
    costs = [arm.trial_cost_usd for arm in results.arms if arm.micro and arm.trial_cost_usd]
    if not costs:
        return None
    steps = round_ticks(0, 1.05 * max(costs))
    digits = max(2, -math.floor(math.log10(steps[1])))
    labels = _labels(results, LABEL_LENGTH)
    partly_metered = results.partly_metered
    arms = [
        {
            "name": labels[arm.arm],
            "rate": arm.micro,
            "cost": arm.trial_cost_usd,
            "figures": _rate_and_cost(arm, is_partly_metered=arm.arm in partly_metered),
        }
        for arm in results.arms
    ]
    return templates.get_template("cost.svg").render(
        width=WIDTH,
        arms=arms,
        across=Axis({cost: f"${cost:,.{digits}f}" for cost in steps}, start=48, end=WIDTH - 28),
        up=Axis({rate: f"{rate}%" for rate in range(0, 101, 25)}, start=236, end=40),
        label=rate_label(results),
        notional=results.notional,
        rehearsal=results.rehearsal,
    )


def _rate_and_cost(arm: ArmSummary, is_partly_metered: bool) -> str:
    if not arm.micro:
        return "no rate to plot"
    rate = f"{figure(arm.micro.rate, '%')} ({' to '.join(map(figure, arm.micro.ci))})"
    if arm.trial_cost_usd is None:
        return f"{rate}, cost unknown"
    if is_partly_metered:
        return f"{rate}, at least {dollars(arm.trial_cost_usd)}"
    return f"{rate}, {dollars(arm.trial_cost_usd)}"
