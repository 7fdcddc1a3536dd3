"""One attempt's account: what it was billed, what it is compared on, and which models served it."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from armslength.gateway.bill import Bill
from armslength.gateway.cold_start import ColdStart
from armslength.gateway.exchange import Exchange
from armslength.gateway.prices import describe_rates, token_rates
from armslength.gateway.request_reading import requested_effort
from armslength.gateway.second_count import SecondCount
from armslength.gateway.spending_meter import SpendingMeter
from armslength.gateway.wire.wire_values import ServiceTier
from armslength.results.usage import ModelUse, Tokens, Usage


class Meter:
    """Adds up the requests of one attempt."""

    def __init__(self) -> None:
        self.usage = Usage()
        self.own_usd = 0.0  # against the trial's cap: without requests that the provider failed
        self.cold_cost_usd: float | None = 0.0
        self.parts = SpendingMeter()
        self.second_count = SecondCount()
        self._cold_start = ColdStart()
        self._token_rates: dict[tuple[str, ServiceTier], dict[str, float] | None] = {}
        self._models: Counter[ModelUse] = Counter()
        self._rates: dict[str, str | None] = {}

    @property
    def models(self) -> list[ModelUse]:
        """The most used first."""
        return [use.model_copy(update={"requests": n}) for use, n in self._models.most_common()]

    def add(self, exchange: Exchange, body: Mapping[str, Any], bill: Bill | None) -> Usage:
        """The usage of a request that has ended. It has no bill where nothing is paid for."""
        if not bill:
            usage = Usage(requests=1, tokens=None)
        elif exchange.billable:
            usage = bill.settle(exchange.answer)
        else:
            usage = Usage(requests=1)
        self.usage += usage
        self.second_count.add(exchange, body)
        if not exchange.fault:
            self.own_usd = round(self.own_usd + usage.charged_usd, 10)
            self._add_cold_cost(exchange, bill, usage)
            self.parts.add_wait(exchange.started_at, exchange.ended_at)
        if exchange.answered:
            self._models[self._model_use(exchange, body, bill)] += 1
        return usage

    def _add_cold_cost(self, exchange: Exchange, bill: Bill | None, usage: Usage) -> None:
        if self.cold_cost_usd is None or usage.cost_usd is None:
            self.cold_cost_usd = None
            return
        cost = usage.cost_usd
        billed = exchange.answer.tokens
        if bill and billed and cost:
            tier = exchange.answer.tier
            cold = self._cold_start.tokens(exchange, bill.request, billed)
            if cold != billed:
                cost += (bill.cost(cold, tier) or 0) - (bill.cost(billed, tier) or 0)
            self._add_parts(exchange, bill, cold)
        self.cold_cost_usd = round(self.cold_cost_usd + cost, 10)

    def _add_parts(self, exchange: Exchange, bill: Bill, cold: Tokens) -> None:
        key = (exchange.model, exchange.answer.tier)
        if key not in self._token_rates:
            self._token_rates[key] = token_rates(bill.provider, bill.model, bill.prices, key[1])
        rates = self._token_rates[key]
        if rates:
            speaker = (exchange.model, exchange.subagent)
            self.parts.add(speaker, bool(bill.request.get("tools")), cold, rates)

    def _model_use(
        self, exchange: Exchange, body: Mapping[str, Any], bill: Bill | None
    ) -> ModelUse:
        model = exchange.model
        answer = exchange.answer
        if bill and model not in self._rates:
            self._rates[model] = describe_rates(bill.provider, model, bill.prices)
        return ModelUse(
            model=model,
            answered_by=None if answer.model == model else answer.model,
            effort=requested_effort(body),
            tier=answer.tier.label,
            prices=self._rates.get(model),
        )
