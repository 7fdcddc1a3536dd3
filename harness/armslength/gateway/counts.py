"""The token counts and the tier that an answer reports."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from armslength.gateway.upstream import Provider
from armslength.gateway.wire import PROVIDERS
from armslength.gateway.wire.wire_values import ServiceTier
from armslength.results.usage import Tokens

STANDARD_TIER_NAMES = ("default", "standard", "auto", "on_demand", "unspecified")


def tier_of(provider: Provider, fields: Mapping[str, Any]) -> ServiceTier:
    """From a request's body, or from an answer's reported usage."""
    name = PROVIDERS[provider].tier_name(fields)
    if not isinstance(name, str) or name in STANDARD_TIER_NAMES:
        name = ""
    tier = ServiceTier(name or None)
    for any_provider in PROVIDERS.values():  # a proxy passes on the surcharges of the one behind it
        tier = any_provider.add_surcharges(tier, fields)
    if tier.name:
        return replace(tier, name=tier.name[:60])
    return tier


def read_tokens(provider: Provider, usage: dict[str, Any]) -> Tokens | None:
    """None if it has no counts. Every request has input, so none at all means no counts."""
    tokens = PROVIDERS[provider].tokens(usage)
    if tokens and tokens.sent:
        return tokens
    return None


def read_tokens_billed_apart(provider: Provider, usage: dict[str, Any]) -> list[Tokens]:
    """Of work that is left out of the main counts, whichever provider did it behind a proxy."""
    found = []
    for any_provider in PROVIDERS.values():
        for other_usage in any_provider.usage_billed_apart(usage):
            tokens = read_tokens(provider, other_usage)
            if tokens:
                found.append(tokens)
    return found
