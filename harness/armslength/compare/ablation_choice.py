"""Which parts of a layer stay when it is trimmed, and why."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from armslength.compare.ablation_design import AblationDesign
from armslength.errors import first_few
from armslength.layers.in_repository import skill_name
from armslength.metrics.table import metric_named
from armslength.report.sections.rule_words import may_be_untested, rule_named
from armslength.results.figures import Comparison
from armslength.results.records import Results
from armslength.results.rule_records import RuleResult
from armslength.study.rules_file import RulesFile
from armslength.text_search import find_quote

FORBIDS = re.compile(
    r"\b(never|do not|don['’]t|must not|mustn['’]t|forbidden|prohibited|not allowed)\b",
    re.IGNORECASE,
)


@dataclass
class PartChoice:
    """The parts that stay and those that go. The notes say where rules decided that."""

    kept: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def choose_parts(design: AblationDesign, results: Results) -> PartChoice:
    choice = PartChoice()
    for part in design.pieces:
        effects = [effect for effect in results.part_effects if effect.arm == part]
        does_harm = any(effect.verdict == "hurts" for effect in effects)
        working = _rules_that_work(part, results)
        untested = next(_untested_demands(part, design, results), None)
        if working:
            choice.kept.append(part)
            note = f"'{part}' stays: with it, the agent more often keeps {_listed(working)}."
            if does_harm:
                note += " It also does measured harm, so decide whether that is worth it."
            choice.notes.append(note)
        elif any(_may_help(effect, results) for effect in effects):
            choice.kept.append(part)
        elif untested and not does_harm:
            choice.kept.append(part)
            choice.notes.append(f"'{part}' stays: {untested}.")
        else:
            choice.dropped.append(part)
            if untested:
                choice.notes.append(
                    f"'{part}' goes because it does measured harm. But {untested}, so put that "
                    "back if you need it."
                )
    return choice


def _may_help(effect: Comparison, results: Results) -> bool:
    """It helps, or may well: its estimate is beyond the margin."""
    if effect.verdict != "inconclusive":
        return effect.verdict == "helps"
    gain = effect.delta or 0
    if metric_named(effect.outcome).better == "lower":
        gain = -gain
    return gain > results.analysis.margin


def _rules_that_work(part: str, results: Results) -> list[str]:
    """Another part's rule counts too: this one may say how to keep it."""
    effects = [each for each in (*results.rules, *results.part_rules) if each.arm == part]
    return [each.name for each in effects if each.verdict == "works"]


def _untested_demands(part: str, design: AblationDesign, results: Results) -> Iterator[str]:
    """Why this run cannot show the part to be idle."""
    own = [each for each in results.rules if each.arm == part]
    unsettled = [each.name for each in own if not _is_settled(each, results)]
    if unsettled:
        yield f"these tasks did not show whether it is needed for {_listed(unsettled)}"
    rules = results.rules_file or RulesFile()
    if any(design.has_quote(part, each.text) for each in rules.unchecked):
        yield "it asks for something that no rule checks"
    for path, text in design.texts(part).items():
        # A skill's warnings are about how to do its own job, and go with it.
        if not skill_name(path) and FORBIDS.search(_without_rules(text, rules)):
            yield "it seems to forbid something, and no rule tested that"


def _is_settled(found: RuleResult, results: Results) -> bool:
    if found.verdict == "kept_anyway":
        return not may_be_untested(rule_named(results, found.name))
    return found.verdict in ("ignored", "backfires")


def _without_rules(text: str, rules: RulesFile) -> str:
    for rule in rules.rule:
        span = find_quote(rule.text, text)
        if span:
            text = text[: span.start] + text[span.end :]
    return " ".join(text.replace("*", "").replace("_", " ").split())


def _listed(rules: list[str]) -> str:
    names = first_few([f"'{name}'" for name in rules], 3)
    return f"the rule {names}" if len(rules) == 1 else f"the rules {names}"
