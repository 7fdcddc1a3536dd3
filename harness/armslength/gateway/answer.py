"""Follows an answer as it passes: how it ended, and the usage that it reports."""

import json
from typing import Any

from armslength.gateway import counts
from armslength.gateway.faults import ProviderError
from armslength.gateway.untrusted_json import json_object, strings, table
from armslength.gateway.upstream import Provider
from armslength.results.usage import Tokens

OPENING_EVENTS = ("message_start", "response.created", "response.queued", "response.in_progress")
IDLE_EVENTS = ("ping", "keepalive")
ERROR_EVENTS = ("error", "response.failed")
LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete")
NO_OUTPUT_EVENTS = (*OPENING_EVENTS, *IDLE_EVENTS, "message_delta", "message_stop", "message")
MODELS_REASONS = ("max_output_tokens", "max_tokens", "max_messages", "content_filter")
OPENING_COUNT = 10  # output tokens, at most
MUCH_TEXT = 1000  # characters


class Answer:
    """Server-sent events, or one JSON document."""

    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        self.ended = False
        self.had_last_event = False  # a chat answer ends before that, with its counts still due
        self.is_under_way = False  # it is a stream that has more than its opening events
        self.has_output = False
        self.has_stop_reason = False
        self.failure: ProviderError | None = None
        self.error: str | None = None  # that failure, in the provider's words
        self.refusal: str | None = None  # the category, if safety systems blocked the answer
        self.model: str | None = None
        self.usage: dict[str, Any] = {}
        self.size = 0
        self.events = 0  # without those that only keep the connection alive
        self._unread = bytearray()
        self._is_stream = False
        self._is_message = False  # in Anthropic's format
        self._has_blocks = False
        self._is_empty_response = False
        self._is_chat = False
        self._written = 0  # characters

    def feed(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self._unread += chunk
        if b"\n" in chunk and not self._unread[:100].lstrip().startswith(b"{"):
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                if line.startswith(b"data:"):
                    self._is_stream = True
                    self._read(bytes(line[5:].strip()))
                elif line.startswith(b":"):  # a comment, which keeps the agent waiting
                    self.is_under_way = True

    def finish(self) -> None:
        """The upstream has sent all that it will."""
        if not self._is_stream and (document := json_object(bytes(self._unread))):
            self._read(bytes(self._unread))
            self.ended |= not document.keys().isdisjoint(("content", "output", "choices", "usage"))
        self.feed(b"\n")

    @property
    def is_whole(self) -> bool:
        return self.ended and not self.failure and not self.is_cut_short

    @property
    def is_cut_short(self) -> bool:
        """It ends with no reason why the model stopped, as when a proxy closes a broken answer."""
        if self._is_empty_response:
            return True
        if self.has_stop_reason or self.failure or not (self.ended and self._is_message):
            return False
        return self._has_blocks or not self.has_output

    @property
    def has_output_count(self) -> bool:
        """False if much was written, and the count is still the one that the answer opened with."""
        tokens = self.tokens
        return bool(tokens and (tokens.output > OPENING_COUNT or self._written < MUCH_TEXT))

    @property
    def tokens(self) -> Tokens | None:
        return counts.read_tokens(self.provider, self.usage)

    @property
    def tier(self) -> counts.ServiceTier:
        return counts.tier_of(self.provider, self.usage)

    def _read(self, data: bytes) -> None:
        event = json_object(data)
        kind = event.get("type")
        whole = table(event, "message") or table(event, "response") or event
        self.events += kind not in IDLE_EVENTS
        self._read_usage(whole)
        if kind in ERROR_EVENTS or event.get("error") or _has_failed(whole):
            self._read_error(whole, data)
            return
        self.is_under_way |= self._is_stream and kind not in OPENING_EVENTS
        if kind == "response.completed" and whole.get("output") == [] and not self.tokens:
            self._is_empty_response = not self.has_output
        if kind == "response.refusal.done":
            self.refusal = "no category"
        self.has_output |= bool(whole.get("content")) or kind not in NO_OUTPUT_EVENTS
        self.has_stop_reason |= kind == "message_delta"
        self._has_blocks |= kind == "content_block_start"
        self._is_message |= kind in ("message", "message_start")
        parts = [event.get("delta"), whole.get("content"), event.get("choices")]
        self._written += sum(map(len, strings(parts)))
        self._read_refusal(table(event, "delta") or whole)
        if kind in LAST_EVENTS or (data == b"[DONE]" and self._is_chat):
            self.ended = self.had_last_event = True
        choices = event.get("choices")
        self._is_chat |= choices is not None
        for choice in choices if isinstance(choices, list) else ():
            if isinstance(choice, dict) and choice.get("finish_reason"):
                self.ended = True
                self._read_refusal(choice)
                if choice["finish_reason"] == "error":
                    self._read_error(choice, data)

    def _read_usage(self, whole: dict[str, Any]) -> None:
        if isinstance(whole.get("model"), str):
            self.model = whole["model"][:200]
        reported = {"service_tier": whole.get("service_tier"), **table(whole, "usage")}
        # Anthropic's later counts are totals that replace the earlier ones.
        for key, value in reported.items():
            if value or (value is not None and key not in self.usage):
                self.usage[key] = value

    def _read_error(self, whole: dict[str, Any], data: bytes) -> None:
        self.ended = self.had_last_event = True
        self.failure = ProviderError.read(None, whole, data)
        self.error = json.dumps(whole.get("error") or whole)[:300]
        if self.failure.cause == "refusal":
            self.refusal = self.failure.name

    def _read_refusal(self, part: dict[str, Any]) -> None:
        self.has_stop_reason |= bool(part.get("stop_reason"))
        if part.get("stop_reason") == "refusal":
            self.refusal = str(table(part, "stop_details").get("category") or "no category")[:60]
        reason = part.get("finish_reason") or table(part, "incomplete_details").get("reason")
        if reason == "content_filter":
            self.refusal = "content_filter"


def _has_failed(response: dict[str, Any]) -> bool:
    """In OpenAI's format, whatever event brings it."""
    reason = table(response, "incomplete_details").get("reason")
    if reason and reason not in MODELS_REASONS:
        return True
    return response.get("status") in ("failed", "cancelled")
