"""What an attempt would have cost with nothing in the provider's cache at its start.

Repeats of a task begin with the same text, so the provider serves it to later ones from its
cache. A user's new task gets no such discount.
"""

import re
from collections.abc import Mapping
from typing import Any

from armslength.gateway import counts
from armslength.gateway.exchange import Exchange
from armslength.results.usage import Tokens

ASKS_FOR_AN_HOUR = re.compile(rb'"ttl":\s*"1h"')
MODELS_ITEMS = ("function_call", "custom_tool_call", "reasoning")


class ColdStart:
    """A request may read from the cache only as much as its own attempt can have put there."""

    def __init__(self) -> None:
        self._longest: dict[tuple[str, str | None], int] = {}  # by model and subagent
        self._shared: dict[str, int] = {}  # by model: the most that a new subagent can find cached

    def tokens(self, exchange: Exchange, body: Mapping[str, Any], billed: Tokens) -> Tokens:
        """The billed tokens, with what other trials had put in the cache paid for anew."""
        key = (exchange.model, exchange.subagent)
        if key not in self._longest and _has_history(body):  # it inherits its parent's
            own = [size for (model, _), size in self._longest.items() if model == exchange.model]
            self._longest[key] = max(own, default=0)
        cached = self._longest.get(key, self._shared.get(exchange.model, 0))
        # Subagents begin alike. OpenAI's cache also serves them the main agent's instructions.
        if key not in self._longest and (exchange.subagent or exchange.call.provider == "openai"):
            self._shared[exchange.model] = max(cached, billed.sent)
        may_be_cached = billed.sent
        if exchange.call.provider == "openai":  # its cache may also hold what the model wrote
            may_be_cached += billed.output
        self._longest[key] = max(self._longest.get(key, 0), may_be_cached)
        borrowed = max(billed.cache_read - cached, 0)
        if not borrowed:
            return billed
        return billed + Tokens(cache_read=-borrowed, **{_cold_bucket(exchange): borrowed})


def _cold_bucket(exchange: Exchange) -> str:
    if not counts.bills_cache_writes(exchange.call.provider, exchange.answer.usage):
        return "input"
    if ASKS_FOR_AN_HOUR.search(exchange.call.body):
        return "cache_write_1h"
    return "cache_write"


def _has_history(body: Mapping[str, Any]) -> bool:
    items = body.get("messages") or body.get("input")
    for item in items if isinstance(items, list) else ():
        if isinstance(item, dict):
            if item.get("role") == "assistant" or item.get("type") in MODELS_ITEMS:
                return True
    return False
