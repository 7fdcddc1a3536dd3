"""The rehearsal model: an upstream that plays given tool calls and costs nothing.

It keeps no state. Each call's id holds its role and turn, so a request shows how far its
conversation has come, whether it is retried or runs beside a subagent's.
"""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from armslength.gateway.untrusted_json import json_object
from armslength.gateway.upstream import Call, Reply
from armslength.gateway.wire import PROVIDERS, format_for
from armslength.gateway.wire.wire_values import ToolCall

FINAL_WORDS = "This was a rehearsal: a script chose these steps, and no model was asked."
CALL_ID = re.compile(rb"toolu_rehearsal_(\d+)_(\d+)_")
ROLE_MARKER = re.compile(rb"\[rehearsal role (\d+)\]")

Turn = Sequence[ToolCall]  # calls that do not depend on each other
Script = Sequence[Sequence[Turn]]  # the main agent's turns, then each subagent's


def role_marker(role: int) -> str:
    """Put this in a subagent's prompt, and it plays that role of the script."""
    return f"[rehearsal role {role}]"


@dataclass(frozen=True)
class ScriptedModel:
    """Answers each request with the next turn of a script."""

    script: Script

    @asynccontextmanager
    async def send(self, call: Call) -> AsyncIterator[Reply]:
        stream = self._stream(call)
        if stream is None:
            message = "A rehearsal only streams answers."
            body = PROVIDERS[call.provider].error_body("not_found_error", message)
            yield Reply.in_one_chunk(404, {"content-type": "application/json"}, body)
        else:
            yield Reply.in_one_chunk(200, {"content-type": "text/event-stream"}, stream)

    def _stream(self, call: Call) -> bytes | None:
        wire_format = format_for(call.method, call.path, call.headers)
        if not wire_format:
            return None
        calls = self._next_calls(call.body)
        return wire_format.scripted_stream(call, json_object(call.body), calls, FINAL_WORDS)

    def _next_calls(self, body: bytes) -> dict[str, ToolCall]:
        """By their ids. There are none after the role's last turn."""
        role, turn = _next_turn(body)
        if role >= len(self.script) or turn >= len(self.script[role]):
            return {}
        calls = enumerate(self.script[role][turn])
        return {f"toolu_rehearsal_{role}_{turn}_{number}": call for number, call in calls}


def _next_turn(body: bytes) -> tuple[int, int]:
    """The role that sent this request, and the number of the turn that it is due."""
    played = [(int(role), int(turn)) for role, turn in CALL_ID.findall(body)]
    # Calls come first, since the main agent's conversation holds its subagents' markers.
    if played:
        own_role, _ = min(played)
        last_turn = max(turn for role, turn in played if role == own_role)
        return own_role, last_turn + 1
    marker = ROLE_MARKER.search(body)
    if marker:
        return int(marker[1]), 0
    return 0, 0
