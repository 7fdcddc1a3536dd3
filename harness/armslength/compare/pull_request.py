"""What makes a change to a layer fail its pull request."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from armslength.analysis.power import can_decide_these_tasks, fewest_tasks
from armslength.analysis.rule_verdicts import rules_kept_less
from armslength.errors import InputError
from armslength.report.numbers import counted, effect
from armslength.report.sections.rule_words import rule_named, rule_title
from armslength.report.sections.verdicts import checked, finding
from armslength.results.records import Results
from armslength.results.rule_records import RuleResult
from armslength.study.rules_file import REPOSITORY_RULES_FILE, RULES_FILE, parse_rules
from armslength.trees import Tree

USUAL_GROWTH = 1.25
FEW_TOKENS = 100
RATIO = re.compile(r"(?:(?P<of>cost|tokens)[=:>])?(?P<ratio>\d*\.?\d+)x?")


@dataclass(frozen=True)
class FailConditions:
    """What --fail-on asks for. A part that newly fails to reach the model always fails."""

    hurts: bool
    rules: bool
    cost: float | None  # the largest ratio allowed
    tokens: float | None

    @classmethod
    def parse(cls, given: Sequence[str]) -> "FailConditions | None":
        words = " ".join(given).replace(",", " ").split()
        if not words:
            return None
        ratios = {}
        for word in words:
            match = RATIO.fullmatch(word)
            if match:
                ratios[match["of"] or "cost"] = float(match["ratio"])
            elif word not in ("hurts", "rules", "delivery"):
                raise InputError(
                    f"--fail-on is '{word}'. Give hurts, rules, delivery, or a ratio such as "
                    "cost=1.2 or tokens=1.5."
                )
        return cls(
            hurts="hurts" in words,
            rules="rules" in words,
            cost=ratios.get("cost"),
            tokens=ratios.get("tokens"),
        )

    def require_rules(self, inputs: Tree) -> None:
        """A gate with nothing to check would pass every change."""
        if not self.rules:
            return
        if RULES_FILE not in inputs or not parse_rules(RULES_FILE, inputs[RULES_FILE].read()).rule:
            raise InputError(
                "--fail-on rules has no rule to check. Write the layer's rules in "
                f"{REPOSITORY_RULES_FILE}, or name a file of them with --rules."
            )

    def require_checks(self, checks: Sequence[str]) -> None:
        """For tasks with no oracle, where only a check could show harm."""
        if self.hurts and not checks:
            raise InputError(
                "--fail-on hurts has nothing to judge by, since these tasks have no oracle. Add a "
                "--check, or gate on rules or cost=RATIO."
            )

    def too_few_tasks(self, tasks: int, repeats: int) -> str | None:
        """A warning, if no result could fail a gate that rests on a verdict."""
        fewest = fewest_tasks(1)
        if self.hurts and not can_decide_these_tasks(tasks, repeats, 1):
            return (
                f"{counted(tasks, 'task')} with {counted(repeats, 'repeat')} cannot show that the "
                "layer hurts, so --fail-on cannot catch that. Raise --repeat or --limit, or pin "
                "more commits"
            )
        if self.rules and tasks < fewest:
            return (
                f"it takes at least {fewest} tasks to show that a rule is kept less, and there "
                f"are {tasks}, so --fail-on cannot catch that. Raise --limit, or pin more commits"
            )
        return None

    def failures(self, results: Results, arm: str, control: str) -> list[str]:
        was_run = bool(results.trials) and not results.rehearsal
        failures = _new_delivery_problems(results, arm, control)
        failures += self._token_growth(results, arm, control, was_run)
        if was_run:
            failures += self._harm(results)
            failures += self._rules_kept_less(results)
            failures += self._cost_growth(results, arm, control)
        return failures

    def _token_growth(
        self, results: Results, arm: str, control: str, was_run: bool
    ) -> Iterator[str]:
        now = results.layer_tokens(arm)
        before = results.layer_tokens(control)
        most = self.tokens
        if not most and before and not was_run:  # with no trials, tokens are the only sign of cost
            most = self.cost or (USUAL_GROWTH if self.hurts else None)
        if most and now > most * before and now - before > FEW_TOKENS:
            yield f"the layer grew from {before:,} to {now:,} tokens a request, over {most:g}x"

    def _harm(self, results: Results) -> Iterator[str]:
        for comparison in (*results.comparisons, *checked(results)):
            if self.hurts and "hurts" in (comparison.verdict_on_these_tasks, comparison.verdict):
                yield finding(comparison, results).text

    def _rules_kept_less(self, results: Results) -> Iterator[str]:
        if not self.rules:
            return
        for found in rules_kept_less(results):
            title = rule_title(rule_named(results, found.name))
            yield (
                f'the rule "{title}" is kept less often: in {found.kept:,} of '
                f"{found.applied:,} trials, against {found.control_kept:,} of "
                f"{found.control_applied:,} before"
            )
        if not any(map(_is_known, results.rules)):
            yield "rules were to be checked, and none could be. The report's trials say why"

    def _cost_growth(self, results: Results, arm: str, control: str) -> Iterator[str]:
        if not self.cost:
            return
        for cost in results.other_comparisons:
            if cost.outcome == "cost" and cost.ratio:
                if cost.ratio > self.cost:
                    yield f"{arm} costs {effect(cost)} as much as {control}, over {self.cost:g}x"
                return
        yield "a cost ratio was asked for, and no cost is known. Name a --model with a price"


def _is_known(rule: RuleResult) -> bool:
    return rule.unknown < rule.trials and rule.control_unknown < rule.control_trials


def _new_delivery_problems(results: Results, arm: str, control: str) -> list[str]:
    old = {(part.name, part.state) for part in results.layers.get(control, ()) if part.problem}
    problems = []
    for part in results.layers.get(arm, ()):
        if part.problem and (part.name, part.state) not in old:
            problems.append(part.problem)
    return problems
