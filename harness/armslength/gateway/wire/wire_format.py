"""The interface of a model API. Requests and answers are untrusted, and may be any JSON."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from armslength.gateway.untrusted_json import json_object
from armslength.gateway.upstream import Call
from armslength.gateway.wire.answer_reader import AnswerReader
from armslength.gateway.wire.model_provider import ModelProvider
from armslength.gateway.wire.wire_values import (
    Attachment,
    ItemKind,
    ModelQuestion,
    RecordedCall,
    RecordedResult,
    ToolCall,
)

QUESTION_OUTPUT_LIMIT = 8192  # tokens
TINY_PROMPT = "Reply with the word ready."
TINY_OUTPUT_LIMIT = 32  # tokens


class WireFormat(ABC):
    """One API's paths, requests and answers. A default is what most APIs do."""

    provider: ModelProvider

    # Paths.

    @abstractmethod
    def is_model_call(self, path: str) -> bool:
        """Whether a POST to it is a request that is paid for."""

    def is_free_call(self, method: str, path: str, headers: Mapping[str, str]) -> bool:
        """Whether it is another request that is safe to forward."""
        return False

    # Reading a request.

    history_key: str  # under which a request lists its conversation
    client_tool_types: str  # a regular expression for the tools that run in the sandbox
    hosted_result_types: tuple[str, ...] = ()
    url_keys: tuple[str, ...] = ()  # the provider fetches the address under them
    # They hold the agent's own data, so no request in any format is searched for tools there.
    free_form_keys: tuple[str, ...] = ()

    @abstractmethod
    def output_limits(self, request: Mapping[str, Any]) -> list[object]:
        """The values of the fields that can limit the answer's tokens."""

    @abstractmethod
    def effort(self, request: Mapping[str, Any]) -> object:
        """The reasoning effort that it asks for, if any."""

    def hosted_tools(self, request: Mapping[str, Any]) -> list[str]:
        """What reaches the web from the provider's side, other than by a tool's type or a URL."""
        return []

    def subagent_header(self, headers: Mapping[str, str]) -> str | None:
        """The name of the header that would say which subagent is asking."""
        return None

    def subagent_in_body(self, request: Mapping[str, Any]) -> str | None:
        """A name for the subagent that is asking, where no header says."""
        return None

    @abstractmethod
    def item_kind(self, item: dict[str, Any], in_models_turn: bool) -> ItemKind | None:
        """What an object anywhere in a request is. None if it is nothing special in this API."""

    def shows_earlier_turn(self, item: dict[str, Any]) -> bool:
        """Whether an item of the conversation shows that the model has already had a turn."""
        return item.get("role") == "assistant"

    def read_tool_call(self, item: dict[str, Any]) -> RecordedCall:
        """The default takes each usual spelling, since proxies mix them."""
        call = item["function"] if isinstance(item.get("function"), dict) else item
        arguments = call.get("input", call.get("arguments"))
        if not isinstance(arguments, dict):
            parsed = json_object(str(arguments).encode(errors="replace"))
            arguments = parsed or {"input": arguments}
        call_id = item.get("call_id") or item.get("id")
        return RecordedCall(id=str(call_id), tool=str(call.get("name")), arguments=arguments)

    def read_tool_result(self, item: dict[str, Any]) -> RecordedResult:
        call_id = item.get("tool_use_id") or item.get("call_id") or item.get("tool_call_id")
        failed = item.get("is_error")
        return RecordedResult(
            call_id=str(call_id),
            output=item.get("content", item.get("output")),
            failed=failed if isinstance(failed, bool) else None,
        )

    @abstractmethod
    def tiny_call(self, model: str, is_streamed: bool) -> Call:
        """The least request that a model answers, by which a run tries its way there."""

    # Reading and writing an answer.

    @abstractmethod
    def answer_reader(self) -> AnswerReader: ...

    def scripted_stream(
        self, call: Call, request: Mapping[str, Any], calls: Mapping[str, ToolCall], text: str
    ) -> bytes | None:
        """A free answer that makes these calls under these ids, or says `text` if there is none.

        None if this request cannot be rehearsed.
        """
        return None


class QuestionFormat(WireFormat):
    """An API in which the harness asks questions of its own. Each provider has one."""

    stop_reason_key: str
    early_stop_reasons: tuple[str, ...]  # the model was stopped before it had finished

    @abstractmethod
    def question_call(self, model: str, question: ModelQuestion) -> Call: ...

    @abstractmethod
    def attachment_block(self, attachment: Attachment) -> dict[str, Any]: ...

    @abstractmethod
    def answer_texts(self, event: dict[str, Any]) -> list[object] | None:
        """The pieces of text in an event or a whole answer, without any thinking.

        None if it is not this API's.
        """

    def takes_pdf(self, is_direct: bool) -> bool:
        """`is_direct` is whether the provider itself answers, rather than another server."""
        return True

    def question_settings(self, model: str, limit: int = QUESTION_OUTPUT_LIMIT) -> dict[str, Any]:
        """A question's body without its content, which is enough to price it."""
        # OpenAI's later models refuse max_tokens through any proxy, and other servers may ignore
        # its successor.
        is_later_model = re.match(r"gpt-\d|o\d", model)
        key = "max_completion_tokens" if is_later_model else "max_tokens"
        return {"model": model, key: limit}

    def question_content(self, question: ModelQuestion) -> str | list[dict[str, Any]]:
        """One string if nothing is attached, since some local servers take nothing else."""
        texts = [part for part in question.parts if isinstance(part, str)]
        if len(texts) == len(question.parts):
            return "".join(texts)
        blocks = []
        for part in question.parts:
            if isinstance(part, str):
                blocks.append({"type": "text", "text": part})
            else:
                blocks.append(self.attachment_block(part))
        return blocks
