"""Server-sent events, in which model APIs stream their answers."""

import json
from collections.abc import Iterable, Mapping
from typing import Any


def event_data(line: bytes | bytearray) -> bytes | None:
    """What a `data:` line carries. None for any other line."""
    if not line.startswith(b"data:"):
        return None
    return bytes(line.removeprefix(b"data:").strip())


def is_comment(line: bytes | bytearray) -> bool:
    return line.startswith(b":")


def write_events(events: Iterable[Mapping[str, Any]]) -> bytes:
    """A stream in which each event is named after its `type`."""
    lines = [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]
    return "".join(lines).encode()
