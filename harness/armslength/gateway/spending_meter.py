"""What an attempt's dollars went on: the opening text, the model's output and the tools' results.

Each request sends its whole conversation again, so a token costs more the earlier it comes.
"""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from armslength.results.usage import Spending, Tokens

DIGITS = 6


@dataclass
class _Growth:
    """The size of one conversation so far, in tokens."""

    opening: int
    output: int = 0  # the model's, as far as it was sent back
    results: int = 0
    last_output: int = 0
    rounds: int = 0  # of an answer and the results of its calls

    @property
    def size(self) -> int:
        return self.opening + self.output + self.results


class SpendingMeter:
    """Takes all text that was sent before to be cached, so a cache that expired is in no part."""

    def __init__(self) -> None:
        self._total = Spending()
        self._conversations: dict[Hashable, _Growth] = {}
        self._has_seen_tools = False
        self._is_caching = False
        self._waits: list[tuple[float, float]] = []

    @property
    def spending(self) -> Spending | None:
        if not self._conversations:
            return None
        self._total.model_seconds = round(_length_of_union(self._waits), 3)
        rounded = {name: float(f"{amount:.{DIGITS}g}") for name, amount in self._total}
        return Spending.model_validate(rounded)

    def add_wait(self, started_at: float, ended_at: float) -> None:
        self._waits.append((started_at, ended_at))

    def add(
        self, speaker: Hashable, has_tools: bool, tokens: Tokens, rates: Mapping[str, float]
    ) -> None:
        """An answered request. `rates` are dollars for one token of each kind."""
        total = self._total
        # A request with no tools, as for a title, is no part of the agent's work.
        if not self._conversations or (has_tools and not self._has_seen_tools):
            total.opening_tokens = tokens.sent
        self._has_seen_tools |= has_tools
        self._is_caching |= tokens.cache_read > 0

        growth = self._conversations.get((speaker, has_tools))
        if growth and tokens.sent > growth.size:
            self._continue(growth, tokens, rates)
        else:  # also one that was compacted
            growth = self._conversations[speaker, has_tools] = _Growth(tokens.sent)
            self._open(tokens, rates)
        growth.last_output = tokens.output
        total.output_usd += tokens.output * rates["output"]
        total.output_price += rates["output"]

    def _open(self, tokens: Tokens, rates: Mapping[str, float]) -> None:
        dollars = sum(count * rates[kind] for kind, count in tokens if kind != "output")
        self._total.opening_usd += dollars
        self._total.opening_price += dollars / max(tokens.sent, 1)

    def _continue(self, growth: _Growth, tokens: Tokens, rates: Mapping[str, float]) -> None:
        new_rate = rates[tokens.uncached_kind]
        old_rate = rates["cache_read"] if self._is_caching else new_rate
        added = tokens.sent - growth.size
        output = min(growth.last_output, added)
        results = added - output
        price_in_each_round = new_rate + growth.rounds * old_rate

        total = self._total
        total.opening_usd += growth.opening * old_rate
        total.opening_price += old_rate
        total.output_usd += output * new_rate + growth.output * old_rate
        total.output_price += price_in_each_round
        total.results_usd += results * new_rate + growth.results * old_rate
        total.results_price += price_in_each_round
        total.results_tokens += results

        growth.output += output
        growth.results += results
        growth.rounds += 1


def _length_of_union(spans: list[tuple[float, float]]) -> float:
    """Subagents wait side by side."""
    length = 0.0
    reached = -math.inf
    for start, end in sorted(spans):
        length += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return length
