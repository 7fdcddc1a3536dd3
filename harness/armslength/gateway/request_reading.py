"""What a model request asks for. It is untrusted, so it is read in the shape of every API."""

import json
import re
from collections.abc import Mapping
from typing import Any

from armslength.gateway.untrusted_json import objects
from armslength.gateway.upstream import Call
from armslength.gateway.wire import PROVIDERS, WIRE_FORMATS

LARGEST_OUTPUT_LIMIT = 10**9
# OpenCode sends these in every API.
SESSION = "x-session-id"
PARENT_SESSION = "x-parent-session-id"


def parse_request(body: bytes) -> dict[str, Any]:
    """Strictly, so that the provider cannot find a tool in it that we did not.

    It raises ValueError or RecursionError.
    """
    request = json.loads(body.decode() or "{}", object_pairs_hook=_without_repeats)
    if not isinstance(request, dict):
        raise ValueError("it is not an object")
    return request


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("a key is given twice")
    return fields


def requested_model(call: Call, request: Mapping[str, Any]) -> str:
    return str(PROVIDERS[call.provider].requested_model(call, request))[:200]


def requested_effort(request: Mapping[str, Any]) -> str | None:
    for wire_format in WIRE_FORMATS:
        effort = wire_format.effort(request)
        if effort:
            return str(effort)[:40]
    return None


def output_limit(request: Mapping[str, Any]) -> int | None:
    """The most tokens that the request lets the model write. None if it sets no limit."""
    limits = []
    for wire_format in WIRE_FORMATS:
        for limit in wire_format.output_limits(request):
            if isinstance(limit, int) and 0 < limit < LARGEST_OUTPUT_LIMIT:
                limits.append(limit)
    return max(limits, default=None)


def subagent_of(headers: Mapping[str, str], request: Mapping[str, Any]) -> str | None:
    """None for the main agent's request. Of two formats that name a header, the later decides."""
    if PARENT_SESSION in headers:
        return headers.get(SESSION)
    for wire_format in reversed(WIRE_FORMATS):
        name = wire_format.subagent_header(headers)
        if name and name in headers:
            return headers[name]
    for wire_format in WIRE_FORMATS:
        subagent = wire_format.subagent_in_body(request)
        if subagent:
            return subagent
    return None


def has_history(request: Mapping[str, Any]) -> bool:
    """Whether the model has already had a turn in this conversation."""
    for item in objects(_conversation(request)):
        if any(wire_format.shows_earlier_turn(item) for wire_format in WIRE_FORMATS):
            return True
    return False


def _conversation(request: Mapping[str, Any]) -> object:
    for wire_format in WIRE_FORMATS:
        if request.get(wire_format.history_key):
            return request[wire_format.history_key]
    return None


def hosted_tools(request: Mapping[str, Any]) -> list[str]:
    """What would have the provider reach the web for the agent. Unknown tools are included."""
    found: set[str] = set()
    free_form_keys: set[str] = set()
    url_keys: set[str] = set()
    for wire_format in WIRE_FORMATS:
        found.update(wire_format.hosted_tools(request))
        free_form_keys.update(wire_format.free_form_keys)
        url_keys.update(wire_format.url_keys)

    pending: list[tuple[str, object]] = [("", request)]
    while pending:
        key, value = pending.pop()
        if isinstance(value, list):
            pending += [(key, item) for item in value]
        elif isinstance(value, dict):
            tool_type = str(value.get("type") or "")
            if key == "tools" and tool_type and not _is_client_tool(tool_type):
                found.add(tool_type[:60])
            # Below the top, `input` holds a call's arguments, which are free-form too.
            also_skipped = "input" if key else ""
            for inner_key, inner in value.items():
                if inner_key not in free_form_keys and inner_key != also_skipped:
                    pending.append((inner_key, inner))
        elif key in url_keys and str(value).lower().startswith("http"):
            found.add("a file by URL")
    return sorted(found)


def _is_client_tool(tool_type: str) -> bool:
    return any(re.fullmatch(each.client_tool_types, tool_type) for each in WIRE_FORMATS)
