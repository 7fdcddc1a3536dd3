"""What in a request would have Google reach beyond the request itself."""

import re
from collections.abc import Mapping
from typing import Any

from armslength.gateway.wire.google_provider import snake_case

CLIENT_TOOLS = ("function_declarations", "computer_use")
# Proxies pass these on from requests in other formats, whose own tools have other keys.
HOSTED_TOOL = re.compile(r"\w+_search(_retrieval)?|url_context|code_execution|google_maps")
# Files and caches are on the web or in the key's project, where no trial put them.
REFERENCES = ("file_data", "cached_content")
# The fields under which a request can have those. The rest is the agent's own data.
CONTAINERS = (
    *("generate_content_request", "contents", "system_instruction"),
    *("parts", "function_response"),
)


def google_hosted_tools(request: Mapping[str, Any]) -> list[str]:
    found = []
    pending: list[object] = [request]
    while pending:
        for item in _as_objects(pending.pop()):
            for written, value in item.items():
                key = snake_case(written)
                if key == "tools":
                    found += _hosted_in(value, is_own_format="contents" in item)
                elif key in REFERENCES and value:
                    found.append(key)
                elif key in CONTAINERS:
                    pending.append(value)
    return found


def _hosted_in(tools: object, is_own_format: bool) -> list[str]:
    """A tool's kind is its key."""
    found = []
    for tool in _as_objects(tools):
        for kind in map(snake_case, tool):
            if HOSTED_TOOL.fullmatch(kind) or (is_own_format and kind not in CLIENT_TOOLS):
                found.append(kind[:60])
    return found


def _as_objects(value: object) -> list[dict[str, Any]]:
    """The API takes one object in place of a list, and lists within a list."""
    found = []
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            found.append(item)
        elif isinstance(item, list):
            pending += item
    return found
