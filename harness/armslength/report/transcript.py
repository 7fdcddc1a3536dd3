"""An agent's standard output as steps: what it said, what it ran, and what it got back."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from armslength.gateway.untrusted_json import json_object
from armslength.report.excerpts import Ends

Event = dict[str, Any]  # untrusted: any key may be absent, or of any type
CODEX_SUBAGENTS = "Codex does not print its subagents' steps. They are in requests.jsonl."


@dataclass
class Step:
    kind: Literal["said", "ran", "note"]
    title: str
    text: str = ""
    output: str | None = None  # None while a call has no result
    failed: bool = False
    by_subagent: bool = False


def _object(value: object) -> Event:
    return value if isinstance(value, dict) else {}


def _objects(value: object) -> list[Event]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    try:
        return json.dumps(value, ensure_ascii=False)
    except RecursionError:
        return "(nested too deeply to show)"


def _content(value: object) -> str:
    """A string, or blocks of which an image is only named."""
    parts = (_text(part.get("text")) or f"({_text(part.get('type'))})" for part in _objects(value))
    return "\n".join(parts) or _text(value)


def _arguments(value: object) -> str:
    """The command or the file bare, and then the rest by name."""
    if not (given := dict(_object(value))):
        return _text(value)
    first = [_text(given.pop(name)) for name in ("command", "file_path") if name in given]
    return "\n".join([*first, *(f"{name}: {_text(item)}" for name, item in given.items())])


def _claude(event: Event, calls: dict[str, Step]) -> Iterator[Step]:
    kind = event.get("type")
    inside = bool(event.get("parent_tool_use_id"))
    content = _object(event.get("message")).get("content")
    for block in (
        [{"type": "text", "text": content}] if isinstance(content, str) else _objects(content)
    ):
        part = block.get("type")
        if part == "tool_use":
            step = Step("ran", _text(block.get("name")), _arguments(block.get("input")))
            step.by_subagent = inside
            calls[_text(block.get("id"))] = step
            yield step
        elif part == "tool_result":
            if not (call := calls.pop(_text(block.get("tool_use_id")), None)):
                yield (call := Step("ran", "A call that is not shown", by_subagent=inside))
            call.output = _content(block.get("content"))
            call.failed = bool(block.get("is_error"))
        elif part in ("text", "thinking") and (text := _text(block.get(part))):
            title = "Was told" if kind == "user" else "Said" if part == "text" else "Thought"
            yield Step("said", title, text, by_subagent=inside)
    if event.get("subtype") == "hook_response":
        name = _text(event.get("hook_event"))
        output = _text(event.get("output"))
        yield Step("ran", "Hook", name, output, failed=bool(event.get("exit_code")))
    elif event.get("subtype") == "compact_boundary":
        yield Step("note", "Its context was compacted.")
    elif kind == "result" and event.get("is_error"):
        reason = event.get("result") or event.get("errors") or event.get("subtype")
        yield Step("said", "Ended with an error", _text(reason), failed=True)


def _codex_item(item: Event) -> Step:
    kind = _text(item.get("type"))
    failed = item.get("status") in ("failed", "declined")
    ended = item.get("status") != "in_progress"
    if kind in ("agent_message", "reasoning"):
        return Step("said", "Thought" if kind == "reasoning" else "Said", _text(item.get("text")))
    if kind == "error":
        return Step("note", f"Warning: {_text(item.get('message'))}")
    if kind == "command_execution":
        output = _text(item.get("aggregated_output"))
        status = item.get("exit_code")
        title = f"Shell, exit {_text(status)}" if status else "Shell"
        command = _text(item.get("command"))
        return Step("ran", title, command, output if ended else None, failed or bool(status))
    if kind == "file_change":
        changes = _objects(item.get("changes"))
        text = "\n".join(f"{_text(c.get('kind'))} {_text(c.get('path'))}" for c in changes)
        return Step("ran", "Edit", text, "" if ended else None, failed)
    rest = {k: v for k, v in item.items() if v and k not in ("id", "type", "status", "result")}
    output = _content(_object(item.get("result")).get("content"))
    return Step("ran", kind.replace("_", " "), _arguments(rest), output if ended else None, failed)


def _codex(event: Event, calls: dict[str, Step]) -> Iterator[Step]:
    if item := _object(event.get("item")):
        step = _codex_item(item)
        # An item is printed when it starts, and again when it ends.
        if (started := calls.setdefault(f"item {_text(item.get('id'))}", step)) is step:
            yield step
        else:
            vars(started).update(vars(step))
        if item.get("type") == "collab_tool_call" and "subagents" not in calls:
            yield calls.setdefault("subagents", Step("note", CODEX_SUBAGENTS))
    elif event.get("type") in ("error", "turn.failed"):
        message = event.get("message") or _object(event.get("error")).get("message")
        yield Step("said", "Error", _text(message), failed=True)


READERS = {"claude": _claude, "codex": _codex}


def read_steps(output: Ends, agent: str) -> list[Step]:
    """`agent` is a key of READERS."""
    steps, calls = list[Step](), dict[str, Step]()

    def add(lines: list[bytes]) -> None:
        for line in filter(bytes.strip, lines):
            if event := json_object(line):
                steps.extend(READERS[agent](event, calls))
            else:
                steps.append(Step("said", "Printed", line.decode(errors="backslashreplace")))

    head = output.head.split(b"\n")
    if not output.cut:
        add(head)
        return steps
    *whole, broken = head
    rest, *tail = output.tail.split(b"\n")
    add(whole)
    steps.append(Step("note", f"Cut here: {len(broken) + output.cut + len(rest):,} bytes."))
    add(tail)
    return steps
