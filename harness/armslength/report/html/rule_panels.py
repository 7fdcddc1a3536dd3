"""The page's part on rules: for each arm, a plot of its rules and its own text with them marked."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from armslength.report.arm_names import ArmNames
from armslength.report.html.marked_layer import MarkedLayer, Quote
from armslength.report.html.rule_plot import PlottedRule, plotted_rule
from armslength.report.html.stored_layers import LayerText, StoredLayers
from armslength.report.sections.rule_words import rule_named, rule_title
from armslength.report.tables.rule_tables import may_show_conduct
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
        self._results = results
        self._layers = StoredLayers(stored)
        self.titles = [_title_in_a_trial(name, results) for name in numbered]
        self.plotted: dict[tuple[str, str], PlottedRule] = {}  # by name and arm
        # By arm. In an ablation each rule is tested in its own part, and all share a panel.
        groups: dict[str | None, list[RuleResult]] = {}
        for found in results.rules if may_show_conduct(results) else ():
            number = numbered.index(found.name)
            self.plotted[found.name, found.arm] = plotted_rule(found, number, results)
            groups.setdefault(None if results.parts else found.arm, []).append(found)
        self.panels = [self._panel(group, MAX_LAYERS // len(groups)) for group in groups.values()]

    @property
    def shows_layers(self) -> bool:
        return any(panel.layer and panel.layer.files for panel in self.panels)

    def _panel(self, group: Sequence[RuleResult], room: int) -> RulePanel:
        results = self._results
        names = ArmNames(results)
        if results.parts:
            title = "Which rules the agent kept, with each one's part and without it"
            texts = self._texts_of_mixes()
        else:
            title = f"Which rules the agent kept {names.using(group[0].arm)}"
            texts = self._layers.texts(group[0].arm)
        rules = [self.plotted[found.name, found.arm] for found in group]
        layer = MarkedLayer(texts, _quotes(rules, results), room) if texts else None
        return RulePanel(title, names.columns(group[0]), rules, layer)

    def _texts_of_mixes(self) -> list[LayerText]:
        """The fullest mix first, since none may have every part."""
        parts_in: Counter[str] = Counter()
        for part in self._results.parts.values():
            parts_in.update(part.arms_with)
        texts = []
        for arm, _ in parts_in.most_common():
            for name, text in self._layers.texts(arm):
                texts.append(LayerText(f"{name}, as in the mix {arm}", text))
        return texts


def _title_in_a_trial(name: str, results: Results) -> str:
    rule = rule_named(results, name)
    return f"{rule_title(rule)} (model-labelled)" if rule.ask else rule_title(rule)


def _quotes(rules: Sequence[PlottedRule], results: Results) -> list[Quote]:
    quotes = [Quote(rule.quote, rule=rule) for rule in rules]
    if results.rules_file:
        for each in results.rules_file.unchecked:
            quotes.append(Quote(each.text, why_unchecked=each.reason))
        quotes += map(Quote, results.rules_file.not_rules)
    return quotes
