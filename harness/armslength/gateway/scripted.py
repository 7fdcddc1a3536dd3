"""The rehearsal model: an upstream that plays given tool calls and costs nothing.

It keeps no state. Each call's id holds its role and turn, so a request shows how far its
conversation has come, whether it is retried or runs beside a subagent's.
"""

import json
import re
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from armslength.gateway import untrusted_json
from armslength.gateway.upstream import Call, Reply
from armslength.gateway.wire.wire_values import ToolCall

FINAL_WORDS = "This was a rehearsal: a script chose these steps, and no model was asked."
CALL_ID = re.compile(rb"toolu_rehearsal_(\d+)_(\d+)_")
ROLE_MARKER = re.compile(rb"\[rehearsal role (\d+)\]")
Event = dict[str, Any]


Turn = Sequence[ToolCall]  # calls that do not depend on each other
Script = Sequence[Sequence[Turn]]  # the main agent's turns, then each subagent's


def role_marker(role: int) -> str:
    """Put this in a subagent's prompt, and it plays that role of the script."""
    return f"[rehearsal role {role}]"


@dataclass(frozen=True)
class ScriptedModel:
    script: Script

    @asynccontextmanager
    async def send(self, call: Call) -> AsyncIterator[Reply]:
        request = untrusted_json.json_object(call.body)
        path = call.target.partition("?")[0]
        calls = self._next_calls(call.body)
        model = str(request.get("model"))
        if not request.get("stream") or path not in ("/v1/messages", "/v1/responses"):
            refusal = untrusted_json.error_body(
                "not_found_error", "A rehearsal only streams answers."
            )
            yield Reply(404, {"content-type": "application/json"}, _each([refusal]))
            return
        events = (_messages if call.provider == "anthropic" else _responses)(model, calls)
        stream = [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]
        yield Reply(200, {"content-type": "text/event-stream"}, _each(["".join(stream).encode()]))

    def _next_calls(self, body: bytes) -> dict[str, ToolCall]:
        played = [(int(role), int(turn)) for role, turn in CALL_ID.findall(body)]
        marker = ROLE_MARKER.search(body)
        # The main agent's own conversation holds the markers that it gave to subagents.
        role = min(played)[0] if played else int(marker[1]) if marker else 0
        turn = max((turn + 1 for who, turn in played if who == role), default=0)
        turns = self.script[role] if role < len(self.script) else []
        calls = turns[turn] if turn < len(turns) else []
        return {f"toolu_rehearsal_{role}_{turn}_{n}": call for n, call in enumerate(calls)}


async def _each(chunks: Sequence[bytes]) -> AsyncIterator[bytes]:
    for chunk in chunks:
        yield chunk


def _messages(model: str, calls: Mapping[str, ToolCall]) -> Iterator[Event]:
    usage = {"input_tokens": 0, "output_tokens": 0}
    identity = {"id": f"msg_{next(iter(calls), 'final')}", "type": "message", "role": "assistant"}
    message = {**identity, "model": model, "content": [], "usage": usage}
    yield {"type": "message_start", "message": message}
    blocks: list[tuple[Event, Event]] = [
        (
            {"type": "tool_use", "id": call_id, "name": call.name, "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)},
        )
        for call_id, call in calls.items()
    ] or [({"type": "text", "text": ""}, {"type": "text_delta", "text": FINAL_WORDS})]
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    reason = "tool_use" if calls else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def _responses(model: str, calls: Mapping[str, ToolCall]) -> Iterator[Event]:
    response = {"id": f"resp_{next(iter(calls), 'final')}", "model": model}
    yield {"type": "response.created", "response": response}
    text = [{"type": "output_text", "text": FINAL_WORDS}]
    items: list[Event] = [
        {"type": "function_call", "call_id": call_id, "name": call.name}
        | {"arguments": json.dumps(call.arguments)}
        | ({"namespace": call.namespace} if call.namespace else {})
        for call_id, call in calls.items()
    ] or [{"type": "message", "role": "assistant", "content": text}]
    for index, item in enumerate(items):
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    usage = {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0}
    yield {"type": "response.completed", "response": {**response, "usage": usage}}
