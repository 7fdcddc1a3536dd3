"""What an agent printed, in the same form for every agent, and help with reading its events."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from armslength.gateway.untrusted_json import objects

# One line of an agent's output. It comes out of a sandbox: any key may be absent, or of any type.
Event = dict[str, Any]


@dataclass
class TranscriptEntry:
    """One thing that an agent said or ran, with what it got back."""

    kind: Literal["said", "ran", "note"]
    title: str
    text: str = ""
    output: str | None = None  # None while a call has no result
    failed: bool = False
    by_subagent: bool = False


def as_object(value: object) -> Event:
    return value if isinstance(value, dict) else {}


def as_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    try:
        return json.dumps(value, ensure_ascii=False)
    except RecursionError:
        return "(nested too deeply to show)"


def result_text(content: object) -> str:
    """A tool's result is a string, or blocks. A block with no text, such as an image, is named."""
    texts = []
    for block in objects(content):
        texts.append(as_text(block.get("text")) or f"({as_text(block.get('type'))})")
    return "\n".join(texts) or as_text(content)


def arguments_text(arguments: object) -> str:
    """The command or the file first, and then the other arguments by name."""
    remaining = dict(as_object(arguments))
    if not remaining:
        return as_text(arguments)
    lines = []
    for name in ("command", "file_path"):
        if name in remaining:
            lines.append(as_text(remaining.pop(name)))
    for name, value in remaining.items():
        lines.append(f"{name}: {as_text(value)}")
    return "\n".join(lines)
