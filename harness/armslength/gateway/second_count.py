"""Holds the gateway's token counts against the agent's own, which come from the same answers.

Agents leave different requests out of their sums. So the ledger gives a range: an agent may count
no more than all requests, and no less than its main conversation.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from armslength.gateway.exchange import Exchange
from armslength.results.usage import CountedKind, Miscount, Tokens

TOLERANCE = 0.02


@dataclass(frozen=True)
class _Turn:
    """An answered request that no subagent made."""

    model: str
    has_tools: bool
    tokens: Tokens


class SecondCount:
    """What one attempt's agent could have counted."""

    def __init__(self) -> None:
        self._all = Tokens()
        self._turns: list[_Turn] = []

    def add(self, exchange: Exchange, body: Mapping[str, Any]) -> None:
        tokens = exchange.answer.tokens
        if not tokens:
            return
        self._all += tokens
        if exchange.answered and not exchange.subagent:
            self._turns.append(_Turn(exchange.model, bool(body.get("tools")), tokens))

    def miscounts(self, by_agent: Tokens) -> list[Miscount]:
        """Each kind of token of which the agent's count is out of range."""
        least = _by_kind(self._main_conversation())
        most = _by_kind(self._all)
        found = []
        for kind, count in _by_kind(by_agent).items():
            if not least[kind] * (1 - TOLERANCE) <= count <= most[kind] * (1 + TOLERANCE):
                found.append(Miscount(kind=kind, agent=count, ledger=most[kind]))
        return found

    def _main_conversation(self) -> Tokens:
        """Without calls on the side, as for a title, and without summaries that compact it."""
        turns = [turn for turn in self._turns if turn.has_tools] or self._turns
        if not turns:
            return Tokens()
        [(model, _)] = Counter(turn.model for turn in turns).most_common(1)
        sizes = [turn.tokens for turn in turns if turn.model == model]
        total = sizes[-1]
        for tokens, following in pairwise(sizes):
            if following.sent >= tokens.sent:
                total += tokens
        return total


def _by_kind(tokens: Tokens) -> dict[CountedKind, int]:
    """Not all agents tell writes to the cache from other input."""
    return {"input": tokens.sent, "cached": tokens.cache_read, "output": tokens.output}
