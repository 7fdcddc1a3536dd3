"""OpenAI's Responses API."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from armslength.gateway.event_stream import write_events
from armslength.gateway.untrusted_json import table
from armslength.gateway.upstream import Call
from armslength.gateway.wire.answer_reader import (
    NO_CATEGORY,
    AnswerEvent,
    AnswerReader,
    AnswerState,
)
from armslength.gateway.wire.openai_provider import OpenAIProvider, OpenAIReader
from armslength.gateway.wire.wire_format import TINY_OUTPUT_LIMIT, TINY_PROMPT, WireFormat
from armslength.gateway.wire.wire_values import ItemKind, ToolCall

RESPONSES_PATH = "/v1/responses"
CALL_TYPES = ("function_call", "custom_tool_call")
RESULT_TYPES = ("function_call_output", "custom_tool_call_output")
# A response that is incomplete for any other reason was failed by the provider.
MODELS_OWN_REASONS = ("max_output_tokens", "max_tokens", "max_messages", "content_filter")


class ResponsesFormat(WireFormat):
    """The Responses API, which Codex speaks."""

    provider = OpenAIProvider()
    history_key = "input"
    client_tool_types = "custom|function|namespace|local_shell|apply_patch|tool_search"
    free_form_keys = ("parameters", "schema", "metadata")
    url_keys = ("file_url", "image_url")
    hosted_result_types = ("web_search_call",)

    def is_model_call(self, path: str) -> bool:
        return path in (RESPONSES_PATH, f"{RESPONSES_PATH}/compact")

    def is_free_call(self, method: str, path: str, headers: Mapping[str, str]) -> bool:
        return method == "GET" and path == "/v1/models"

    def output_limits(self, request: Mapping[str, Any]) -> list[object]:
        return [request.get("max_output_tokens")]

    def effort(self, request: Mapping[str, Any]) -> object:
        return table(request, "reasoning").get("effort")

    def subagent_header(self, headers: Mapping[str, str]) -> str | None:
        return "thread-id" if "x-openai-subagent" in headers else None

    def item_kind(self, item: dict[str, Any], in_models_turn: bool) -> ItemKind | None:
        kind = item.get("type")
        if kind in CALL_TYPES:
            return "tool_call"
        if kind in RESULT_TYPES:
            return "tool_result"
        if kind in ("agent_message", "reasoning") or item.get("role") == "assistant":
            return "from_model"
        return None

    def shows_earlier_turn(self, item: dict[str, Any]) -> bool:
        return item.get("role") == "assistant" or item.get("type") in (*CALL_TYPES, "reasoning")

    def tiny_call(self, model: str, is_streamed: bool) -> Call:
        content = [{"type": "input_text", "text": TINY_PROMPT}]
        body = {
            "model": model,
            "input": [{"type": "message", "role": "user", "content": content}],
            "max_output_tokens": TINY_OUTPUT_LIMIT,
            "store": False,
            "stream": is_streamed,
        }
        headers = {"content-type": "application/json"}
        return Call(self.provider.name, "POST", RESPONSES_PATH, headers, json.dumps(body).encode())

    def answer_reader(self) -> AnswerReader:
        return ResponsesReader()

    def scripted_stream(
        self, call: Call, request: Mapping[str, Any], calls: Mapping[str, ToolCall], text: str
    ) -> bytes | None:
        if call.path != RESPONSES_PATH or not request.get("stream"):
            return None
        return write_events(_scripted_events(str(request.get("model")), calls, text))


class ResponsesReader(OpenAIReader):
    """Follows a response."""

    wrapper_key = "response"
    document_keys = ("output", "usage")
    opening_events = ("response.created", "response.queued", "response.in_progress")

    def __init__(self) -> None:
        self._is_empty = False

    def is_error(self, event: AnswerEvent) -> bool:
        if event.type in ("error", "response.failed"):
            return True
        # A failed response may come in any type of event.
        reason = table(event.subject, "incomplete_details").get("reason")
        if reason and reason not in MODELS_OWN_REASONS:
            return True
        return event.subject.get("status") in ("failed", "cancelled")

    def is_last(self, event: AnswerEvent) -> bool:
        return event.type in ("response.completed", "response.incomplete")

    def follow(self, event: AnswerEvent, state: AnswerState) -> None:
        if event.type == "response.refusal.done":
            state.refusal = NO_CATEGORY
        elif event.type == "response.completed":
            if event.subject.get("output") == [] and not state.has_counts:
                self._is_empty = not state.has_output

    def is_cut_short(self, state: AnswerState) -> bool:
        return self._is_empty


def _scripted_events(
    model: str, calls: Mapping[str, ToolCall], text: str
) -> Iterator[dict[str, Any]]:
    response = {"id": f"resp_{next(iter(calls), 'final')}", "model": model, "created_at": 0}
    yield {"type": "response.created", "response": response}
    items = [_call_item(call_id, call) for call_id, call in calls.items()]
    if not items:
        content = [{"type": "output_text", "text": text}]
        items.append(
            {"type": "message", "id": "msg_final", "role": "assistant", "content": content}
        )
    for index, item in enumerate(items):
        # Some clients take a text only from its deltas.
        opened = item if calls else {**item, "content": []}
        yield {"type": "response.output_item.added", "output_index": index, "item": opened}
        if not calls:
            yield {"type": "response.output_text.delta", "item_id": item["id"], "delta": text}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    usage = {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0}
    yield {"type": "response.completed", "response": {**response, "usage": usage}}


def _call_item(call_id: str, call: ToolCall) -> dict[str, Any]:
    item = {"id": f"fc_{call_id}", "call_id": call_id, "name": call.name, "status": "completed"}
    if isinstance(call.arguments, str):
        item |= {"type": "custom_tool_call", "input": call.arguments}
    else:
        item |= {"type": "function_call", "arguments": json.dumps(call.arguments)}
    if call.namespace:
        item["namespace"] = call.namespace
    return item
