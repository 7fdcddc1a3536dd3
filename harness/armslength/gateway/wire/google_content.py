"""Google's generateContent API."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

from armslength.gateway.untrusted_json import objects, strings, table
from armslength.gateway.upstream import Call
from armslength.gateway.wire.answer_reader import (
    AnswerEvent,
    AnswerReader,
    AnswerState,
    FinishedChoice,
)
from armslength.gateway.wire.google_hosted_tools import google_hosted_tools
from armslength.gateway.wire.google_provider import (
    MODEL_PATH,
    MODELS_PATH,
    GoogleProvider,
    field_of,
)
from armslength.gateway.wire.wire_format import (
    QUESTION_OUTPUT_LIMIT,
    TINY_OUTPUT_LIMIT,
    TINY_PROMPT,
    QuestionFormat,
)
from armslength.gateway.wire.wire_values import (
    Attachment,
    ItemKind,
    ModelQuestion,
    RecordedCall,
    RecordedResult,
    ToolCall,
)

STREAM = "streamGenerateContent"
LAST_TOOL = "complete_task"  # Gemini CLI offers it to subagents alone, and they must end with it
REFUSALS = re.compile(
    r"(IMAGE_)?(SAFETY|RECITATION|PROHIBITED_CONTENT)|BLOCKLIST|SPII|ESCALATION|MODEL_ARMOR"
)
# An answer that ends for any other reason, and is no refusal, was failed by the provider.
MODELS_OWN_REASONS = (
    *("STOP", "MAX_TOKENS", "CONTINUATION", "LANGUAGE", "NO_IMAGE", "MALFORMED_RESPONSE"),
    *("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS"),
)


class ContentFormat(QuestionFormat):
    """The API that Gemini CLI speaks. The model is in the path."""

    provider = GoogleProvider()
    history_key = "contents"
    client_tool_types = "function"
    free_form_keys = ("args", "response", "parametersJsonSchema", "responseJsonSchema")
    stop_reason_key = "finishReason"
    early_stop_reasons = MODELS_OWN_REASONS[1:]

    def is_model_call(self, path: str) -> bool:
        return _method_of(path) in ("generateContent", STREAM)

    def is_free_call(self, method: str, path: str, headers: Mapping[str, str]) -> bool:
        if method == "GET":  # other APIs have /v1/models too
            is_own = path != "/v1/models" or "x-goog-api-client" in headers
            return is_own and bool(re.fullmatch(MODELS_PATH, path))
        return method == "POST" and _method_of(path) == "countTokens"

    def output_limits(self, request: Mapping[str, Any]) -> list[object]:
        return [field_of(_table_of(request, "generationConfig"), "maxOutputTokens")]

    def effort(self, request: Mapping[str, Any]) -> object:
        thinking = _table_of(_table_of(request, "generationConfig"), "thinkingConfig")
        level = field_of(thinking, "thinkingLevel")
        if isinstance(level, str):
            return level.lower()
        budget = field_of(thinking, "thinkingBudget")
        if not isinstance(budget, int):
            return None
        return "dynamic" if budget < 0 else f"{budget} tokens"

    def hosted_tools(self, request: Mapping[str, Any]) -> list[str]:
        return google_hosted_tools(request)

    def subagent_in_body(self, request: Mapping[str, Any]) -> str | None:
        """Nothing names a subagent, so it is known by how its conversation opens."""
        if _declaration(request, LAST_TOOL) is None:
            return None
        opening = [request.get("systemInstruction"), objects(request.get("contents"))[:1]]
        text = "\n".join(strings(opening))
        return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]

    def item_kind(self, item: dict[str, Any], in_models_turn: bool) -> ItemKind | None:
        if in_models_turn and _table_of(item, "functionCall"):
            return "tool_call"
        if "response" in _table_of(item, "functionResponse"):
            return "tool_result"
        if item.get("role") == "model":
            return "from_model"
        return None

    def shows_earlier_turn(self, item: dict[str, Any]) -> bool:
        return item.get("role") == "model"

    def read_tool_call(self, item: dict[str, Any]) -> RecordedCall:
        call = _table_of(item, "functionCall")
        return RecordedCall(_id_of(call), str(call.get("name")), table(call, "args"))

    def read_tool_result(self, item: dict[str, Any]) -> RecordedResult:
        result = _table_of(item, "functionResponse")
        failed = True if table(result, "response").get("error") else None
        return RecordedResult(_id_of(result), result.get("response"), failed)

    def answer_reader(self) -> AnswerReader:
        return ContentReader()

    def scripted_stream(
        self, call: Call, request: Mapping[str, Any], calls: Mapping[str, ToolCall], text: str
    ) -> bytes | None:
        if _method_of(call.path) != STREAM:
            return None
        parts: list[dict[str, Any]] = []
        for call_id, made in calls.items():
            parts.append(
                {"functionCall": {"id": call_id, "name": made.name, "args": made.arguments}}
            )
        content = {"role": "model", "parts": parts or [_last_part(request, text)]}
        event = {
            "candidates": [{"content": content, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": 0, "candidatesTokenCount": 0},
            "modelVersion": self.provider.requested_model(call, request),
        }
        return f"data: {json.dumps(event)}\n\n".encode()

    def question_settings(self, model: str, limit: int = QUESTION_OUTPUT_LIMIT) -> dict[str, Any]:
        return {"generationConfig": {"maxOutputTokens": limit}}

    def question_call(self, model: str, question: ModelQuestion) -> Call:
        parts = []
        for part in question.parts:
            parts.append({"text": part} if isinstance(part, str) else self.attachment_block(part))
        body = {
            **self.question_settings(model),
            "systemInstruction": {"parts": [{"text": question.instructions}]},
            # It refuses an empty text.
            "contents": [{"role": "user", "parts": [p for p in parts if p != {"text": ""}]}],
        }
        return self._call(model, "generateContent", body)

    def tiny_call(self, model: str, is_streamed: bool) -> Call:
        body = self.question_settings(model, TINY_OUTPUT_LIMIT)
        body["contents"] = [{"role": "user", "parts": [{"text": TINY_PROMPT}]}]
        return self._call(model, f"{STREAM}?alt=sse" if is_streamed else "generateContent", body)

    def _call(self, model: str, method: str, body: Mapping[str, Any]) -> Call:
        path = f"/v1beta/models/{quote(model, safe='/:@')}:{method}"
        headers = {"content-type": "application/json"}
        return Call(self.provider.name, "POST", path, headers, json.dumps(body).encode())

    def attachment_block(self, attachment: Attachment) -> dict[str, Any]:
        return {"inlineData": {"mimeType": attachment.media_type, "data": attachment.base64}}

    def answer_texts(self, event: dict[str, Any]) -> list[object] | None:
        if "candidates" not in event:
            return None
        return [part.get("text") for part in _parts_in(event) if not part.get("thought")]


class ContentReader(AnswerReader):
    """Follows an answer. No event is marked as the last: a reason for stopping ends it."""

    def is_error(self, event: AnswerEvent) -> bool:
        return bool(event.fields.get("error"))

    def is_last(self, event: AnswerEvent) -> bool:
        return bool(_block_reason(event.fields))

    def follow(self, event: AnswerEvent, state: AnswerState) -> None:
        pass

    def read_stop_reason(self, part: dict[str, Any], state: AnswerState) -> None:
        reason = str(part.get("finishReason"))
        if REFUSALS.fullmatch(reason):
            state.refusal = reason.lower()
        elif _block_reason(part):
            state.refusal = str(_block_reason(part)).lower()[:60]

    def written(self, event: AnswerEvent) -> object:
        return [[part.get("text"), part.get("functionCall")] for part in _parts_in(event.fields)]

    def finished_choices(self, event: AnswerEvent) -> list[FinishedChoice]:
        finished = []
        for candidate in objects(event.fields.get("candidates")):
            reason = str(candidate.get("finishReason") or "FINISH_REASON_UNSPECIFIED")
            if reason in MODELS_OWN_REASONS or REFUSALS.fullmatch(reason):
                finished.append(FinishedChoice(candidate, failed=False))
            elif reason != "FINISH_REASON_UNSPECIFIED":
                error = {"status": reason, "message": candidate.get("finishMessage") or reason}
                finished.append(FinishedChoice({"error": error}, failed=True))
        return finished


def _method_of(path: str) -> str | None:
    found = MODEL_PATH.fullmatch(path)
    return found["method"] if found else None


def _table_of(parent: Mapping[str, Any], name: str) -> dict[str, Any]:
    value = field_of(parent, name)
    return value if isinstance(value, dict) else {}


def _id_of(call: dict[str, Any]) -> str:
    """Ids are optional. Without them, results follow their calls' order.

    Where Gemini CLI quotes earlier calls in a side question, each id starts with its tool's name.
    """
    name = str(call.get("name"))
    return str(call.get("id") or name).removeprefix(f"{name}__")


def _block_reason(answer: dict[str, Any]) -> object:
    return table(answer, "promptFeedback").get("blockReason")


def _parts_in(answer: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for candidate in objects(answer.get("candidates")):
        yield from objects(table(candidate, "content").get("parts"))


def _declaration(request: Mapping[str, Any], name: str) -> dict[str, Any] | None:
    for tool in objects(request.get("tools")):
        for declaration in objects(tool.get("functionDeclarations")):
            if declaration.get("name") == name:
                return declaration
    return None


def _last_part(request: Mapping[str, Any], text: str) -> dict[str, Any]:
    """A subagent's result is a text, or for the built-in one an object that holds it."""
    declaration = _declaration(request, LAST_TOOL)
    if declaration is None:
        return {"text": text}
    schema = table(table(table(declaration, "parametersJsonSchema"), "properties"), "result")
    result = dict.fromkeys(table(schema, "properties"), text) or text
    return {"functionCall": {"name": LAST_TOOL, "args": {"result": result}}}
