"""Anthropic, and its Messages API."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from armslength.gateway.event_stream import write_events
from armslength.gateway.untrusted_json import objects, table
from armslength.gateway.upstream import Call
from armslength.gateway.wire.answer_reader import (
    NO_CATEGORY,
    AnswerEvent,
    AnswerReader,
    AnswerState,
)
from armslength.gateway.wire.anthropic_setup import AnthropicSetup
from armslength.gateway.wire.model_provider import (
    ModelProvider,
    count_keys,
    count_or_zero,
    is_count,
)
from armslength.gateway.wire.wire_format import TINY_OUTPUT_LIMIT, TINY_PROMPT, QuestionFormat
from armslength.gateway.wire.wire_values import (
    PDF,
    Attachment,
    ErrorCodes,
    ItemKind,
    ModelQuestion,
    ServiceTier,
    Subscription,
    ToolCall,
)
from armslength.results.usage import Tokens

MESSAGES_PATH = "/v1/messages"
HOUR_LONG_CACHE = re.compile(rb'"ttl":\s*"1h"')


class AnthropicProvider(ModelProvider):
    """Anthropic's accounts, errors and billing."""

    name = "anthropic"
    base_url_variable = "ANTHROPIC_BASE_URL"
    default_base_url = "https://api.anthropic.com"
    key_variables = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN")
    api_key_variable = "ANTHROPIC_API_KEY"
    key_headers = ("x-api-key", "authorization")
    subscription = Subscription(
        variable="CLAUDE_CODE_OAUTH_TOKEN", token_prefix="sk-ant-oat", agent="Claude Code"
    )
    setup = AnthropicSetup()
    model_prefixes = ("claude",)
    error_codes = ErrorCodes(
        bad_key=("authentication_error",),
        bad_request=("request_too_large",),
        overload=("overloaded", "rate_limit"),
    )

    # Its `service_tier` is about capacity that was bought ahead, at standard prices.
    tier_key = "speed"
    unasked_tier = ServiceTier(is_us_only=True)

    def credential(self, variable: str, key: str) -> dict[str, str]:
        if variable == self.api_key_variable:
            return {"x-api-key": key}
        return super().credential(variable, key)

    def subscription_is_spent(self, headers: Mapping[str, str]) -> bool:
        return headers.get("anthropic-ratelimit-unified-status") == "rejected"

    def subscription_reset(self, headers: Mapping[str, str]) -> str | None:
        return headers.get("anthropic-ratelimit-unified-reset")

    def tokens(self, usage: dict[str, Any]) -> Tokens | None:
        input_key, output_key = count_keys(usage)
        if not (is_count(usage.get(input_key)) and is_count(usage.get(output_key))):
            return None
        written = count_or_zero(usage, "cache_creation_input_tokens")
        for_an_hour = count_or_zero(table(usage, "cache_creation"), "ephemeral_1h_input_tokens")
        for_an_hour = min(for_an_hour, written)
        return Tokens(
            input=usage[input_key],  # it leaves out what the cache served
            cache_read=count_or_zero(usage, "cache_read_input_tokens"),
            cache_write=written - for_an_hour,
            cache_write_1h=for_an_hour,
            output=usage[output_key],
        )

    def add_surcharges(self, tier: ServiceTier, fields: Mapping[str, Any]) -> ServiceTier:
        if fields.get("inference_geo") == "us":
            return replace(tier, is_us_only=True)
        return tier

    def bills_cache_writes(self, usage: dict[str, Any]) -> bool:
        return True

    def usage_billed_apart(self, usage: dict[str, Any]) -> list[dict[str, Any]]:
        """Summaries of the conversation that the provider wrote on the way."""
        iterations = objects(usage.get("iterations"))
        return [iteration for iteration in iterations if iteration.get("type") == "compaction"]

    def asks_for_hour_long_cache(self, body: bytes) -> bool:
        return bool(HOUR_LONG_CACHE.search(body))


class MessagesFormat(QuestionFormat):
    """The Messages API, which Claude Code speaks."""

    provider = AnthropicProvider()
    history_key = "messages"
    client_tool_types = r"custom|tool_search_tool_\w+|(bash|text_editor|computer|memory)_\d+"
    free_form_keys = ("input_schema", "schema", "metadata")
    url_keys = ("url",)
    hosted_result_types = ("web_search_tool_result", "web_fetch_tool_result", "mcp_tool_result")
    stop_reason_key = "stop_reason"
    early_stop_reasons = ("max_tokens", "model_context_window_exceeded")

    def is_model_call(self, path: str) -> bool:
        return path == MESSAGES_PATH

    def is_free_call(self, method: str, path: str, headers: Mapping[str, str]) -> bool:
        if method == "GET":
            return path == "/v1/models" and "anthropic-version" in headers
        return method == "POST" and path == "/v1/messages/count_tokens"

    def output_limits(self, request: Mapping[str, Any]) -> list[object]:
        return [request.get("max_tokens")]

    def effort(self, request: Mapping[str, Any]) -> object:
        return table(request, "output_config").get("effort")

    def hosted_tools(self, request: Mapping[str, Any]) -> list[str]:
        return ["mcp_servers"] if "mcp_servers" in request else []

    def subagent_header(self, headers: Mapping[str, str]) -> str | None:
        return "x-claude-code-agent-id"

    def item_kind(self, item: dict[str, Any], in_models_turn: bool) -> ItemKind | None:
        if item.get("type") == "tool_use":
            return "tool_call"
        if item.get("type") == "tool_result":
            return "tool_result"
        if item.get("role") == "assistant":
            return "from_model"
        return None

    def answer_reader(self) -> AnswerReader:
        return MessagesReader()

    def scripted_stream(
        self, call: Call, request: Mapping[str, Any], calls: Mapping[str, ToolCall], text: str
    ) -> bytes | None:
        if call.path != MESSAGES_PATH or not request.get("stream"):
            return None
        return write_events(_scripted_events(str(request.get("model")), calls, text))

    def tiny_call(self, model: str, is_streamed: bool) -> Call:
        body = {"model": model, "max_tokens": TINY_OUTPUT_LIMIT, "stream": is_streamed}
        return self._call({**body, "messages": [{"role": "user", "content": TINY_PROMPT}]})

    def question_call(self, model: str, question: ModelQuestion) -> Call:
        body = {
            **self.question_settings(model),
            "system": question.instructions,
            "messages": [{"role": "user", "content": self.question_content(question)}],
        }
        return self._call(body)

    def _call(self, body: Mapping[str, Any]) -> Call:
        headers = {"content-type": "application/json", "anthropic-version": "2023-06-01"}
        return Call(self.provider.name, "POST", MESSAGES_PATH, headers, json.dumps(body).encode())

    def attachment_block(self, attachment: Attachment) -> dict[str, Any]:
        kind = "document" if attachment.media_type == PDF else "image"
        source = {"type": "base64", "media_type": attachment.media_type, "data": attachment.base64}
        return {"type": kind, "source": source}

    def answer_texts(self, event: dict[str, Any]) -> list[object] | None:
        return block_texts(event, event)


class MessagesReader(AnswerReader):
    """Follows a message."""

    wrapper_key = "message"
    document_keys = ("content", "usage")
    opening_events = ("message_start",)
    idle_events = ("ping",)
    other_events_without_output = ("message_delta", "message_stop", "message")

    def __init__(self) -> None:
        self._is_message = False
        self._has_blocks = False
        self._has_stop_reason = False

    def is_error(self, event: AnswerEvent) -> bool:
        return event.type == "error"

    def is_last(self, event: AnswerEvent) -> bool:
        return event.type == "message_stop"

    def follow(self, event: AnswerEvent, state: AnswerState) -> None:
        if event.type in ("message", "message_start"):
            self._is_message = True
        elif event.type == "content_block_start":
            self._has_blocks = True
        elif event.type == "message_delta":  # the event that brings the stop reason
            self._has_stop_reason = True

    def read_stop_reason(self, part: dict[str, Any], state: AnswerState) -> None:
        reason = part.get("stop_reason")
        if reason:
            self._has_stop_reason = True
        if reason == "refusal":
            category = table(part, "stop_details").get("category") or NO_CATEGORY
            state.refusal = str(category)[:60]

    def written(self, event: AnswerEvent) -> object:
        return event.subject.get("content")

    def has_output(self, event: AnswerEvent) -> bool:
        return bool(self.written(event))

    def is_cut_short(self, state: AnswerState) -> bool:
        if not self._is_message or not state.ended:
            return False
        if state.has_failed or self._has_stop_reason:
            return False
        return self._has_blocks or not state.has_output


def block_texts(message: object, event: dict[str, Any]) -> list[object] | None:
    """The text of a message's content, and of a block that the event starts or continues.

    None if they are malformed.
    """
    if not isinstance(message, dict):
        return None
    content = message.get("content")
    blocks = list(content) if isinstance(content, list) else [{"text": content}]
    blocks.append(event.get("content_block") or {})
    blocks.append(event.get("delta") or {})
    if len(objects(blocks)) < len(blocks):
        return None
    return [block.get("text") for block in blocks]


def _scripted_events(
    model: str, calls: Mapping[str, ToolCall], text: str
) -> Iterator[dict[str, Any]]:
    usage = {"input_tokens": 0, "output_tokens": 0}
    message = {
        "id": f"msg_{next(iter(calls), 'final')}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [],
        "usage": usage,
    }
    yield {"type": "message_start", "message": message}
    for index, (call_id, call) in enumerate(calls.items()):
        block = {"type": "tool_use", "id": call_id, "name": call.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
        yield from _block_events(index, block, delta)
    if not calls:
        block = {"type": "text", "text": ""}
        yield from _block_events(0, block, {"type": "text_delta", "text": text})
    reason = "tool_use" if calls else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def _block_events(index: int, block: object, delta: object) -> Iterator[dict[str, Any]]:
    yield {"type": "content_block_start", "index": index, "content_block": block}
    yield {"type": "content_block_delta", "index": index, "delta": delta}
    yield {"type": "content_block_stop", "index": index}
