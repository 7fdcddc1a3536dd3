"""What an attempt would have cost with nothing in the provider's cache at its start.

Repeats of a task begin with the same text, so the provider serves it to later ones from its
cache. A user's new task gets no such discount.
"""

from collections.abc import Mapping
from typing import Any

from armslength.gateway.exchange import Exchange
from armslength.gateway.request_reading import has_history
from armslength.gateway.wire import PROVIDERS
from armslength.results.usage import Tokens


class ColdStart:
    """A request may read from the cache only as much as its own attempt can have put there."""

    def __init__(self) -> None:
        self._longest: dict[tuple[str, str | None], int] = {}  # by model and subagent
        self._shared: dict[str, int] = {}  # by model: the most that a new subagent can find cached

    def tokens(self, exchange: Exchange, body: Mapping[str, Any], billed: Tokens) -> Tokens:
        """The billed tokens, with what other trials had put in the cache paid for anew."""
        provider = PROVIDERS[exchange.call.provider]
        conversation = (exchange.model, exchange.subagent)
        if conversation not in self._longest and has_history(body):  # it inherits its parent's
            self._longest[conversation] = self._longest_of(exchange.model)

        if conversation in self._longest:
            cached = self._longest[conversation]
        else:
            cached = self._shared.get(exchange.model, 0)
            if exchange.subagent or provider.caches_across_agents:  # subagents begin alike
                self._shared[exchange.model] = max(cached, billed.sent)

        now_cached = billed.sent
        if provider.caches_output:
            now_cached += billed.output
        self._longest[conversation] = max(self._longest.get(conversation, 0), now_cached)

        borrowed = max(billed.cache_read - cached, 0)
        if not borrowed:
            return billed
        return billed + Tokens(cache_read=-borrowed, **{_cold_bucket(exchange): borrowed})

    def _longest_of(self, model: str) -> int:
        sizes = [size for (name, _), size in self._longest.items() if name == model]
        return max(sizes, default=0)


def _cold_bucket(exchange: Exchange) -> str:
    """The kind of token that text would have been billed as, had it not been cached."""
    if not PROVIDERS[exchange.call.provider].bills_cache_writes(exchange.answer.usage):
        return "input"
    for any_provider in PROVIDERS.values():  # a proxy may pass the wish on to another provider
        if any_provider.asks_for_hour_long_cache(exchange.call.body):
            return "cache_write_1h"
    return "cache_write"
