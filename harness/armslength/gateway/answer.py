"""Follows an answer as it passes: how it ended, and the usage that it reports."""

import json
from typing import Any

from armslength.gateway import counts
from armslength.gateway.event_stream import event_data, is_comment
from armslength.gateway.faults import ProviderError
from armslength.gateway.untrusted_json import json_object, json_objects, strings, table
from armslength.gateway.upstream import Provider
from armslength.gateway.wire import PROVIDERS, WIRE_FORMATS
from armslength.gateway.wire.answer_reader import AnswerEvent, AnswerState
from armslength.gateway.wire.wire_values import ServiceTier
from armslength.results.usage import Tokens

OPENING_COUNT = 10  # the most output tokens that an answer reports as it opens
MUCH_TEXT = 1000  # characters


class Answer(AnswerState):
    """A model's answer, as server-sent events, as a list of events or as one JSON document."""

    def __init__(self, provider: Provider) -> None:
        super().__init__()
        self.provider = provider
        self.failure: ProviderError | None = None
        self.error: str | None = None  # that failure, in the provider's words
        self.model: str | None = None
        self.usage: dict[str, Any] = {}
        self.tokens: Tokens | None = None
        self.size = 0
        self.events = 0  # without those that only keep the connection alive
        self._readers = [wire_format.answer_reader() for wire_format in WIRE_FORMATS]
        self._unread = bytearray()
        self._is_stream = False
        self._characters_written = 0

    def feed(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self._unread += chunk
        is_document = self._unread[:100].lstrip().startswith((b"{", b"["))
        if is_document or b"\n" not in chunk:
            return
        *lines, self._unread = self._unread.split(b"\n")
        for line in lines:
            data = event_data(line)
            if data is not None:
                self._is_stream = True
                self._read(data)
            elif is_comment(line):  # it keeps the agent waiting
                self.is_under_way = True

    def finish(self) -> None:
        """The upstream has sent all that it will."""
        document = {} if self._is_stream else json_object(bytes(self._unread))
        if document:
            self._read(bytes(self._unread))
            for reader in self._readers:
                if not document.keys().isdisjoint(reader.document_keys):
                    self.ended = True
        elif not self._is_stream:  # Google streams one list, unless it is asked for events
            for event in json_objects(bytes(self._unread)):
                self._read(json.dumps(event).encode())
        self.feed(b"\n")

    @property
    def is_whole(self) -> bool:
        return self.ended and not self.failure and not self.is_cut_short

    @property
    def is_cut_short(self) -> bool:
        """It ends with no reason why the model stopped, as when a proxy closes a broken answer."""
        return any(reader.is_cut_short(self) for reader in self._readers)

    @property
    def has_output_count(self) -> bool:
        """False if much was written, and the count is still the one that the answer opened with."""
        if not self.tokens:
            return False
        return self.tokens.output > OPENING_COUNT or self._characters_written < MUCH_TEXT

    @property
    def tier(self) -> ServiceTier:
        return counts.tier_of(self.provider, self.usage)

    def _read(self, data: bytes) -> None:
        event = self._parse(data)
        is_idle = any(event.type in reader.idle_events for reader in self._readers)
        if not is_idle:
            self.events += 1
        self._read_usage(event.subject)
        if any(reader.is_error(event) for reader in self._readers):
            self._read_error(event.subject, data)
            return
        for reader in self._readers:
            reader.follow(event, self)
        self._read_output(event, is_idle)
        self._read_ending(event)

    def _parse(self, data: bytes) -> AnswerEvent:
        fields = json_object(data)
        for reader in self._readers:
            if reader.wrapper_key and table(fields, reader.wrapper_key):
                return AnswerEvent(data, fields, subject=fields[reader.wrapper_key])
        return AnswerEvent(data, fields, subject=fields)

    def _read_usage(self, subject: dict[str, Any]) -> None:
        provider = PROVIDERS[self.provider]
        model = provider.answering_model(subject)
        if isinstance(model, str):
            self.model = model[:200]
        has_changed = False
        # Later counts are totals that replace the earlier ones.
        for key, value in provider.reported_usage(subject).items():
            if value or (value is not None and key not in self.usage):
                self.usage[key] = value
                has_changed = True
        if has_changed:
            self.tokens = counts.read_tokens(self.provider, self.usage)
            self.has_counts = self.tokens is not None

    def _read_output(self, event: AnswerEvent, is_idle: bool) -> None:
        is_opening = False
        is_without_output = is_idle
        written = [event.fields.get("delta")]
        for reader in self._readers:
            is_opening |= event.type in reader.opening_events
            is_without_output |= event.type in reader.other_events_without_output
            self.has_output |= reader.has_output(event)
            written.append(reader.written(event))
        if not is_opening:
            self.is_under_way |= self._is_stream
            self.has_output |= not is_without_output
        self._characters_written += sum(map(len, strings(written)))

    def _read_ending(self, event: AnswerEvent) -> None:
        self._read_stop_reason(table(event.fields, "delta") or event.subject)
        for reader in self._readers:
            if reader.is_last(event):
                self.ended = self.had_last_event = True
            for choice in reader.finished_choices(event):
                self.ended = True
                self._read_stop_reason(choice.fields)
                if choice.failed:
                    self._read_error(choice.fields, event.data)

    def _read_stop_reason(self, part: dict[str, Any]) -> None:
        for reader in self._readers:
            reader.read_stop_reason(part, self)

    def _read_error(self, subject: dict[str, Any], data: bytes) -> None:
        self.ended = self.had_last_event = self.has_failed = True
        self.failure = ProviderError.read(None, subject, data)
        self.error = json.dumps(subject.get("error") or subject)[:300]
        if self.failure.cause == "refusal":
            self.refusal = self.failure.name
