"""The page's part on rules: for each arm, a plot of its rules and its own text with them marked."""

from collections.abc import Sequence
from dataclasses import dataclass

from armslength.report.arm_names import ArmNames
from armslength.report.html.marked_layer import MarkedLayer, Quote
from armslength.report.html.rule_plot import PlottedRule, arms_compared, plotted_rule
from armslength.report.html.stored_layers import StoredLayers
from armslength.report.sections.rule_words import rule_named, rule_title
from armslength.results.records import Results
from armslength.results.rule_records import RuleResult
from armslength.run.stored.reading import StoredResults

MAX_LAYERS = 1_000_000  # bytes of the page, for all layers' text


@dataclass(frozen=True)
class RulePanel:
    """One arm against its control."""

    title: str
    sides: tuple[str, str]
    rules: list[PlottedRule]
    layer: MarkedLayer | None  # None if its text is not stored here


class RulePanels:
    """Rules are numbered as the grid numbers them."""

    def __init__(self, stored: StoredResults, numbered: Sequence[str]) -> None:
        results = stored.results
        names = ArmNames(results)
        self.titles = [rule_title(rule_named(results, name)) for name in numbered]
        self.rules: list[PlottedRule] = []  # one for each row of the table of rules
        self.panels: list[RulePanel] = []
        if results.is_blind:  # the rules that an output keeps would show whose it is
            return
        by_arm: dict[str, list[PlottedRule]] = {}
        first_of_arm: dict[str, RuleResult] = {}
        for found in results.rules:
            self.rules.append(plotted_rule(found, numbered.index(found.name), results))
            by_arm.setdefault(found.arm, []).append(self.rules[-1])
            first_of_arm.setdefault(found.arm, found)

        layers = StoredLayers(stored)
        for arm, found in first_of_arm.items():
            rules = by_arm[arm]
            texts = layers.texts(arms_compared(found, results)[0][0])
            layer = None
            if texts is not None:
                layer = MarkedLayer(texts, _quotes(rules, results), MAX_LAYERS // len(by_arm))
            title = f"Which rules the agent kept {names.using(arm)}"
            self.panels.append(RulePanel(title, names.columns(found), rules, layer))


def _quotes(rules: Sequence[PlottedRule], results: Results) -> list[Quote]:
    quotes = [Quote(rule.quote, rule=rule) for rule in rules]
    if results.rules_file:
        for each in results.rules_file.unchecked:
            quotes.append(Quote(each.text, why_unchecked=each.reason))
        quotes += map(Quote, results.rules_file.not_rules)
    return quotes
