"""Reads JSON that an agent or a provider wrote, which may have any shape."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any


def json_object(text: bytes) -> dict[str, Any]:
    """The object in the text, or an empty one."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def json_objects(text: bytes) -> list[dict[str, Any]]:
    """The objects in the text, if it is a list."""
    try:
        return objects(json.loads(text))
    except (ValueError, RecursionError):
        return []


def json_lines(path: Path) -> Iterator[dict[str, Any]]:
    """The objects in a file that has one on each line. Other lines are skipped."""
    if not path.exists():
        return
    with path.open("rb") as file:
        for line in file:
            entry = json_object(line) if line.startswith(b"{") else None
            if entry:
                yield entry


def table(parent: Mapping[str, Any], key: str) -> dict[str, Any]:
    """The object under that key, or an empty one."""
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def objects(value: object) -> list[dict[str, Any]]:
    """The objects in what should be a list of them."""
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict)]


def strings(value: object) -> Iterator[str]:
    """Every string value in parsed JSON, in order."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict):
            pending += reversed(item.values())
        elif isinstance(item, list):
            pending += reversed(item)


def objects_in_prose(text: str) -> Iterator[dict[str, Any]]:
    """The outermost JSON objects in a model's answer."""
    decoder = json.JSONDecoder(strict=False)
    end = 0
    for opening in re.finditer(r'\{\s*"', text):
        if opening.start() < end:
            continue
        try:
            value, end = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            continue
        yield value
