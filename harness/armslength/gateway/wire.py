"""The providers' HTTP formats, as far as the gateway has to understand them."""

import json
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, Literal, Protocol

Provider = Literal["anthropic", "openai"]

MODEL_CALLS: dict[str, Provider] = {
    "/v1/messages": "anthropic",
    "/v1/responses": "openai",
    "/v1/responses/compact": "openai",
    "/v1/chat/completions": "openai",
}
# The request caused these, so they are the agent's result and no outage.
REQUEST_ERROR_CODES = ("context_length_exceeded", "invalid_prompt")
BILLING_WORDS = (b"credit balance", b"insufficient_quota", b"usage limit")
LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete")


@dataclass(frozen=True)
class Call:
    provider: Provider
    method: str
    target: str  # path and query
    headers: Mapping[str, str]  # lower-case, and without the sandbox's token
    body: bytes


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    chunks: AsyncIterator[bytes]


class Upstream(Protocol):
    def send(self, call: Call) -> AbstractAsyncContextManager[Reply]: ...


class UpstreamUnreachable(Exception):
    """The connection failed or broke. The message is safe to store."""


def provider_for(method: str, path: str, headers: Mapping[str, str]) -> Provider | None:
    """None for all that is not forwarded: the key could also read files and batches."""
    if (method, path) == ("GET", "/v1/models"):
        return "anthropic" if "anthropic-version" in headers else "openai"
    if (method, path) == ("POST", "/v1/messages/count_tokens"):
        return "anthropic"
    return MODEL_CALLS.get(path) if method == "POST" else None


def error_body(kind: str, message: str) -> bytes:
    """In a shape that both providers' clients read."""
    return json.dumps({"type": "error", "error": {"type": kind, "message": message}}).encode()


def json_object(text: bytes) -> dict[str, Any]:
    """The object in untrusted text, or an empty one."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def is_account_fault(status: int, body: bytes, answered_before: bool) -> bool:
    """Whether every later request would fail too: a bad key, no credit, an unknown model."""
    if status in (400, 429):
        return any(words in body for words in BILLING_WORDS)
    return status in (401, 402, 403) or (status == 404 and not answered_before)


def is_upstream_fault(status: int, answered_before: bool) -> bool:
    """A bad request is the agent's own doing, unless the upstream has accepted none at all."""
    return status in (408, 429) or not 400 <= status < 500 or not answered_before


class StreamWatch:
    """Follows server-sent events, to tell a whole answer from a cut or failed one."""

    def __init__(self) -> None:
        self.ended = False
        self.error: str | None = None
        self._partial = b""

    def feed(self, chunk: bytes) -> None:
        *lines, self._partial = (self._partial + chunk).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                self._read(line[5:].strip())

    def _read(self, data: bytes) -> None:
        event = json_object(data)
        kind = event.get("type")
        if kind in ("error", "response.failed") or event.get("error"):
            self.ended = True
            if not any(code.encode() in data for code in REQUEST_ERROR_CODES):
                failed = event["response"] if isinstance(event.get("response"), dict) else event
                self.error = json.dumps(failed.get("error") or event)[:300]
        elif kind in LAST_EVENTS or data == b"[DONE]":
            self.ended = True
        elif isinstance(choices := event.get("choices"), list):
            self.ended |= any(isinstance(c, dict) and c.get("finish_reason") for c in choices)
