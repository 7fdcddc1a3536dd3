"""What every wire format in the table must do. A new format needs a sample here."""

import asyncio
import json
from dataclasses import dataclass

import pytest
from armslength.gateway.answer import Answer
from armslength.gateway.asking import QUESTION_FORMATS, ModelResponse
from armslength.gateway.conversation import Conversation
from armslength.gateway.faults import ProviderError
from armslength.gateway.request_reading import (
    has_history,
    hosted_tools,
    output_limit,
    requested_effort,
    requested_model,
)
from armslength.gateway.scripted import ScriptedModel
from armslength.gateway.upstream import Call
from armslength.gateway.wire import PROVIDERS, WIRE_FORMATS, format_for
from armslength.gateway.wire.wire_values import Attachment, ModelQuestion, ToolCall
from armslength.results.usage import Tokens
from hypothesis import given, settings
from hypothesis import strategies as st

PROMPT = {"role": "user", "content": "Fix it."}
ARGUMENTS = {"command": "ls"}


@dataclass
class Sample:
    """A second request for the model "m", and the events of an answer that says "Done."."""

    path: str
    request: dict  # at high effort, for at most 99 tokens, after `shell` printed "a.py"
    web_tool: dict  # more fields, which would have the provider search the web
    events: list  # they count 200 fresh tokens, 800 from the cache and 5 of output


SAMPLES = {
    "MessagesFormat": Sample(
        path="/v1/messages",
        request={
            "model": "m",
            "stream": True,
            "max_tokens": 99,
            "output_config": {"effort": "high"},
            "tools": [{"type": "custom", "name": "shell", "input_schema": {"url": "http://a"}}],
            "messages": [
                PROMPT,
                {
                    "role": "assistant",
                    "content": [
                        {"type": "tool_use", "id": "1", "name": "shell", "input": ARGUMENTS}
                    ],
                },
                {
                    "role": "user",
                    "content": [{"type": "tool_result", "tool_use_id": "1", "content": "a.py"}],
                },
            ],
        },
        web_tool={"tools": [{"type": "web_search_20250305"}]},
        events=[
            {
                "type": "message_start",
                "message": {"usage": {"input_tokens": 200, "cache_read_input_tokens": 800}},
            },
            {"type": "content_block_start", "content_block": {"type": "text", "text": ""}},
            {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "Done."}},
            {
                "type": "message_delta",
                "delta": {"stop_reason": "end_turn"},
                "usage": {"output_tokens": 5},
            },
            {"type": "message_stop"},
        ],
    ),
    "ResponsesFormat": Sample(
        path="/v1/responses",
        request={
            "model": "m",
            "stream": True,
            "max_output_tokens": 99,
            "reasoning": {"effort": "high"},
            "tools": [{"type": "function", "name": "shell", "parameters": {"url": "http://a"}}],
            "input": [
                PROMPT,
                {
                    "type": "function_call",
                    "call_id": "1",
                    "name": "shell",
                    "arguments": json.dumps(ARGUMENTS),
                },
                {"type": "function_call_output", "call_id": "1", "output": "a.py"},
            ],
        },
        web_tool={"tools": [{"type": "web_search"}]},
        events=[
            {"type": "response.created", "response": {"usage": None}},
            {"type": "response.output_text.delta", "delta": "Done."},
            {
                "type": "response.completed",
                "response": {
                    "usage": {
                        "input_tokens": 1000,
                        "input_tokens_details": {"cached_tokens": 800},
                        "output_tokens": 5,
                    }
                },
            },
        ],
    ),
    "ChatFormat": Sample(
        path="/v1/chat/completions",
        request={
            "model": "m",
            "stream": True,
            "max_completion_tokens": 99,
            "reasoning_effort": "high",
            "tools": [{"type": "function", "function": {"parameters": {"url": "http://a"}}}],
            "messages": [
                PROMPT,
                {
                    "role": "assistant",
                    "tool_calls": [
                        {
                            "id": "1",
                            "function": {"name": "shell", "arguments": json.dumps(ARGUMENTS)},
                        }
                    ],
                },
                {"role": "tool", "tool_call_id": "1", "content": "a.py"},
            ],
        },
        web_tool={"web_search_options": {}},
        events=[
            {"choices": [{"delta": {"content": "Done."}}]},
            {
                "choices": [{"delta": {}, "finish_reason": "stop"}],
                "usage": {
                    "prompt_tokens": 1000,
                    "prompt_tokens_details": {"cached_tokens": 800},
                    "completion_tokens": 5,
                },
            },
        ],
    ),
    "ContentFormat": Sample(
        path="/v1beta/models/m:streamGenerateContent",
        request={
            "generationConfig": {
                "maxOutputTokens": 99,
                "thinkingConfig": {"thinkingLevel": "HIGH"},
            },
            "tools": [{"functionDeclarations": [{"parametersJsonSchema": {"url": "http://a"}}]}],
            "contents": [
                {"role": "user", "parts": [{"text": "Fix it."}]},
                {
                    "role": "model",
                    "parts": [{"functionCall": {"name": "shell", "args": ARGUMENTS}}],
                },
                {
                    "parts": [
                        {"functionResponse": {"name": "shell", "response": {"output": "a.py"}}}
                    ]
                },
            ],
        },
        web_tool={"tools": [{"googleSearch": {}}]},
        events=[
            {
                "candidates": [{"content": {"parts": [{"text": "Hm.", "thought": True}]}}],
                "usageMetadata": {"promptTokenCount": 1000},
            },
            {
                "candidates": [{"content": {"parts": [{"text": "Done."}]}, "finishReason": "STOP"}],
                "usageMetadata": {
                    "promptTokenCount": 1000,
                    "cachedContentTokenCount": 800,
                    "candidatesTokenCount": 5,
                },
            },
        ],
    ),
}


def name_of(wire_format):
    return type(wire_format).__name__


each_format = pytest.mark.parametrize("wire_format", WIRE_FORMATS, ids=name_of)


def sample_of(wire_format):
    return SAMPLES[name_of(wire_format)]


def call_of(wire_format):
    sample = sample_of(wire_format)
    body = json.dumps(sample.request).encode()
    return Call(wire_format.provider.name, "POST", sample.path, {}, body)


def stream_of(events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()


def read(wire_format, body):
    answer = Answer(wire_format.provider.name)
    for start in range(0, len(body), 7):
        answer.feed(body[start : start + 7])
    answer.finish()
    return answer


@each_format
def test_only_a_post_to_its_own_path_is_forwarded(wire_format):
    path = call_of(wire_format).path
    assert format_for("POST", path, {}) is wire_format and wire_format.is_model_call(path)
    assert format_for("DELETE", path, {}) is None
    assert format_for("POST", f"{path}/batches", {}) is None


@each_format
def test_a_request_shows_its_model_and_limits(wire_format):
    request = sample_of(wire_format).request
    assert requested_model(call_of(wire_format), request) == "m"
    assert (output_limit(request), requested_effort(request)) == (99, "high")
    assert has_history(request) and not has_history({wire_format.history_key: [PROMPT]})


@each_format
def test_a_request_shows_its_conversation(wire_format):
    conversation = Conversation()
    conversation.add({}, sample_of(wire_format).request)
    [action] = conversation.actions
    assert (action.tool, action.arguments, action.output) == ("shell", ARGUMENTS, "a.py")
    assert "Fix it." in conversation.given and "ls" in conversation.said
    assert "a.py" in conversation.fetched and "a.py" not in conversation.given


@each_format
def test_a_tool_that_the_provider_runs_is_found(wire_format):
    sample = sample_of(wire_format)
    assert hosted_tools(sample.request) == []
    assert hosted_tools(sample.request | sample.web_tool)


@each_format
def test_an_answer_is_counted_and_is_whole_only_with_its_end(wire_format):
    events = sample_of(wire_format).events
    answer = read(wire_format, stream_of(events))
    assert answer.is_whole and answer.has_output and not answer.refusal
    assert answer.tokens == Tokens(input=200, cache_read=800, output=5)
    assert not read(wire_format, stream_of(events[:-1])).is_whole


@each_format
@pytest.mark.parametrize("count", [-1, 5.0, "5", True, None, 10**10])
def test_a_count_that_is_not_plausible_is_unknown(wire_format, count):
    stream = stream_of(sample_of(wire_format).events)
    stream = stream.replace(b": 5}", b": %b}" % json.dumps(count).encode())
    assert read(wire_format, stream).tokens is None


@each_format
def test_its_own_error_is_read_back_and_fails_an_answer(wire_format):
    body = wire_format.provider.error_body("authentication_error", "No key.")
    assert ProviderError.read(401, json.loads(body), body).message == "no key."
    first_event = sample_of(wire_format).events[0]
    answer = read(wire_format, stream_of([first_event, json.loads(body)]))
    assert answer.failure.cause == "refused_key" and not answer.is_whole


@each_format
def test_a_scripted_answer_is_whole_and_makes_its_call(wire_format):
    async def rehearse():
        model = ScriptedModel([[[ToolCall("shell", ARGUMENTS)]]])
        async with model.send(call_of(wire_format)) as reply:
            return reply.status, b"".join([chunk async for chunk in reply.chunks])

    status, body = asyncio.run(rehearse())
    assert status == 200 and read(wire_format, body).is_whole and b'"shell"' in body


@each_format
@settings(max_examples=50, deadline=None)
@given(data=st.data())
def test_any_value_in_a_request_or_an_event_is_read_without_an_error(wire_format, data):
    def spoil(value):
        if isinstance(value, dict | list) and value and data.draw(st.integers(0, 3)):
            spoilt = value.copy()
            places = list(value) if isinstance(value, dict) else range(len(value))
            place = data.draw(st.sampled_from(places))
            spoilt[place] = spoil(value[place])
            return spoilt
        return data.draw(st.sampled_from([None, True, -1, "x", [], [1], {}, {"type": []}]))

    sample = sample_of(wire_format)
    request = {key: spoil(value) for key, value in sample.request.items()}
    conversation = Conversation()
    conversation.add({}, request)
    assert len(conversation.actions) <= 1 and isinstance(hosted_tools(request), list)
    assert output_limit(request) in (None, 1, 99) and has_history(request) in (True, False)
    stream = stream_of(spoil(event) for event in sample.events)
    response = ModelResponse(read(wire_format, stream), body=stream)
    assert response.answer.size == len(stream) + 1 and isinstance(response.text, str)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_each_provider_can_be_asked_a_question(provider):
    wire_format = QUESTION_FORMATS[provider]
    picture = Attachment("image/png", b"a picture")
    call = wire_format.question_call("m", ModelQuestion("Be brief.", ["Well?", picture]))
    assert format_for(call.method, call.path, call.headers) is wire_format
    request = json.loads(call.body)
    assert requested_model(call, request) == "m" and not hosted_tools(request)
    assert output_limit(request) == output_limit(wire_format.question_settings("m"))
    for part in ("Be brief.", "Well?", picture.base64):
        assert part.encode() in call.body
    stream = stream_of(sample_of(wire_format).events)
    response = ModelResponse(read(wire_format, stream), body=stream)
    assert (response.text, response.early_stop_reason) == ("Done.", None)
