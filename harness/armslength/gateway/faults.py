"""What a provider's error means. It is the agent's doing only where the error says so."""

import math
import re
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from armslength.gateway.untrusted_json import table
from armslength.gateway.wire import PROVIDERS
from armslength.gateway.wire.wire_values import ErrorCodes

Cause = Literal[
    "request",  # the request itself was wrong
    "refusal",  # the provider's safety systems blocked it
    "overload",  # the provider is busy, or limits the rate
    "outage",  # any other failure, and any that is not understood
    "refused_key",  # the key, its credit or the model's name
    "usage_limit",  # a subscription's
]


def _any_providers(codes_of: Callable[[ErrorCodes], tuple[str, ...]]) -> re.Pattern[str]:
    """A proxy may pass on the error of any provider behind it."""
    patterns: list[str] = []
    for provider in PROVIDERS.values():
        patterns += codes_of(provider.error_codes)
    return re.compile("|".join(patterns))


REFUSAL_CODE = _any_providers(lambda codes: codes.refusal)
KEY_CODE = _any_providers(lambda codes: codes.bad_key)
OVERLOAD_CODE = _any_providers(lambda codes: codes.overload)
REQUEST_CODE = _any_providers(lambda codes: codes.bad_request)
BILLING_CODE = re.compile(r"billing|quota|credit|budget|spend|payment|balance|deactivated")
AGENTS_PARTS = ("input", "messages", "tools")  # of a request
GENERAL_REQUEST_TYPES = ("invalid_request_error", "badrequesterror", "invalid_argument")

# Anthropic and some proxies give these errors no code of their own, so only their words tell.
FILTER_WORDS = re.compile(
    r"content[ _]?(filter|policy)|output (was )?blocked|usage polic|safety reasons"
    r"|(blocked|rejected|flagged).{0,60}safety"
)
ACCOUNT_WORDS = re.compile(
    r"credit balance|insufficient_quota|usage limit|has been disabled"
    r"|spend(ing)? cap\b|credits are depleted"
    r"|\b(account|organization|key)\b.{0,30}(suspended|deactivated|blocked|expired|revoked)"
)
MONEY_WORDS = re.compile(
    r"\b(billing|credits?|quota|spend(ing)?|payment|balance|funds)\b|budget.{0,20}exceeded"
)
TOO_LONG_WORDS = re.compile(
    r"(prompt|input|request) (is )?too (long|large)|context[ _]?(length|window|size|limit)"
    r"|input token count.{0,20} exceeds|payload size exceeds"
)
UNKNOWN_MODEL_WORDS = re.compile(
    r"model_not_found|(invalid|unknown|no such|not a valid) model\b|model identifier is invalid"
    r"|\bmodel\b[^,;]{0,80}(does not exist|not found)"
)
# A place in the request, or something in it that the agent's work put there.
REQUEST_WORDS = re.compile(
    r"\b(messages|contents|input|tools|system)(\.\d|\[\d|: )|\b(images?|pdf|tool_use|tool_result)\b"
    r"|not valid json|(call|tool) output|function (call|response)"
)


@dataclass(frozen=True)
class ProviderError:
    """An error as any provider writes it. Its texts are in lower case."""

    status: int | None  # None if it came inside an answer that had begun well
    type: str
    code: str
    message: str
    parameter: str
    retry_delay_s: float = 0  # how long its body says to wait

    @classmethod
    def read(cls, status: int | None, document: dict[str, Any], text: bytes) -> Self:
        error = table(document, "error") or document
        message = error.get("message") or text[:2000].decode(errors="replace")
        return cls(
            status=status,
            type=_type_of(error).lower(),
            code=_code_of(error).lower(),
            message=str(message).lower(),
            parameter=str(error.get("param") or ""),
            retry_delay_s=max(provider.retry_delay_s(error) for provider in PROVIDERS.values()),
        )

    @property
    def name(self) -> str:
        return (self.code or self.type)[:60]

    @property
    def cause(self) -> Cause:
        """As far as the error alone shows it."""
        if self._is_about_the_account():
            if self.status == 429 and "usage limit" in self.message:
                return "usage_limit"
            return "refused_key"
        if self._is_refusal():
            return "refusal"
        if self.status in (429, 503, 529) or OVERLOAD_CODE.search(f"{self.type} {self.code}"):
            return "overload"
        if self._is_about_the_request():
            return "request"
        return "outage"

    @property
    def is_unknown_model(self) -> bool:
        """Or an unknown path. Some proxies say so with a 400."""
        if self.status == 404:
            return True
        words = f"{self.code} {self.message}"
        return self.status in (400, 422) and bool(UNKNOWN_MODEL_WORDS.search(words))

    def _is_about_the_account(self) -> bool:
        if self.status in (401, 402) or KEY_CODE.fullmatch(self.name):
            return True
        if BILLING_CODE.search(f"{self.type} {self.code}"):
            return True
        if self.status in (None, 400, 403, 429) and ACCOUNT_WORDS.search(self.message):
            return True
        return self.status == 400 and bool(MONEY_WORDS.search(self.message))

    def _is_refusal(self) -> bool:
        if self.status not in (None, 400, 403):
            return False
        if REFUSAL_CODE.fullmatch(self.name):
            return True
        return self.type != "server_error" and bool(FILTER_WORDS.search(self.message))

    def _is_about_the_request(self) -> bool:
        if self.status == 413:
            return True
        if self.status not in (None, 400, 422):
            return False
        if REQUEST_CODE.fullmatch(self.name) or TOO_LONG_WORDS.search(self.message):
            return True
        # Providers and proxies give these types to faults of their own too.
        if self.type not in GENERAL_REQUEST_TYPES:
            return False
        if self.code:  # and it is none that is known
            return False
        return self.parameter.startswith(AGENTS_PARTS) or bool(REQUEST_WORDS.search(self.message))


def cause_of(
    error: ProviderError, headers: Mapping[str, str], model: str, served: Collection[str]
) -> Cause:
    """`served` are the models that have answered this attempt."""
    if error.status == 429 and _subscription_is_spent(headers):
        return "usage_limit"
    cause = error.cause
    if cause == "outage" and not served and (error.status == 403 or error.is_unknown_model):
        return "refused_key"
    if cause == "outage" and error.status == 404 and model not in served:
        return "request"  # the agent chose another model, which does not exist
    if cause == "request" and not served:
        return "outage"  # the agent has had no turn, so its set-up may be at fault
    return cause


def retry_time(error: ProviderError, headers: Mapping[str, str]) -> float:
    """When the provider says that it will serve again, in Unix time. 0 if it does not say."""
    for provider in PROVIDERS.values():
        reset = _number(provider.subscription_reset(headers))
        if reset and provider.subscription_is_spent(headers):
            return reset
    wait_s = _number(headers.get("retry-after-ms")) / 1000 or _number(headers.get("retry-after"))
    wait_s = wait_s or error.retry_delay_s
    return time.time() + wait_s if wait_s else 0


def _subscription_is_spent(headers: Mapping[str, str]) -> bool:
    return any(provider.subscription_is_spent(headers) for provider in PROVIDERS.values())


def _type_of(error: dict[str, Any]) -> str:
    kinds = [error.get("type"), *(each.error_type(error) for each in PROVIDERS.values())]
    return str(next(filter(None, kinds), ""))


def _code_of(error: dict[str, Any]) -> str:
    for provider in PROVIDERS.values():
        code = provider.error_code(error)
        if code:
            return code
    return ""


def _number(text: str | None) -> float:
    try:
        number = float(text or 0)
    except ValueError:
        return 0
    return number if 0 < number < math.inf else 0
