"""Which rules a regrade applies to a stored run, and which of those came after the run."""

from dataclasses import dataclass

from armslength import trees
from armslength.run.stored.store import RunStore
from armslength.study.model import Study
from armslength.study.rules_file import RULES_FILE, Rule, parse_rules, rule_inputs_in
from armslength.trees import Tree


@dataclass(frozen=True)
class RulesOnOffer:
    """Each as a study's inputs."""

    usual: Tree  # where the user keeps them. Empty if there are none
    given: Tree | None = None  # by --rules

    def choose(self, store: RunStore) -> Tree:
        """Rules that were given once stay, until the usual ones are edited."""
        usual_digest = trees.digest(self.usual)
        if self.given:
            store.manifest.overruled = usual_digest
            return rule_inputs_in(self.given)
        if not self.usual or store.manifest.overruled == usual_digest:
            return store.rule_inputs
        store.manifest.overruled = None
        return rule_inputs_in(self.usual)


def unchanged_rules(study: Study, earlier_inputs: Tree) -> set[str]:
    """The names of the study's rules that the earlier inputs had too, with the same scripts."""
    earlier: list[Rule] = []
    if RULES_FILE in earlier_inputs:
        earlier = parse_rules(RULES_FILE, earlier_inputs[RULES_FILE].read()).rule
    has_same_scripts = _scripts_digest(study.inputs) == _scripts_digest(earlier_inputs)
    names = set()
    for rule in study.rules.rule:
        if rule in earlier and (has_same_scripts or not rule.check):
            names.add(rule.name)
    return names


def _scripts_digest(inputs: Tree) -> str:
    return trees.digest(trees.files(trees.subtree(inputs, "checks")))


def late_rules(study: Study, store: RunStore) -> list[str]:
    """One that was edited stays marked, even if the edit is undone."""
    on_time = unchanged_rules(study, store.inputs) - set(store.manifest.late_rules)
    return [rule.name for rule in study.rules.rule if rule.name not in on_time]
