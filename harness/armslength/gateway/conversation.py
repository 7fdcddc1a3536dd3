"""What recorded requests show, in any wire format. Their content is untrusted."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from armslength.gateway.request_log import read_requests
from armslength.gateway.request_reading import subagent_of
from armslength.gateway.untrusted_json import strings
from armslength.gateway.wire import WIRE_FORMATS
from armslength.gateway.wire.wire_format import WireFormat
from armslength.gateway.wire.wire_values import ItemKind, RecordedCall, RecordedResult

Texts = dict[str, None]  # each once, in order


@dataclass
class Action:
    """One tool call."""

    subagent: str | None
    tool: str
    arguments: dict[str, Any]
    output: str = ""
    failed: bool | None = None

    @property
    def text(self) -> str:
        return "\n".join(strings(self.arguments))


@dataclass
class Conversation:
    """The texts and tool calls in all of an attempt's requests."""

    requests: int = 0
    given: Texts = field(default_factory=dict)  # by the program: prompts, instructions, lists
    fetched: Texts = field(default_factory=dict)  # by tools
    said: Texts = field(default_factory=dict)  # by the model
    used_hosted_tool: bool = False
    _actions: dict[tuple[str, str], Action] = field(default_factory=dict)

    @property
    def actions(self) -> list[Action]:
        return list(self._actions.values())

    def add(self, headers: dict[str, str], body: dict[str, Any]) -> None:
        self.requests += 1
        subagent = subagent_of(headers)
        calls: dict[str, Action] = {}  # by id
        pending: list[tuple[object, Texts]] = [(body, self.given)]
        while pending:
            item, texts = pending.pop()
            if isinstance(item, str):
                texts[item] = None
            elif isinstance(item, list):
                pending += [(inner, texts) for inner in reversed(item)]
            elif isinstance(item, dict):
                self.used_hosted_tool |= _is_hosted_result(item)
                formats = _formats_by_kind(item, in_models_turn=texts is self.said)
                if "tool_call" in formats:
                    call = formats["tool_call"].read_tool_call(item)
                    calls[call.id] = self._add_call(call, subagent)
                    continue
                if "tool_result" in formats:
                    _add_result(formats["tool_result"].read_tool_result(item), calls)
                    texts = self.fetched
                elif "from_model" in formats:
                    texts = self.said
                pending += [(inner, texts) for inner in reversed(item.values())]

    def _add_call(self, call: RecordedCall, subagent: str | None) -> Action:
        action = Action(subagent, call.tool, call.arguments)
        self.said[action.text] = None
        # Each request repeats the earlier calls, and a subagent may inherit its parent's.
        return self._actions.setdefault((call.id, action.text), action)


def _formats_by_kind(item: dict[str, Any], in_models_turn: bool) -> dict[ItemKind, WireFormat]:
    """What the formats take this object for, each with the first format that does."""
    formats: dict[ItemKind, WireFormat] = {}
    for wire_format in WIRE_FORMATS:
        kind = wire_format.item_kind(item, in_models_turn)
        if kind:
            formats.setdefault(kind, wire_format)
    return formats


def _is_hosted_result(item: dict[str, Any]) -> bool:
    return any(item.get("type") in each.hosted_result_types for each in WIRE_FORMATS)


def _add_result(result: RecordedResult, calls: dict[str, Action]) -> None:
    action = calls.get(result.call_id)
    if action and not action.output:
        action.output = "\n".join(strings(result.output))
        action.failed = result.failed


def read_conversation(folder: Path) -> Conversation:
    conversation = Conversation()
    for request in read_requests(folder):
        conversation.add(request["headers"], request["body"])
    return conversation
