"""What one request may cost, and what it did."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from armslength.gateway import counts
from armslength.gateway.answer import Answer
from armslength.gateway.prices import cost_of, price_name
from armslength.gateway.request_reading import output_limit, requested_model
from armslength.gateway.upstream import Call, Provider
from armslength.gateway.wire import PROVIDERS
from armslength.gateway.wire.wire_values import STANDARD_TIER, ServiceTier
from armslength.results.usage import Tokens, Usage
from armslength.study.config import Price

LONGEST_ANSWER = 128_000  # tokens, where a request sets no limit
BYTES_PER_TOKEN = 3  # fewer than in real text, so that estimates err high
UNPRICED_TIER_FACTOR = 6  # the dearest known tier against the standard one


@dataclass(frozen=True)
class Bill:
    """Prices one request."""

    provider: Provider
    model: str
    request: Mapping[str, Any]
    size: int  # bytes
    prices: Mapping[str, Price]

    @classmethod
    def of(cls, call: Call, request: Mapping[str, Any], prices: Mapping[str, Price]) -> Self:
        return cls(call.provider, requested_model(call, request), request, len(call.body), prices)

    @property
    def asked_tier(self) -> ServiceTier:
        return counts.tier_of(self.provider, self.request)

    def cost(self, tokens: Tokens, tier: ServiceTier = STANDARD_TIER) -> float | None:
        return cost_of(tokens, self.provider, self.model, self.prices, tier)

    def missing_price(self, tier: ServiceTier) -> str | None:
        """The name of the price that the study has to give, if this tier has none."""
        if self.cost(Tokens(), tier) is None:
            return price_name(self.model, tier)
        return None

    def at_most(self) -> float | None:
        """A token for each byte at the dearest rate, and the longest answer allowed."""
        asked = self.asked_tier
        if self.missing_price(asked):
            return None
        unasked = PROVIDERS[self.provider].unasked_tier
        output = output_limit(self.request) or LONGEST_ANSWER
        costs = []
        for tier in {asked, replace(unasked, name=unasked.name or asked.name)}:
            costs.append(self.cost(Tokens(input=self.size, output=output), tier) or 0)
            costs.append(self.cost(Tokens(cache_write_1h=self.size, output=output), tier) or 0)
        return max(costs)

    def pending(self) -> Usage:
        """Its usage until its answer comes, and if that never does."""
        return Usage(
            requests=1,
            cost_usd=self.cost(Tokens(), self.asked_tier),
            cut=1,
            charged_usd=self._charge(self._estimated_input, self.asked_tier),
        )

    def settle(self, answer: Answer) -> Usage:
        """What is not known is null or a floor, and budgets are charged an estimate for it."""
        tokens = answer.tokens
        is_unbilled = answer.refusal or (answer.failure and not tokens)
        if is_unbilled and not answer.has_output:
            return Usage(requests=1)

        tier = answer.tier if answer.usage else self.asked_tier
        has_last_counts = bool(tokens) and answer.is_whole and answer.has_output_count
        if tokens:
            reported = [tokens, *counts.read_tokens_billed_apart(self.provider, answer.usage)]
            estimates = list(reported)
        else:
            reported = [Tokens()]
            estimates = [self._estimated_input]
        if not has_last_counts:
            estimates[0] += Tokens(output=answer.size // BYTES_PER_TOKEN)
        charged = sum(self._charge(estimate, tier) for estimate in estimates)
        if answer.is_whole and not has_last_counts:
            return Usage(requests=1, tokens=None, cost_usd=None, charged_usd=charged)

        costs = [self.cost(part, tier) for part in reported]
        return Usage(
            requests=1,
            tokens=sum(reported, Tokens()),
            cost_usd=None if None in costs else sum(filter(None, costs)),
            cut=int(not has_last_counts),
            charged_usd=charged,
        )

    @property
    def _estimated_input(self) -> Tokens:
        return Tokens(input=self.size // BYTES_PER_TOKEN)

    def _charge(self, tokens: Tokens, tier: ServiceTier) -> float:
        """What a budget is charged, which errs high where the tier has no price."""
        cost = self.cost(tokens, tier)
        if cost is None:
            return UNPRICED_TIER_FACTOR * (self.cost(tokens) or 0)
        return cost
