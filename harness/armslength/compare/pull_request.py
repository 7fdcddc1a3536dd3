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


@dataclass(frozen=True)
class Gates:
    hurts: bool
    cost: float | None
    tokens: float | None

    @classmethod
    def parse(cls, given: Sequence[str]) -> "Gates | None":
        words = [w for text in given for w in text.replace(",", " ").split()]
        ratios = {}
        for word in words:
            if ratio := re.fullmatch(r"(?:(cost|tokens)[=:>])?(\d*\.?\d+)x?", word):
                ratios[ratio[1] or "cost"] = float(ratio[2])
            elif word not in ("hurts", "delivery"):
                raise InputError(
                    f"--fail-on is '{word}'. Give hurts, delivery, or a ratio such as cost=1.2 or "
                    "tokens=1.5."
                )
        return cls("hurts" in words, ratios.get("cost"), ratios.get("tokens")) if words else None

    def failures(self, results: Results, arm: str, control: str) -> Iterator[str]:
        layers = results.layers
        was_run = bool(results.trials) and not results.rehearsal
        old = {(part.name, part.state) for part in layers.get(control, ()) if part.problem}
        for part in layers.get(arm, ()):
            if part.problem and (part.name, part.state) not in old:
                yield part.problem
        now = layer_tokens(results, arm)
        before = layer_tokens(results, control)
        # With no trials, tokens are the only sign of cost.
        stand_in = not was_run and before and (self.cost or (self.hurts and USUAL_GROWTH))
        if (most := self.tokens or stand_in) and now > most * before and now - before > FEW_TOKENS:
            yield f"the layer grew from {before:,} to {now:,} tokens a request, over {most:g}x"
        if not was_run:
            return
        for found in (*results.comparisons, *checked(results)):
            if self.hurts and found.verdict == "hurts":
                yield finding(found, results).text
        cost = next((c for c in results.other_comparisons if c.outcome == "cost" and c.ratio), None)
        if self.cost and not cost:
            yield "a cost ratio was asked for, and no cost is known. Name a --model with a price"
        elif self.cost and cost and (cost.ratio or 0) > self.cost:
            yield f"{arm} costs {effect(cost)} as much as {control}, over {self.cost:g}x"
