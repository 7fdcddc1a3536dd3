"""Prices, budgets, and the ledger from which an attempt's cost is read even after a crash."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from armslength.gateway.wire import Provider, json_object
from armslength.study.config import Price
from armslength.study.usage import Tokens, Usage

LEDGER = "ledger.jsonl"
LONGEST_ANSWER = 128_000  # tokens, where a request sets no limit
BYTES_PER_TOKEN = 3  # fewer than in real text, so that estimates err high


def cost_of(
    tokens: Tokens, provider: Provider, model: str, prices: Mapping[str, Price]
) -> float | None:
    """By the study's price, else the provider's list price. None if there is neither."""
    if price := prices.get(model):
        rates = {"cache_write_1h": 2 * price.input} | price.model_dump(exclude_none=True)
        return float(sum(count * rates[bucket] for bucket, count in tokens) / 1e6)
    import genai_prices

    written = tokens.cache_write + tokens.cache_write_1h
    usage = genai_prices.Usage(
        input_tokens=tokens.input + tokens.cache_read + written,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=written,
        cache_write_1h_tokens=tokens.cache_write_1h,
        output_tokens=tokens.output,
    )
    try:
        return float(genai_prices.calc_price(usage, model, provider_id=provider).total_price)
    except LookupError:
        return None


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

    def _cost(self, tokens: Tokens) -> float | None:
        return cost_of(tokens, self.provider, self.model, self.prices)

    def at_most(self) -> float | None:
        """A token for each byte at the dearest rate, and the longest answer allowed."""
        keys = ("max_tokens", "max_output_tokens", "max_completion_tokens")
        given = (n for key in keys if isinstance(n := self.request.get(key), int) and 0 < n < 1e9)
        output = max(given, default=LONGEST_ANSWER)
        buckets = ("input", "cache_write_1h")
        costs = [self._cost(Tokens(output=output, **{bucket: self.size})) for bucket in buckets]
        return None if None in costs else max(cost or 0 for cost in costs)

    def usage(self, tokens: Tokens | None, whole: bool, answer_bytes: int = 0) -> Usage:
        known = tokens or (None if whole else Tokens())
        cost = charged = self._cost(known) if known else None
        if not (whole and tokens):
            guess = tokens or Tokens(input=self.size // BYTES_PER_TOKEN)
            charged = self._cost(guess + Tokens(output=answer_bytes // BYTES_PER_TOKEN))
        return Usage(
            requests=1, tokens=known, cost_usd=cost, cut=int(not whole), charged_usd=charged or 0
        )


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
    entries = map(json_object, path.read_bytes().splitlines() if path.exists() else [])
    latest = {entry["request"]: Usage(**entry["usage"]) for entry in entries if entry}
    return sum(latest.values(), Usage())
