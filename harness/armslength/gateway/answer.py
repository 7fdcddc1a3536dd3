"""Follows an answer as it passes: whether it came whole, and the tokens that it reports."""

import json
from typing import Any

from armslength.gateway.wire import Provider, json_object
from armslength.study.usage import Tokens

# The request caused these, so they are the agent's result and no outage.
REQUEST_ERROR_CODES = (b"context_length_exceeded", b"invalid_prompt")
LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete")


class Answer:
    """Server-sent events, or one JSON document."""

    def __init__(self, provider: Provider) -> None:
        self.ended = False
        self.had_last_event = False  # a chat answer ends before that, with its counts still due
        self.error: str | None = None
        self.size = 0
        self.events = 0  # without those that only keep the connection alive
        self._provider, self._usage = provider, dict[str, Any]()
        self._unread, self._is_stream = bytearray(), False

    def feed(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self._unread += chunk
        if b"\n" in chunk and not self._unread[:100].lstrip().startswith(b"{"):
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                if line.startswith(b"data:"):
                    self._is_stream = True
                    self._read(bytes(line[5:].strip()))

    def finish(self) -> None:
        """The upstream has sent all that it will."""
        if not self._is_stream and json_object(document := bytes(self._unread)):
            self._read(document)
            self.ended = True
        self.feed(b"\n")

    def _read(self, data: bytes) -> None:
        event = json_object(data)
        kind = event.get("type")
        self.events += kind not in ("ping", "keepalive")
        whole = _table(event, "message") or _table(event, "response") or event
        # Anthropic's later counts are totals that replace the earlier ones.
        self._usage |= {key: n for key, n in _table(whole, "usage").items() if n is not None}
        if kind in ("error", "response.failed") or event.get("error"):
            self.ended = self.had_last_event = True
            if not any(code in data for code in REQUEST_ERROR_CODES):
                self.error = json.dumps(whole.get("error") or event)[:300]
        elif kind in LAST_EVENTS or data == b"[DONE]":
            self.ended = self.had_last_event = True
        elif isinstance(choices := event.get("choices"), list):
            self.ended |= any(isinstance(c, dict) and c.get("finish_reason") for c in choices)

    @property
    def tokens(self) -> Tokens | None:
        usage = self._usage
        sent, made = ("input_tokens", "output_tokens")
        if "prompt_tokens" in usage:
            sent, made = ("prompt_tokens", "completion_tokens")
        if not (isinstance(usage.get(sent), int) and isinstance(usage.get(made), int)):
            return None
        if self._provider == "anthropic":  # its input leaves out what the cache served
            written = _count(usage, "cache_creation_input_tokens")
            long = min(
                _count(_table(usage, "cache_creation"), "ephemeral_1h_input_tokens"), written
            )
            return Tokens(
                input=_count(usage, sent),
                cache_read=_count(usage, "cache_read_input_tokens"),
                cache_write=written - long,
                cache_write_1h=long,
                output=_count(usage, made),
            )
        details = _table(usage, f"{sent}_details")
        read = _count(details, "cached_tokens")
        written = _count(details, "cache_write_tokens")
        fresh = max(_count(usage, sent) - read - written, 0)
        return Tokens(input=fresh, cache_read=read, cache_write=written, output=_count(usage, made))


def _table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    return value if isinstance(value := parent.get(key), dict) else {}


def _count(parent: dict[str, Any], key: str) -> int:
    return max(value, 0) if isinstance(value := parent.get(key), int) else 0
