"""The token counts and the tier that an answer reports, in either provider's format."""

from dataclasses import dataclass
from typing import Any

from armslength.gateway.untrusted_json import table
from armslength.gateway.upstream import Provider
from armslength.results.usage import Tokens

STANDARD_TIERS = ("default", "standard", "auto", "on_demand")
LONG_RETENTION = "12h-cache"
MOST_TOKENS = 10**10


@dataclass(frozen=True)
class ServiceTier:
    """What changes a request's price, beside its model."""

    name: str | None = None  # None is the standard one
    is_us_only: bool = False

    @property
    def label(self) -> str | None:
        if self.is_us_only:
            return f"{self.name}, US only" if self.name else "US only"
        return self.name


STANDARD = ServiceTier()


def tier_of(provider: Provider, fields: dict[str, Any]) -> ServiceTier:
    """From a request's body, or from an answer's usage with the answer's own `service_tier`."""
    # Anthropic's `service_tier` is about capacity that was bought ahead, at standard prices.
    name = fields.get("speed" if provider == "anthropic" else "service_tier")
    if not isinstance(name, str) or name in STANDARD_TIERS:
        name = ""
    writes = table(table(fields, "input_tokens_details"), "cache_write_tokens_details")
    if _count(writes, "ttl_12h_tokens"):
        name = f"{name}+{LONG_RETENTION}" if name else LONG_RETENTION
    return ServiceTier(name[:60] or None, fields.get("inference_geo") == "us")


def read_tokens(provider: Provider, usage: dict[str, Any]) -> Tokens | None:
    """None if it has no counts. Every request has input, so none at all means no counts."""
    sent, made = _names(usage)
    if not (_is_count(usage.get(sent)) and _is_count(usage.get(made))):
        return None
    if provider == "anthropic":  # its input leaves out what the cache served
        written = _count(usage, "cache_creation_input_tokens")
        long = min(_count(table(usage, "cache_creation"), "ephemeral_1h_input_tokens"), written)
        tokens = Tokens(
            input=usage[sent],
            cache_read=_count(usage, "cache_read_input_tokens"),
            cache_write=written - long,
            cache_write_1h=long,
            output=usage[made],
        )
    else:
        details = table(usage, f"{sent}_details")
        read = _count(details, "cached_tokens")
        written = _count(details, "cache_write_tokens")
        fresh = max(usage[sent] - read - written, 0)
        tokens = Tokens(input=fresh, cache_read=read, cache_write=written, output=usage[made])
    return tokens if tokens.sent else None


def read_compactions(provider: Provider, usage: dict[str, Any]) -> list[Tokens]:
    """Summaries that the provider wrote on the way. It bills them, outside the main counts."""
    iterations = usage.get("iterations")
    found = []
    for iteration in iterations if isinstance(iterations, list) else ():
        if isinstance(iteration, dict) and iteration.get("type") == "compaction":
            if tokens := read_tokens(provider, iteration):
                found.append(tokens)
    return found


def bills_cache_writes(provider: Provider, usage: dict[str, Any]) -> bool:
    sent, _ = _names(usage)
    return provider == "anthropic" or "cache_write_tokens" in table(usage, f"{sent}_details")


def _names(usage: dict[str, Any]) -> tuple[str, str]:
    if "prompt_tokens" in usage:
        return "prompt_tokens", "completion_tokens"
    return "input_tokens", "output_tokens"


def _is_count(value: object) -> bool:
    return type(value) is int and 0 <= value < MOST_TOKENS


def _count(parent: dict[str, Any], key: str) -> int:
    return int(parent[key]) if _is_count(parent.get(key)) else 0
