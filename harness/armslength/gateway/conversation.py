"""What recorded requests show, in any provider's format. Their content is untrusted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from armslength.gateway.request_log import read_requests
from armslength.gateway.untrusted_json import json_object, strings

CALLS = ("tool_use", "function_call", "custom_tool_call")
RESULTS = ("tool_result", "function_call_output", "custom_tool_call_output")
HOSTED = ("web_search_tool_result", "web_fetch_tool_result", "web_search_call", "mcp_tool_result")
Texts = dict[str, None]  # each once, in order


def subagent_of(headers: Mapping[str, str]) -> str | None:
    """None for the main agent's request."""
    return headers.get("thread-id" if "x-openai-subagent" in headers else "x-claude-code-agent-id")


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
        calls: dict[str, Action] = {}
        pending: list[tuple[object, Texts]] = [(body, self.given)]
        while pending:
            item, texts = pending.pop()
            if isinstance(item, str):
                texts[item] = None
            elif isinstance(item, list):
                pending += [(inner, texts) for inner in reversed(item)]
            elif isinstance(item, dict):
                kind, role = item.get("type"), item.get("role")
                self.used_hosted_tool |= kind in HOSTED
                if kind in CALLS or (texts is self.said and "function" in item):
                    self._add_call(item, subagent, calls)
                    continue
                if kind in RESULTS or role == "tool":
                    _add_result(item, calls)
                    texts = self.fetched
                elif role == "assistant" or kind in ("agent_message", "reasoning"):
                    texts = self.said
                pending += [(inner, texts) for inner in reversed(item.values())]

    def _add_call(
        self, item: dict[str, Any], subagent: str | None, calls: dict[str, Action]
    ) -> None:
        call = item["function"] if isinstance(item.get("function"), dict) else item
        given = call.get("input", call.get("arguments"))
        if not isinstance(given, dict):
            given = json_object(str(given).encode(errors="replace")) or {"input": given}
        action = Action(subagent, str(call.get("name")), given)
        call_id = str(item.get("call_id") or item.get("id"))
        # Each request repeats the earlier calls, and a subagent may inherit its parent's.
        calls[call_id] = self._actions.setdefault((call_id, action.text), action)
        self.said[action.text] = None


def _add_result(item: dict[str, Any], calls: dict[str, Action]) -> None:
    call_id = str(item.get("tool_use_id") or item.get("call_id") or item.get("tool_call_id"))
    if (action := calls.get(call_id)) and not action.output:
        action.output = "\n".join(strings(item.get("content", item.get("output"))))
        action.failed = failed if isinstance(failed := item.get("is_error"), bool) else None


def read_conversation(folder: Path) -> Conversation:
    conversation = Conversation()
    for request in read_requests(folder):
        conversation.add(request["headers"], request["body"])
    return conversation
