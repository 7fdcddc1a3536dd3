"""What makes a change to a layer fail its pull request."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from armslength.errors import InputError
from armslength.report.numbers import effect
from armslength.report.sections.layer_cost import layer_tokens
from armslength.report.sections.verdicts import checked, finding
from armslength.results.records import Results

USUAL_GROWTH = 1.25
FEW_TOKENS = 100
RATIO = re.compile(r"(?:(?P<of>cost|tokens)[=:>])?(?P<ratio>\d*\.?\d+)x?")


@dataclass(frozen=True)
class FailConditions:
    """What --fail-on asks for. A part that newly fails to reach the model always fails."""

    hurts: bool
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
            elif word not in ("hurts", "delivery"):
                raise InputError(
                    f"--fail-on is '{word}'. Give hurts, delivery, or a ratio such as cost=1.2 or "
                    "tokens=1.5."
                )
        return cls(hurts="hurts" in words, cost=ratios.get("cost"), tokens=ratios.get("tokens"))

    def failures(self, results: Results, arm: str, control: str) -> list[str]:
        was_run = bool(results.trials) and not results.rehearsal
        failures = _new_delivery_problems(results, arm, control)
        failures += self._token_growth(results, arm, control, was_run)
        if was_run:
            failures += self._harm(results)
            failures += self._cost_growth(results, arm, control)
        return failures

    def _token_growth(
        self, results: Results, arm: str, control: str, was_run: bool
    ) -> Iterator[str]:
        now = layer_tokens(results, arm)
        before = layer_tokens(results, control)
        most = self.tokens
        if not most and before and not was_run:  # with no trials, tokens are the only sign of cost
            most = self.cost or (USUAL_GROWTH if self.hurts else None)
        if most and now > most * before and now - before > FEW_TOKENS:
            yield f"the layer grew from {before:,} to {now:,} tokens a request, over {most:g}x"

    def _harm(self, results: Results) -> Iterator[str]:
        for comparison in (*results.comparisons, *checked(results)):
            if self.hurts and comparison.verdict == "hurts":
                yield finding(comparison, results).text

    def _cost_growth(self, results: Results, arm: str, control: str) -> Iterator[str]:
        if not self.cost:
            return
        for cost in results.other_comparisons:
            if cost.outcome == "cost" and cost.ratio:
                if cost.ratio > self.cost:
                    yield f"{arm} costs {effect(cost)} as much as {control}, over {self.cost:g}x"
                return
        yield "a cost ratio was asked for, and no cost is known. Name a --model with a price"


def _new_delivery_problems(results: Results, arm: str, control: str) -> list[str]:
    old = {(part.name, part.state) for part in results.layers.get(control, ()) if part.problem}
    problems = []
    for part in results.layers.get(arm, ()):
        if part.problem and (part.name, part.state) not in old:
            problems.append(part.problem)
    return problems
