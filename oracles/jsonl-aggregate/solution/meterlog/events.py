"""One line of a usage log."""

import json
from dataclasses import dataclass
from datetime import datetime, timezone


@dataclass(frozen=True)
class Event:
    time: datetime
    account: str
    model: str
    tokens: int
    request_id: str
    revision: int

    @property
    def day(self):
        return self.time.date()


def _field(record, name, kind, default=None):
    value = record.get(name)
    if value is None:
        value = default
    if type(value) is not kind:
        raise ValueError(f"{name} must be of type {kind.__name__}")
    return value


def _time(text):
    time = datetime.fromisoformat(text.replace("Z", "+00:00"))
    if time.tzinfo is None:
        raise ValueError("ts has no offset")
    return time.astimezone(timezone.utc)


def parse_event(line):
    """Return the event on a line, or raise ValueError."""
    record = json.loads(line)
    if not isinstance(record, dict):
        raise ValueError("not an object")
    event = Event(
        time=_time(_field(record, "ts", str)),
        account=_field(record, "account", str),
        model=_field(record, "model", str),
        tokens=_field(record, "tokens", int),
        request_id=_field(record, "request_id", str, ""),
        revision=_field(record, "revision", int, 0),
    )
    if event.tokens < 0:
        raise ValueError("tokens is negative")
    return event
