"""The providers' HTTP formats, as far as the gateway has to understand them."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from armslength.gateway.upstream import Provider

MODEL_CALLS: dict[str, Provider] = {
    "/v1/messages": "anthropic",
    "/v1/responses": "openai",
    "/v1/responses/compact": "openai",
    "/v1/chat/completions": "openai",
}
CLIENT_TOOL = re.compile(
    r"custom|function|namespace|local_shell|apply_patch|tool_search(_tool_\w+)?"
    r"|(bash|text_editor|computer|memory)_\d+"
)


def provider_for(method: str, path: str, headers: Mapping[str, str]) -> Provider | None:
    """None for all that is not forwarded: the key could also read files and batches."""
    if (method, path) == ("GET", "/v1/models"):
        return "anthropic" if "anthropic-version" in headers else "openai"
    if (method, path) == ("POST", "/v1/messages/count_tokens"):
        return "anthropic"
    return MODEL_CALLS.get(path) if method == "POST" else None


def error_body(kind: str, message: str) -> bytes:
    """In a shape that both providers' clients read."""
    return json.dumps({"type": "error", "error": {"type": kind, "message": message}}).encode()


def json_object(text: bytes) -> dict[str, Any]:
    """The object in untrusted text, or an empty one."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def table(parent: Mapping[str, Any], key: str) -> dict[str, Any]:
    """The object under that key of untrusted JSON, or an empty one."""
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def strings(value: object) -> Iterator[str]:
    """Every string value in parsed JSON, in order."""
    pending = [value]
    while pending:
        if isinstance(item := pending.pop(), str):
            yield item
        elif isinstance(item, dict | list):
            pending += reversed(item.values() if isinstance(item, dict) else item)


def hosted_tools(request: Mapping[str, Any]) -> list[str]:
    """What would have the provider reach the web for the agent. Unknown tools count."""
    found = {key for key in ("mcp_servers", "web_search_options") if key in request}
    pending: list[tuple[str, object]] = [("", request)]
    while pending:
        key, value = pending.pop()
        if isinstance(value, list):
            pending += [(key, item) for item in value]
        elif isinstance(value, dict):
            kind = str(value.get("type") or "")
            if key == "tools" and kind and not CLIENT_TOOL.fullmatch(kind):
                found.add(kind[:60])
            # Schemas and calls' arguments are the agent's own data, and may hold any key.
            skipped = ("input_schema", "parameters", "schema", "metadata", "input" if key else "")
            pending += [item for item in value.items() if item[0] not in skipped]
        elif key in ("url", "file_url", "image_url") and str(value).lower().startswith("http"):
            found.add("a file by URL")
    return sorted(found)


def json_lines(path: Path) -> Iterator[dict[str, Any]]:
    if path.exists():
        with path.open("rb") as file:
            yield from filter(None, (json_object(line) for line in file if line[:1] == b"{"))
