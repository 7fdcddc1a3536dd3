"""The interface of a provider: what all of its APIs share. Its input may be any JSON."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from armslength.gateway.untrusted_json import table
from armslength.gateway.upstream import Call
from armslength.gateway.wire.provider_setup import ProviderSetup
from armslength.gateway.wire.wire_values import ErrorCodes, ServiceTier, Subscription
from armslength.results.usage import Tokens

MOST_TOKENS = 10**10


class ModelProvider(ABC):
    """A provider's accounts, errors and billing. A default is what most providers do."""

    name: str  # also its id in the `genai_prices` list

    # Accounts.

    base_url_variable: str
    default_base_url: str
    base_url_suffix = ""  # the start of each path, if by convention the base URL has it already
    key_variables: tuple[str, ...]  # in the order of precedence that its maker's agent gives them
    api_key_variable: str  # the one to recommend
    key_headers: tuple[str, ...]
    key_parameters: tuple[str, ...] = ()  # of a query, in which its clients may send the key
    subscription: Subscription | None = None
    setup = ProviderSetup()
    model_prefixes: tuple[str, ...] = ()  # a model that is named so is always this provider's
    serves_other_models = False  # local servers imitate it, so it gets any unknown model
    serves_only_its_models = False  # so its key, which may be set for other work, pays for no other

    def credential(self, variable: str, key: str) -> dict[str, str]:
        """The headers that carry a key from that variable."""
        return {"authorization": f"Bearer {key}"}

    # Errors.

    error_codes: ErrorCodes

    def error_code(self, error: dict[str, Any]) -> str | None:
        """An error's own code, which is more exact than its type."""
        return None

    def error_type(self, error: dict[str, Any]) -> str | None:
        """An error's general kind, if it is not under `type`."""
        return None

    def retry_delay_s(self, error: dict[str, Any]) -> float:
        """How long an error's own body says to wait. 0 if it does not say."""
        return 0

    def error_body(self, kind: str, message: str) -> bytes:
        """An error of the gateway's own, as this provider's clients read it."""
        return common_error_body(kind, message)

    def broken_stream_ending(self, message: str) -> bytes | None:
        """What makes its clients ask again in mid-answer. None if a broken connection does."""
        return None

    def subscription_is_spent(self, headers: Mapping[str, str]) -> bool:
        return False

    def subscription_reset(self, headers: Mapping[str, str]) -> str | None:
        """When a spent subscription will serve again, in Unix time."""
        return None

    # Billing.

    tier_key: str  # the field that names the tier in the price list
    unasked_tier: ServiceTier  # what an account's own settings can give to any request
    caches_output = False  # its cache may also hold what the model wrote
    caches_across_agents = False  # its cache serves the main agent's instructions to subagents

    def requested_model(self, call: Call, request: Mapping[str, Any]) -> object:
        return request.get("model")

    def answering_model(self, answer: dict[str, Any]) -> object:
        return answer.get("model")

    def reported_usage(self, answer: dict[str, Any]) -> dict[str, Any]:
        """The fields from which tokens and the tier are read."""
        return {"service_tier": answer.get("service_tier"), **table(answer, "usage")}

    def tier_name(self, fields: Mapping[str, Any]) -> object:
        """From a request's body, or from an answer's reported usage."""
        return fields.get(self.tier_key)

    @abstractmethod
    def tokens(self, usage: dict[str, Any]) -> Tokens | None:
        """None if the counts are missing or are not plausible."""

    @abstractmethod
    def add_surcharges(self, tier: ServiceTier, fields: Mapping[str, Any]) -> ServiceTier:
        """The tier, with whatever else in a request or its usage changes the price."""

    @abstractmethod
    def bills_cache_writes(self, usage: dict[str, Any]) -> bool: ...

    def usage_billed_apart(self, usage: dict[str, Any]) -> list[dict[str, Any]]:
        """The usage of work that is billed but left out of the main counts."""
        return []

    def asks_for_hour_long_cache(self, body: bytes) -> bool:
        return False


def common_error_body(kind: str, message: str) -> bytes:
    """An error in a shape that most clients read."""
    return json.dumps({"type": "error", "error": {"type": kind, "message": message}}).encode()


def count_keys(usage: dict[str, Any]) -> tuple[str, str]:
    """The keys of the input and output counts. Proxies use either pair for any provider."""
    if "prompt_tokens" in usage:
        return "prompt_tokens", "completion_tokens"
    return "input_tokens", "output_tokens"


def is_count(value: object) -> bool:
    return type(value) is int and 0 <= value < MOST_TOKENS


def count_or_zero(parent: dict[str, Any], key: str) -> int:
    return int(parent[key]) if is_count(parent.get(key)) else 0
