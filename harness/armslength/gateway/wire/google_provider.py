"""Google: the accounts, errors and billing of its Gemini API."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from armslength.gateway.untrusted_json import objects, table
from armslength.gateway.upstream import Call
from armslength.gateway.wire.google_setup import GoogleSetup
from armslength.gateway.wire.model_provider import ModelProvider, count_or_zero, is_count
from armslength.gateway.wire.wire_values import STANDARD_TIER, ErrorCodes, ServiceTier
from armslength.results.usage import Tokens

MODELS_PATH = r"/v1(?:beta|alpha)?/models"
# A proxy's names may have slashes. None may lead to another path.
MODEL_PATH = re.compile(rf"{MODELS_PATH}/(?P<model>(?:\w[\w.@:-]*/)*\w[\w.@:-]*):(?P<method>\w+)")
DAILY_QUOTA = re.compile("PerDay|Daily")
RETRY_DELAY = re.compile(r"(\d{1,9}(?:\.\d+)?)s")
# The status and its name, for each kind of error that the gateway makes itself.
OWN_ERRORS = {
    "authentication_error": (401, "UNAUTHENTICATED"),
    "not_found_error": (404, "NOT_FOUND"),
    "api_error": (502, "UNAVAILABLE"),
}


class GoogleProvider(ModelProvider):
    """The Gemini API, with a key from Google AI Studio."""

    name = "google"
    base_url_variable = "GOOGLE_GEMINI_BASE_URL"
    default_base_url = "https://generativelanguage.googleapis.com"
    # Not GOOGLE_API_KEY: Gemini CLI takes that for Vertex AI's, and other products use it too.
    key_variables = ("GEMINI_API_KEY",)
    api_key_variable = "GEMINI_API_KEY"
    key_headers = ("x-goog-api-key",)
    key_parameters = ("key",)
    setup = GoogleSetup()
    model_prefixes = ("gemini", "google/gemini")
    serves_only_its_models = True
    error_codes = ErrorCodes(
        bad_key=(
            r"api_key_\w+",
            "unauthenticated",
            "permission_denied",
            "failed_precondition",  # the account's country or plan is not served
            "service_disabled",
            "consumer_suspended",
            "pup_limited_disabled",  # the account broke the policy on prohibited use
        ),
        overload=("^resource_exhausted", "^unavailable"),
    )

    tier_key = "service_tier"
    unasked_tier = STANDARD_TIER

    def credential(self, variable: str, key: str) -> dict[str, str]:
        return {"x-goog-api-key": key}

    def error_code(self, error: dict[str, Any]) -> str | None:
        """Its limits for a minute and for a day have the same status and the same words."""
        for failure in _details(error, "QuotaFailure"):
            for violation in objects(failure.get("violations")):
                if DAILY_QUOTA.search(str(violation.get("quotaId"))):
                    return "daily_quota"
        for info in _details(error, "ErrorInfo"):
            if isinstance(info.get("reason"), str):
                return str(info["reason"])
        return None

    def error_type(self, error: dict[str, Any]) -> str | None:
        status = error.get("status")
        return status if isinstance(status, str) and status.isupper() else None

    def retry_delay_s(self, error: dict[str, Any]) -> float:
        for info in _details(error, "RetryInfo"):
            delay = RETRY_DELAY.fullmatch(str(info.get("retryDelay")))
            if delay:
                return float(delay[1])
        return 0

    def error_body(self, kind: str, message: str) -> bytes:
        code, status = OWN_ERRORS.get(kind, (400, "INVALID_ARGUMENT"))
        return json.dumps({"error": {"code": code, "message": message, "status": status}}).encode()

    def broken_stream_ending(self, message: str) -> bytes | None:
        """An error that is no event, as Google sends it. Gemini CLI gives up on anything else."""
        return self.error_body("api_error", message)

    def requested_model(self, call: Call, request: Mapping[str, Any]) -> object:
        path = MODEL_PATH.fullmatch(call.path)
        return path["model"] if path else None

    def answering_model(self, answer: dict[str, Any]) -> object:
        return answer.get("modelVersion")

    def reported_usage(self, answer: dict[str, Any]) -> dict[str, Any]:
        return table(answer, "usageMetadata")

    def tier_name(self, fields: Mapping[str, Any]) -> object:
        name = field_of(fields, "serviceTier")
        return name.lower() if isinstance(name, str) else None

    def tokens(self, usage: dict[str, Any]) -> Tokens | None:
        """It leaves out any count that is zero."""
        counts = [value for key, value in usage.items() if key.endswith("TokenCount")]
        if not all(map(is_count, counts)) or "promptTokenCount" not in usage:
            return None
        if "candidatesTokenCount" not in usage and "totalTokenCount" not in usage:
            return None
        sent = usage["promptTokenCount"] + count_or_zero(usage, "toolUsePromptTokenCount")
        read = min(count_or_zero(usage, "cachedContentTokenCount"), sent)
        written = count_or_zero(usage, "candidatesTokenCount")
        output = written + count_or_zero(usage, "thoughtsTokenCount")
        # Some proxies count the thoughts among the candidates too, which the total shows.
        if usage.get("totalTokenCount") == sent + written:
            output = written
        return Tokens(input=sent - read, cache_read=read, output=output)

    def add_surcharges(self, tier: ServiceTier, fields: Mapping[str, Any]) -> ServiceTier:
        return tier

    def bills_cache_writes(self, usage: dict[str, Any]) -> bool:
        return False


def field_of(parent: Mapping[str, Any], name: str) -> object:
    """The API takes each field of a request as `thisName` or as `this_name`."""
    return parent.get(name, parent.get(snake_case(name)))


@lru_cache(maxsize=256)  # it is asked of every object in a conversation
def snake_case(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def _details(error: dict[str, Any], kind: str) -> list[dict[str, Any]]:
    wanted = f"type.googleapis.com/google.rpc.{kind}"
    return [detail for detail in objects(error.get("details")) if detail.get("@type") == wanted]
