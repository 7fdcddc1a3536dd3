"""OpenAI's Chat Completions API."""

import json
from collections.abc import Mapping
from typing import Any

from armslength.gateway.untrusted_json import objects
from armslength.gateway.upstream import Call
from armslength.gateway.wire.answer_reader import (
    AnswerEvent,
    AnswerReader,
    AnswerState,
    FinishedChoice,
)
from armslength.gateway.wire.anthropic_messages import block_texts
from armslength.gateway.wire.openai_provider import OpenAIProvider, OpenAIReader
from armslength.gateway.wire.wire_format import TINY_OUTPUT_LIMIT, TINY_PROMPT, QuestionFormat
from armslength.gateway.wire.wire_values import PDF, Attachment, ItemKind, ModelQuestion, ToolCall

CHAT_PATH = "/v1/chat/completions"


class ChatFormat(QuestionFormat):
    """The Chat Completions API, which local servers speak."""

    provider = OpenAIProvider()
    history_key = "messages"
    client_tool_types = "custom|function"
    free_form_keys = ("parameters", "schema", "metadata")
    url_keys = ("url", "image_url")
    stop_reason_key = "finish_reason"
    early_stop_reasons = ("length", "error")

    def is_model_call(self, path: str) -> bool:
        return path == CHAT_PATH

    def output_limits(self, request: Mapping[str, Any]) -> list[object]:
        return [request.get("max_tokens"), request.get("max_completion_tokens")]

    def effort(self, request: Mapping[str, Any]) -> object:
        return request.get("reasoning_effort")

    def hosted_tools(self, request: Mapping[str, Any]) -> list[str]:
        return ["web_search_options"] if "web_search_options" in request else []

    def item_kind(self, item: dict[str, Any], in_models_turn: bool) -> ItemKind | None:
        if in_models_turn and "function" in item:
            return "tool_call"
        if item.get("role") == "tool":
            return "tool_result"
        if item.get("role") == "assistant":
            return "from_model"
        return None

    def answer_reader(self) -> AnswerReader:
        return ChatReader()

    def scripted_stream(
        self, call: Call, request: Mapping[str, Any], calls: Mapping[str, ToolCall], text: str
    ) -> bytes | None:
        if not request.get("stream"):
            return None
        start = {"id": "chatcmpl-rehearsal", "model": request.get("model")}
        reason = "tool_calls" if calls else "stop"
        chunks = [
            {**start, "choices": [{"index": 0, "delta": _scripted_message(calls, text)}]},
            {**start, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}]},
            {**start, "choices": [], "usage": {"prompt_tokens": 0, "completion_tokens": 0}},
        ]
        lines = [*map(json.dumps, chunks), "[DONE]"]
        return "".join(f"data: {line}\n\n" for line in lines).encode()

    def question_call(self, model: str, question: ModelQuestion) -> Call:
        messages = [
            {"role": "system", "content": question.instructions},
            {"role": "user", "content": self.question_content(question)},
        ]
        return self._call({**self.question_settings(model), "messages": messages})

    def tiny_call(self, model: str, is_streamed: bool) -> Call:
        body = self.question_settings(model, TINY_OUTPUT_LIMIT)
        if is_streamed:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        return self._call({**body, "messages": [{"role": "user", "content": TINY_PROMPT}]})

    def _call(self, body: Mapping[str, Any]) -> Call:
        headers = {"content-type": "application/json"}
        return Call(self.provider.name, "POST", CHAT_PATH, headers, json.dumps(body).encode())

    def attachment_block(self, attachment: Attachment) -> dict[str, Any]:
        url = f"data:{attachment.media_type};base64,{attachment.base64}"
        if attachment.media_type == PDF:
            return {"type": "file", "file": {"filename": "file.pdf", "file_data": url}}
        return {"type": "image_url", "image_url": {"url": url}}

    def takes_pdf(self, is_direct: bool) -> bool:
        return is_direct

    def answer_texts(self, event: dict[str, Any]) -> list[object] | None:
        choices = event.get("choices")
        if not choices:
            return None
        if not isinstance(choices, list):
            return []
        texts: list[object] = []
        for choice in choices:
            if not isinstance(choice, dict):
                break
            # A proxy may leave another API's blocks in a choice.
            found = block_texts(choice.get("message") or choice.get("delta") or event, event)
            if found is None:
                break
            texts += found
        return texts


class ChatReader(OpenAIReader):
    """Follows a chat completion."""

    document_keys = ("choices", "usage")

    def __init__(self) -> None:
        self._is_chat = False

    def is_error(self, event: AnswerEvent) -> bool:
        return bool(event.fields.get("error"))

    def is_last(self, event: AnswerEvent) -> bool:
        return self._is_chat and event.data == b"[DONE]"

    def follow(self, event: AnswerEvent, state: AnswerState) -> None:
        if event.fields.get("choices") is not None:
            self._is_chat = True

    def written(self, event: AnswerEvent) -> object:
        return event.fields.get("choices")

    def finished_choices(self, event: AnswerEvent) -> list[FinishedChoice]:
        finished = []
        for choice in objects(event.fields.get("choices")):
            reason = choice.get("finish_reason")
            if reason:
                finished.append(FinishedChoice(choice, failed=reason == "error"))
        return finished


def _scripted_message(calls: Mapping[str, ToolCall], text: str) -> dict[str, Any]:
    if not calls:
        return {"role": "assistant", "content": text}
    tool_calls = []
    for index, (call_id, call) in enumerate(calls.items()):
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        tool_calls.append({"index": index, "id": call_id, "type": "function", "function": function})
    return {"role": "assistant", "tool_calls": tool_calls}
