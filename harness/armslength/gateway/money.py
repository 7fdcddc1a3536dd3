"""Bills, budgets, and the ledger from which an attempt's cost is read even after a crash."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from armslength.gateway import counts
from armslength.gateway.answer import Answer
from armslength.gateway.counts import STANDARD, ServiceTier
from armslength.gateway.prices import cost_of, price_name
from armslength.gateway.untrusted_json import json_object
from armslength.gateway.upstream import Provider
from armslength.results.usage import Tokens, Usage
from armslength.study.config import Price

LEDGER = "ledger.jsonl"
LONGEST_ANSWER = 128_000  # tokens, where a request sets no limit
BYTES_PER_TOKEN = 3  # fewer than in real text, so that estimates err high
UNPRICED_TIER_FACTOR = 6  # the dearest known tier against the standard one
# An account's own settings can give these to a request that does not ask for them.
UNASKED_TIERS: dict[Provider, ServiceTier] = {
    "anthropic": ServiceTier(is_us_only=True),
    "openai": ServiceTier("priority"),
}


@dataclass(frozen=True)
class Bill:
    """What one request may cost, and what it did."""

    provider: Provider
    request: Mapping[str, Any]
    size: int
    prices: Mapping[str, Price]

    @property
    def model(self) -> str:
        return str(self.request.get("model"))[:200]

    @property
    def asked_tier(self) -> ServiceTier:
        return counts.tier_of(self.provider, dict(self.request))

    def cost(self, tokens: Tokens, tier: ServiceTier = STANDARD) -> float | None:
        return cost_of(tokens, self.provider, self.model, self.prices, tier)

    def missing_price(self, tier: ServiceTier) -> str | None:
        """The name of the price that the study has to give, if this tier has none."""
        return price_name(self.model, tier) if self.cost(Tokens(), tier) is None else None

    def at_most(self) -> float | None:
        """A token for each byte at the dearest rate, and the longest answer allowed."""
        keys = ("max_tokens", "max_output_tokens", "max_completion_tokens")
        given = (n for key in keys if isinstance(n := self.request.get(key), int) and 0 < n < 1e9)
        output = max(given, default=LONGEST_ANSWER)
        asked, unasked = self.asked_tier, UNASKED_TIERS[self.provider]
        if self.missing_price(asked):
            return None
        costs = []
        for tier in {asked, replace(unasked, name=unasked.name or asked.name)}:
            costs.append(self.cost(Tokens(input=self.size, output=output), tier) or 0)
            costs.append(self.cost(Tokens(cache_write_1h=self.size, output=output), tier) or 0)
        return max(costs)

    def pending(self) -> Usage:
        """Its usage until its answer comes, and if that never does."""
        guess = self._charge(Tokens(input=self.size // BYTES_PER_TOKEN), self.asked_tier)
        cost = self.cost(Tokens(), self.asked_tier)
        return Usage(requests=1, cost_usd=cost, cut=1, charged_usd=guess)

    def settle(self, answer: Answer) -> Usage:
        """What is not known is null or a floor, and budgets are charged an estimate for it."""
        tokens = answer.tokens
        is_unbilled = answer.refusal or (answer.failure and not tokens)
        if is_unbilled and not answer.has_output:
            return Usage(requests=1)
        tier = answer.tier if answer.usage else self.asked_tier
        has_last_counts = bool(tokens) and answer.is_whole and answer.has_output_count
        if tokens:
            parts = [tokens, *counts.read_compactions(self.provider, answer.usage)]
            guesses = list(parts)
        else:
            parts = [Tokens()]
            guesses = [Tokens(input=self.size // BYTES_PER_TOKEN)]
        if not has_last_counts:
            guesses[0] += Tokens(output=answer.size // BYTES_PER_TOKEN)
        charged = sum(self._charge(guess, tier) for guess in guesses)
        if answer.is_whole and not has_last_counts:
            return Usage(requests=1, tokens=None, cost_usd=None, charged_usd=charged)
        costs = [self.cost(part, tier) for part in parts]
        return Usage(
            requests=1,
            tokens=sum(parts, Tokens()),
            cost_usd=None if None in costs else sum(filter(None, costs)),
            cut=int(not has_last_counts),
            charged_usd=charged,
        )

    def _charge(self, tokens: Tokens, tier: ServiceTier) -> float:
        cost = self.cost(tokens, tier)
        if cost is None:
            return UNPRICED_TIER_FACTOR * (self.cost(tokens) or 0)
        return cost


@dataclass(frozen=True)
class TrialCaps:
    """They hold no request back, so that they never make an agent's subagents take turns."""

    graded_usd: float | None = None  # a trial that has spent this is graded on what it has done
    ungraded_usd: float | None = None  # one that has spent this is missing data

    def after(self, spent_usd: float) -> "TrialCaps":
        """For another attempt. One that is cut for what an outage wasted must not be graded."""
        caps = [cap for cap in (self.graded_usd, self.ungraded_usd) if cap is not None]
        if not (caps and spent_usd):
            return self
        return replace(self, ungraded_usd=round(min(caps) - spent_usd, 10))


NO_CAPS = TrialCaps()


class Budget:
    """A cap that only the last request can pass.

    Each request in flight holds the most that it could cost, and no more start while those
    could reach the cap. So near it, requests go one at a time. One thread uses it at a time.
    """

    def __init__(self, limit: float | None, spent: float = 0.0) -> None:
        self.limit, self.spent = limit, spent
        self._held: list[float] = []

    @property
    def used_up(self) -> bool:
        return self.limit is not None and round(self.spent, 9) >= self.limit

    def try_hold(self, dollars: float) -> bool | None:
        """False once it is used up, and None while the request has to wait."""
        if self.used_up:
            return False
        if self.limit is not None and round(self.spent + sum(self._held), 9) >= self.limit:
            return None
        self._held.append(dollars)
        return True

    async def hold(self, dollars: float) -> bool:
        while (is_held := self.try_hold(dollars)) is None:
            await asyncio.sleep(0.02)
        return is_held

    def release(self, dollars: float) -> None:
        self._held.remove(dollars)

    def charge(self, dollars: float) -> None:
        self.spent += dollars


def read_ledger(folder: Path) -> Usage:
    """A request has a line as it starts, and one that replaces it as it ends."""
    path = folder / LEDGER
    latest = {}
    for line in path.read_bytes().splitlines() if path.exists() else ():
        entry = json_object(line)
        with suppress(KeyError, ValueError):  # a line that a crash cut short
            latest[str(entry["request"])] = Usage.model_validate(entry["usage"])
    return sum(latest.values(), Usage())
