"""The part of a wire format that follows an answer. Everything in an answer is untrusted."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

NO_CATEGORY = "no category"


@dataclass(frozen=True)
class AnswerEvent:
    """One event of a streamed answer, or all of an answer that is not streamed."""

    data: bytes
    fields: dict[str, Any]  # empty if the data is not a JSON object
    subject: dict[str, Any]  # the answer that the event wraps, or else its own fields

    @property
    def type(self) -> object:
        return self.fields.get("type")


@dataclass(eq=False)
class AnswerState:
    """What the events so far have shown. The readers of all formats share one."""

    ended: bool = False
    had_last_event: bool = False  # an answer may end before that, with its counts still due
    is_under_way: bool = False  # it is a stream that has more than its opening events
    has_output: bool = False
    has_counts: bool = False
    has_failed: bool = False
    refusal: str | None = None  # the category, if safety systems blocked the answer


@dataclass(frozen=True)
class FinishedChoice:
    """One of several alternative answers in an event, which says why the model stopped."""

    fields: dict[str, Any]
    failed: bool


class AnswerReader(ABC):
    """Recognises one API's events and ignores all others. Each answer gets a new one."""

    wrapper_key: str | None = None  # under which an event may hold the answer so far
    document_keys: tuple[str, ...] = ()  # any of them marks a JSON document as an answer
    # Types of event:
    opening_events: tuple[str, ...] = ()  # held back, so that a failure after them can be retried
    idle_events: tuple[str, ...] = ()  # they only keep the connection alive
    other_events_without_output: tuple[str, ...] = ()

    @abstractmethod
    def is_error(self, event: AnswerEvent) -> bool: ...

    @abstractmethod
    def is_last(self, event: AnswerEvent) -> bool: ...

    @abstractmethod
    def follow(self, event: AnswerEvent, state: AnswerState) -> None:
        """Takes note of an event that is not an error, before `state` has its output."""

    @abstractmethod
    def read_stop_reason(self, part: dict[str, Any], state: AnswerState) -> None:
        """Takes note of why the model stopped, if this part of an event says."""

    def written(self, event: AnswerEvent) -> object:
        """The JSON in which the event has what the model wrote, apart from its `delta`."""
        return None

    def has_output(self, event: AnswerEvent) -> bool:
        """Whether the event carries output although its type usually does not."""
        return False

    def finished_choices(self, event: AnswerEvent) -> list[FinishedChoice]:
        """Any of them ends the answer."""
        return []

    def is_cut_short(self, state: AnswerState) -> bool:
        """Whether it ended with no reason, as when a proxy closes a broken answer."""
        return False
