"""Tokens and dollars. What is unknown is null, never 0."""

from typing import ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

Metering = Literal["whole", "partial", "unknown"]
CountedKind = Literal["input", "cached", "output"]  # here the input includes what was cached


class CompactModel(BaseModel):
    """For models of which each trial has one.

    They share one set of given fields. Pydantic's set for each instance would triple their size.
    """

    _fields: ClassVar[set[str]]

    @classmethod
    def __pydantic_init_subclass__(cls, **settings: object) -> None:
        cls._fields = set(cls.model_fields)

    def model_post_init(self, context: object) -> None:
        object.__setattr__(self, "__pydantic_fields_set__", self._fields)


class Tokens(CompactModel):
    """No token is in two of these."""

    model_config = ConfigDict(frozen=True)

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    output: int = Field(default=0, description="With reasoning.")

    @property
    def sent(self) -> int:
        """All of the input, cached or not."""
        return self.input + self.cache_read + self.cache_write + self.cache_write_1h

    @property
    def uncached_kind(self) -> str:
        """How most of the input that was not read from the cache is billed."""
        return max(("input", "cache_write", "cache_write_1h"), key=lambda kind: getattr(self, kind))

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: count + getattr(other, name) for name, count in self})


class Miscount(BaseModel):
    """A kind of token on which an agent's own count and the gateway's ledger disagree."""

    kind: CountedKind
    agent: int
    ledger: int

    def __str__(self) -> str:
        return f"{self.agent:,} {self.kind} tokens by the agent, {self.ledger:,} by the ledger"


class Spending(CompactModel):
    """What an attempt's cold cost went on, and how long it waited for the model.

    Dollars include sending the text again in later requests. A price is what one more token
    would have cost: in each opening, in each answer, or in each turn's results.
    """

    opening_tokens: int = Field(default=0, description="In the agent's first request.")
    opening_usd: float = Field(default=0, description="With the openings of subagents.")
    opening_price: float = 0
    output_usd: float = Field(default=0, description="What the model wrote.")
    output_price: float = 0
    results_tokens: int = Field(default=0, description="What tools gave back.")
    results_usd: float = 0
    results_price: float = 0
    model_seconds: float = Field(default=0, description="While any answer was awaited.")


class ModelUse(BaseModel):
    """How many answered requests had these settings."""

    model_config = ConfigDict(frozen=True)

    model: str = Field(description="As the request named it.")
    answered_by: str | None = Field(default=None, description="If the answer named another.")
    effort: str | None = None
    tier: str | None = Field(default=None, description="As the answer named it. Null is standard.")
    prices: str | None = Field(
        default=None, description="The standard tier's prices then in force, to compare as text."
    )
    requests: int = 0

    @property
    def rates(self) -> dict[str, float] | None:
        """Dollars for one token of each kind. None unless `prices` applied."""
        try:
            rates = [float(rate) / 1e6 for rate in (self.prices or "").split("/")]
            return None if self.tier else dict(zip(Tokens.model_fields, rates, strict=True))
        except ValueError:
            return None


class Usage(BaseModel):
    """Of one request, or of many."""

    model_config = ConfigDict(frozen=True)

    requests: int = 0
    tokens: Tokens | None = Tokens()
    cost_usd: float | None = 0.0
    cut: int = 0  # answers that broke off before their last count, and so count too little
    charged_usd: float = 0.0  # against budgets: the cost, or an estimate where that is unknown

    def __add__(self, other: Self) -> Self:
        tokens = None
        if self.tokens and other.tokens:
            tokens = self.tokens + other.tokens
        cost_usd = None
        if self.cost_usd is not None and other.cost_usd is not None:
            cost_usd = round(self.cost_usd + other.cost_usd, 10)
        return type(self)(
            requests=self.requests + other.requests,
            tokens=tokens,
            cost_usd=cost_usd,
            cut=self.cut + other.cut,
            charged_usd=round(self.charged_usd + other.charged_usd, 10),
        )

    @property
    def metering(self) -> Metering:
        if self.tokens is None:
            return "unknown"
        return "partial" if self.cut else "whole"
