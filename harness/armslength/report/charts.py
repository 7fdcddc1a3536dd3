"""Charts as standalone SVG documents. Colours are attributes; a page may override them by class."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from armslength.metrics.table import metric_named
from armslength.report.labels import short_labels
from armslength.report.numbers import dollars, effect, figure, interval
from armslength.report.sections.verdicts import against_placebo, headlines
from armslength.report.sharing import templates
from armslength.results.figures import DECIDED, Comparison
from armslength.results.records import Results

LABEL_LENGTH = 22
WIDTH = 480  # narrow enough to be read on a phone
WIDEST_RATIO = 16  # an interval that reaches further ends in an arrow


@dataclass(frozen=True)
class Axis:
    """From values to pixels."""

    ticks: dict[float, str]
    start: float
    end: float

    def at(self, value: float) -> float:
        low, high = min(self.ticks), max(self.ticks)
        share = (min(max(value, low), high) - low) / (high - low)
        return round(self.start + share * (self.end - self.start), 1)


def verdict_label(found: Comparison) -> tuple[str, str]:
    """The verdict in a word or three, and its tone. Evidence scores never help or hurt."""
    if found.verdict is None:
        return "no verdict", "inconclusive"
    if metric_named(found.outcome).is_evidence and found.verdict in DECIDED:
        return f"{'higher' if found.verdict == 'helps' else 'lower'} on evidence", "evidence"
    if found.ratio is not None and found.verdict != "inconclusive":
        return f"{found.verdict} on {metric_named(found.outcome).label}", found.verdict
    return found.verdict, found.verdict


def rate_label(results: Results) -> str:
    """What `micro`, `macro` and `suites` measure: other people's results may have no passes."""
    has_passes = any(arm.oracle_graded for arm in results.arms)
    return metric_named("oracle" if has_passes or results.setup else "score").label


def _labels(results: Results, length: int) -> dict[str, str]:
    """The same in every chart."""
    return short_labels([*(arm.arm for arm in results.arms), *results.parts], max(length, 12))


def round_ticks(low: float, high: float) -> list[float]:
    """About six round numbers that span the range."""
    rough = (high - low) / 5
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= rough)
    return [n * step for n in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _doublings(percent: float) -> float:
    return math.log2(max(1 + percent / 100, 1e-9))


def _effect_axis(values: Sequence[float], is_ratio: bool) -> Axis:
    if is_ratio:
        reach = math.log2(WIDEST_RATIO)
        low, high = max(min(values), -reach), min(max(values), reach)
        ticks = {float(n): f"{2.0**n:.3g}x" for n in range(math.floor(low), math.ceil(high) + 1)}
    else:
        ticks = {n: f"{n:+g}" if n else "0" for n in round_ticks(min(values), max(values))}
    return Axis(ticks, 24, WIDTH - 24)


def _panel(comparisons: Sequence[Comparison], results: Results) -> dict[str, object]:
    first, margin = comparisons[0], results.analysis.margin
    outcome = metric_named(first.outcome)
    scaled = _doublings if outcome.scale == "ratio" else float
    ends = [-margin, margin, *(end for found in comparisons for end in found.ci or ())]
    axis = _effect_axis([scaled(end) for end in ends], outcome.scale == "ratio")
    control = _labels(results, 34 - len(outcome.label)).get(first.control, first.control)
    labels = _labels(results, LABEL_LENGTH)
    rows = []
    for found in comparisons:
        word, tone = verdict_label(found)
        row: dict[str, object] = {"arm": labels[found.arm], "word": word, "tone": tone}
        row |= {"figures": "no task in common", "at": None}
        if found.ci and found.delta is not None:
            low, high = map(scaled, found.ci)
            row |= {
                "figures": f"{effect(found)} ({interval(found)})",
                "at": axis.at(scaled(found.delta)),
                "ends": (axis.at(low), axis.at(high)),
                "beyond": (low < min(axis.ticks), high > max(axis.ticks)),
            }
        rows.append(row)
    return {
        "heading": f"{outcome.label.capitalize()} against {control}",
        "unit": "ratio" if outcome.scale == "ratio" else "points",
        "rank": "primary" if first.primary else "secondary",
        "axis": axis,
        "margin": (axis.at(scaled(-margin)), axis.at(scaled(margin))),
        "rows": rows,
    }


def effects_chart(results: Results) -> str | None:
    """The headline comparisons, and then cost, each with its interval."""
    costs = (c for c in results.other_comparisons if c.outcome == "cost" and not c.primary)
    against_control = [each for each in costs if each.control == results.control]
    groups: dict[tuple[str, str], list[Comparison]] = {}
    for found in (*headlines(results), *against_placebo(results), *against_control):
        groups.setdefault((found.outcome, found.control), []).append(found)
    panels = [_panel(group, results) for group in groups.values() if any(c.ci for c in group)]
    if not panels:
        return None
    return templates.get_template("effects.svg").render(
        width=WIDTH, panels=panels, margin=results.analysis.margin, rehearsal=results.rehearsal
    )


def cost_chart(results: Results) -> str | None:
    """Each arm's pass rate, as the mean over tasks with its interval, against a trial's cost."""
    costs = [arm.trial_cost_usd for arm in results.arms if arm.micro and arm.trial_cost_usd]
    if not costs:
        return None
    steps = round_ticks(0, 1.05 * max(costs))
    digits = max(2, -math.floor(math.log10(steps[1])))
    labels = _labels(results, LABEL_LENGTH)
    floors = results.partly_metered
    arms = [
        {
            "name": labels[arm.arm],
            "rate": arm.micro,
            "cost": arm.trial_cost_usd,
            "figures": (
                f"{figure(arm.micro.rate, '%')} ({' to '.join(map(figure, arm.micro.ci))}), "
                + (
                    "cost "
                    if arm.trial_cost_usd is None
                    else ("at least " if arm.arm in floors else "")
                )
                + dollars(arm.trial_cost_usd)
                if arm.micro
                else "no rate to plot"
            ),
        }
        for arm in results.arms
    ]
    return templates.get_template("cost.svg").render(
        width=WIDTH,
        arms=arms,
        across=Axis({cost: f"${cost:,.{digits}f}" for cost in steps}, 48, WIDTH - 28),
        up=Axis({rate: f"{rate}%" for rate in range(0, 101, 25)}, 236, 40),
        label=rate_label(results),
        notional=results.notional,
        rehearsal=results.rehearsal,
    )
