"""OpenAI: what its Responses and Chat Completions APIs share."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from armslength.gateway.untrusted_json import table
from armslength.gateway.wire.answer_reader import AnswerReader, AnswerState
from armslength.gateway.wire.model_provider import (
    ModelProvider,
    count_keys,
    count_or_zero,
    is_count,
)
from armslength.gateway.wire.openai_setup import OpenAISetup
from armslength.gateway.wire.wire_values import ErrorCodes, ServiceTier
from armslength.results.usage import Tokens

LONG_RETENTION = "12h-cache"


class OpenAIProvider(ModelProvider):
    """OpenAI's accounts, errors and billing, which local servers imitate."""

    name = "openai"
    base_url_variable = "OPENAI_BASE_URL"
    default_base_url = "https://api.openai.com/v1"
    base_url_suffix = "/v1"
    key_variables = ("CODEX_API_KEY", "OPENAI_API_KEY")
    api_key_variable = "OPENAI_API_KEY"
    key_headers = ("authorization",)
    setup = OpenAISetup()
    serves_other_models = True
    error_codes = ErrorCodes(
        bad_key=("invalid_api_key",),
        refusal=(r"\w+_policy(_violation)?", "content_filter", "invalid_prompt"),
        bad_request=(
            "context_length_exceeded",
            "exceed_context_size_error",
            r"\w+_above_max_length",
            "invalid_(value|type|function_parameters)",
            r"\w*image\w*",
        ),
        overload=("overloaded", "rate_limit", "slow_down"),
    )

    tier_key = "service_tier"
    unasked_tier = ServiceTier("priority")
    caches_output = True
    caches_across_agents = True

    def error_code(self, error: dict[str, Any]) -> str | None:
        code = error.get("code")
        if not isinstance(code, str) or code.isdecimal():  # some proxies repeat the status
            return None
        return code

    def tokens(self, usage: dict[str, Any]) -> Tokens | None:
        input_key, output_key = count_keys(usage)
        if not (is_count(usage.get(input_key)) and is_count(usage.get(output_key))):
            return None
        details = _input_details(usage)
        read = count_or_zero(details, "cached_tokens")
        written = count_or_zero(details, "cache_write_tokens")
        fresh = max(usage[input_key] - read - written, 0)  # its input includes the cache's part
        return Tokens(input=fresh, cache_read=read, cache_write=written, output=usage[output_key])

    def add_surcharges(self, tier: ServiceTier, fields: Mapping[str, Any]) -> ServiceTier:
        writes = table(table(fields, "input_tokens_details"), "cache_write_tokens_details")
        if not count_or_zero(writes, "ttl_12h_tokens"):
            return tier
        name = f"{tier.name}+{LONG_RETENTION}" if tier.name else LONG_RETENTION
        return replace(tier, name=name)

    def bills_cache_writes(self, usage: dict[str, Any]) -> bool:
        return "cache_write_tokens" in _input_details(usage)


class OpenAIReader(AnswerReader):
    """What the readers of both APIs do alike."""

    idle_events = ("keepalive",)

    def read_stop_reason(self, part: dict[str, Any], state: AnswerState) -> None:
        reason = part.get("finish_reason") or table(part, "incomplete_details").get("reason")
        if reason == "content_filter":
            state.refusal = "content_filter"


def _input_details(usage: dict[str, Any]) -> dict[str, Any]:
    input_key, _ = count_keys(usage)
    return table(usage, f"{input_key}_details")
