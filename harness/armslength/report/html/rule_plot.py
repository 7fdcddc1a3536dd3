"""A rule as the page plots it: its two rates, its verdict, and the way to a trial that broke it."""

from dataclasses import dataclass

from armslength.report.sections.rule_words import (
    RuleWords,
    rule_marks,
    rule_named,
    rule_title,
    verdict_words,
)
from armslength.report.tables.rule_tables import out_of
from armslength.results.figures import Interval
from armslength.results.records import Results
from armslength.results.rule_records import RuleResult


@dataclass(frozen=True)
class PlottedRate:
    """How often one side kept a rule."""

    count: str  # such as 27/28
    rate: float | None
    ci: Interval | None


@dataclass(frozen=True)
class PlottedRule:
    """One rule in an arm and in its control."""

    title: str
    quote: str
    words: RuleWords
    marks: list[str]
    part: str | None  # of the layer, in an ablation
    rates: tuple[PlottedRate, PlottedRate]
    link: dict[str, object]  # the attributes that page_grid.js follows; none if no trial broke it


def plotted_rule(found: RuleResult, number: int, results: Results) -> PlottedRule:
    rule = rule_named(results, found.name)
    ours = PlottedRate(out_of(found.kept, found.applied), found.rate, found.rate_ci)
    theirs = PlottedRate(
        out_of(found.control_kept, found.control_applied), found.control_rate, found.control_rate_ci
    )
    return PlottedRule(
        title=rule_title(rule),
        quote=rule.text,
        words=verdict_words(found, results),
        marks=rule_marks(found, results),
        part=found.arm if found.arm in results.parts else None,
        rates=(ours, theirs),
        link=_link(found, number, results),
    )


def _arms_compared(found: RuleResult, results: Results) -> tuple[list[str], list[str]]:
    """The arms on each side. In an ablation, a side is all those with a part, or without it."""
    part = results.parts.get(found.arm)
    if part:
        return part.arms_with, part.arms_without
    return [found.arm], [found.control]


def _link(found: RuleResult, number: int, results: Results) -> dict[str, object]:
    if (found.kept, found.control_kept) == (found.applied, found.control_applied):
        return {}
    link: dict[str, object] = {"data-rule": number}
    for name, arms in zip(
        ("data-arms", "data-controls"), _arms_compared(found, results), strict=True
    ):
        columns = [str(column) for column, each in enumerate(results.arms) if each.arm in arms]
        link[name] = " ".join(columns)
    return link
