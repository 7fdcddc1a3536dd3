"""The makers' own clients stream through the gateway, and count the same tokens."""

import json
import socket
import threading
from contextlib import closing, suppress

import pytest
from armslength.gateway.asking import QUESTION_FORMATS
from armslength.gateway.channel import Channel, GatewaySettings
from armslength.gateway.gateway_server import Gateway
from armslength.gateway.money import read_ledger
from armslength.gateway.providers import Providers, find_accounts
from armslength.gateway.wire.wire_values import Attachment, ModelQuestion
from armslength.study.config import Limits
from support.studies import wait_until
from support.upstream import KEY, KEY_HEADERS

WORDS = ["Ça ", "marche ", "🐦"]
QUESTION = [{"role": "user", "content": "Well?"}]
CLAUDE_USAGE = {
    "input_tokens": 21,
    "cache_read_input_tokens": 800,
    "cache_creation_input_tokens": 130,
    "cache_creation": {"ephemeral_5m_input_tokens": 100, "ephemeral_1h_input_tokens": 30},
    "output_tokens": 1,
}
MESSAGE = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": []}
MESSAGES = [
    {"type": "message_start", "message": MESSAGE | {"usage": CLAUDE_USAGE}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
    {"type": "ping"},
    *(
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": word}}
        for word in WORDS
    ),
    {"type": "content_block_stop", "index": 0},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 44}},
    {"type": "message_stop"},
]
RESPONSE_USAGE = {
    "input_tokens": 1000,
    "input_tokens_details": {"cached_tokens": 768},
    "output_tokens": 90,
    "output_tokens_details": {"reasoning_tokens": 64},
}
RESPONSES = [
    {"type": "response.created", "response": {"id": "r", "usage": None}},
    *({"type": "response.output_text.delta", "delta": word} for word in WORDS),
    {"type": "response.completed", "response": {"id": "r", "usage": RESPONSE_USAGE}},
]
CHAT_USAGE = {"prompt_tokens": 50, "prompt_tokens_details": {"cached_tokens": 8}}
CHAT = [
    *({"choices": [{"index": 0, "delta": {"content": word}}], "usage": None} for word in WORDS),
    {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
    {"choices": [], "usage": CHAT_USAGE | {"completion_tokens": 3}},
]

CONTENT_USAGE = {
    "promptTokenCount": 1000,
    "cachedContentTokenCount": 768,
    "toolUsePromptTokenCount": 20,
    "candidatesTokenCount": 3,
    "thoughtsTokenCount": 64,
    "totalTokenCount": 1087,
}
CONTENT = [
    *(
        {
            "candidates": [{"content": {"role": "model", "parts": [{"text": word}]}}],
            "usageMetadata": {"promptTokenCount": 1000, "totalTokenCount": 1000},
        }
        for word in WORDS
    ),
    {"candidates": [{"finishReason": "STOP"}], "usageMetadata": CONTENT_USAGE},
]


def google_client(url, key):
    from google import genai

    return genai.Client(api_key=key, http_options={"base_url": url})


def ask_content(url, key):
    with google_client(url, key) as client:
        chunks = list(client.models.generate_content_stream(model="m", contents="Well?"))
    usage = chunks[-1].usage_metadata
    output = usage.candidates_token_count + usage.thoughts_token_count
    counts = (usage.total_token_count - output, usage.cached_content_token_count, output)
    return [chunk.text for chunk in chunks[:-1]], counts


def ask_messages(url, key):
    import anthropic

    client = anthropic.Anthropic(base_url=url, api_key=key, max_retries=0)
    with client, client.messages.stream(model="m", max_tokens=99, messages=QUESTION) as stream:
        words, usage = list(stream.text_stream), stream.get_final_message().usage
    read, written = usage.cache_read_input_tokens, usage.cache_creation_input_tokens
    return words, (usage.input_tokens + read + written, read, usage.output_tokens)


def ask_responses(url, key):
    import openai

    with openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0) as client:
        events = list(client.responses.create(model="m", input=QUESTION, stream=True))
    usage = events[-1].response.usage
    counts = (usage.input_tokens, usage.input_tokens_details.cached_tokens, usage.output_tokens)
    return [event.delta for event in events[1:-1]], counts


def ask_chat(url, key):
    import openai

    with openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0) as client:
        chunks = list(client.chat.completions.create(model="m", messages=QUESTION, stream=True))
    usage = chunks[-1].usage
    counts = (usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens)
    return [c.choices[0].delta.content for c in chunks[:-2]], (*counts, usage.completion_tokens)


@pytest.fixture
def gateway(upstream, tmp_path):
    """Its address on loopback, and its channel."""
    providers = Providers(find_accounts(["anthropic", "openai", "google"], upstream.env))
    channel = Channel(GatewaySettings(providers, {}), Limits(), tmp_path)
    with closing(Gateway()) as gateway, socket.create_server(("127.0.0.1", 0)) as listener:
        with gateway.open(channel, [], tmp_path) as serve:

            def accept():
                with suppress(OSError):
                    while True:
                        serve(listener.accept()[0])

            threading.Thread(target=accept, daemon=True).start()
            yield f"http://127.0.0.1:{listener.getsockname()[1]}", channel
            listener.shutdown(socket.SHUT_RDWR)
        gateway.wait_for(providers.close())


@pytest.mark.parametrize(
    ("ask", "events"),
    [
        (ask_messages, MESSAGES),
        (ask_responses, RESPONSES),
        (ask_chat, CHAT),
        (ask_content, CONTENT),
    ],
)
def test_an_sdk_sees_no_difference(gateway, upstream, tmp_path, ask, events):
    stream = "".join(
        (f"event: {event['type']}\n" if "type" in event else "")
        + f"data: {json.dumps(event, ensure_ascii=False)}\n\n"
        for event in events
    ).encode() + (b"data: [DONE]\n\n" if events is CHAT else b"")
    pieces = [stream[start : start + 5] for start in range(0, len(stream), 5)]
    upstream.respond = lambda handler, request: handler.stream(pieces)
    url, channel = gateway
    words, counts = ask(url, channel.token)
    assert (words, counts) == ask(upstream.url, KEY) and words == WORDS
    through, direct = upstream.requests
    assert (through.path, through.body) == (direct.path, direct.body)
    differing = {name for name, _ in through.headers.items() ^ direct.headers.items()}
    assert differing <= {"accept-encoding", "connection", *KEY_HEADERS}
    assert KEY in str(through.headers) and channel.token not in str(through.headers)
    wait_until(lambda: read_ledger(tmp_path).metering == "whole")
    tokens = read_ledger(tmp_path).tokens
    sent = tokens.input + tokens.cache_read + tokens.cache_write + tokens.cache_write_1h
    assert (sent, tokens.cache_read, tokens.output) == counts


def test_googles_sdk_is_refused_each_tool_that_google_runs(gateway, upstream):
    from google.genai import errors, types

    url, channel = gateway
    file = types.Part.from_uri(file_uri="gs://bucket/answers.txt", mime_type="text/plain")
    tools = ("google_search", "url_context", "code_execution", "google_maps", "file_search")
    requests = [("Well?", {"tools": [{tool: {}}]}) for tool in tools]
    requests += [("Well?", {"cached_content": "cachedContents/a"}), (file, {})]
    with google_client(url, channel.token) as client:
        for contents, config in requests:
            with pytest.raises(errors.ClientError) as refused:
                client.models.generate_content(model="m", contents=contents, config=config)
            assert refused.value.status == "INVALID_ARGUMENT"
            assert refused.value.message.startswith("Hosted tools are not allowed")
    assert channel.web_tools == {*tools, "cached_content", "file_data"} and not upstream.requests


def test_googles_sdk_counts_tokens_for_free(gateway, upstream, tmp_path):
    upstream.respond = lambda handler, request: handler.reply(200, b'{"totalTokens": 7}')
    url, channel = gateway
    with google_client(url, channel.token) as client:
        assert client.models.count_tokens(model="m", contents="Well?").total_tokens == 7
    assert read_ledger(tmp_path).requests == 0


def test_a_question_for_google_is_what_its_sdk_would_send(upstream):
    from google.genai import types

    answer = json.dumps(CONTENT[-1]).encode()
    upstream.respond = lambda handler, request: handler.reply(200, answer)
    picture = types.Part.from_bytes(data=b"a picture", mime_type="image/png")
    config = {"system_instruction": "Be brief.", "max_output_tokens": 8192}
    with google_client(upstream.url, KEY) as client:
        client.models.generate_content(model="m", contents=["Well?", picture], config=config)
    [request] = upstream.requests
    theirs = json.loads(request.body.replace(b"mime_type", b"mimeType"))
    del theirs["systemInstruction"]["role"]  # which the API ignores

    question = ModelQuestion("Be brief.", ["Well?", Attachment("image/png", b"a picture")])
    call = QUESTION_FORMATS["google"].question_call("m", question)
    assert (call.path, json.loads(call.body)) == (request.path.replace("/v1/", "/v1beta/"), theirs)
