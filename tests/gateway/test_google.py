"""What is particular to Google's API: its keys, errors, counts and the choice of it."""

import json
import time
from contextlib import closing

import pytest
from armslength.errors import InputError
from armslength.gateway.answer import Answer
from armslength.gateway.asking import DirectClient, account_for
from armslength.gateway.bill import Bill
from armslength.gateway.channel import Channel, GatewaySettings
from armslength.gateway.conversation import Conversation
from armslength.gateway.faults import ProviderError, cause_of, retry_time
from armslength.gateway.gateway_server import Gateway
from armslength.gateway.money import Budget
from armslength.gateway.paid_model import PaidModel
from armslength.gateway.providers import Providers, find_accounts, require_accounts
from armslength.gateway.request_reading import hosted_tools, subagent_of
from armslength.gateway.wire import format_for
from armslength.gateway.wire.wire_values import ModelQuestion
from armslength.results.usage import Tokens
from armslength.study.config import Limits, Outages, StudyConfig
from genai_prices import calc_price, extract_usage
from support.gateway import Client, events
from support.upstream import KEY

MODEL = "gemini-3.1-pro-preview"
PATH = f"/v1beta/models/{MODEL}:streamGenerateContent"
COUNTS = {"promptTokenCount": 100, "candidatesTokenCount": 5}
OVER_QUOTA = "You exceeded your current quota, please check your plan and billing details."
WITH_TOOLS = json.dumps({"contents": [], "tools": [{"functionDeclarations": []}]})


def detail(kind, **fields):
    return {"@type": f"type.googleapis.com/google.rpc.{kind}", **fields}


def quota(name):
    return detail("QuotaFailure", violations=[{"quotaId": f"GenerateRequests{name}PerModel"}])


def error(code, status, message, *details):
    return {"error": {"code": code, "message": message, "status": status, "details": [*details]}}


def chunk(reason="STOP", text="Done.", counts=COUNTS):
    candidate = {"content": {"parts": [{"text": text}]}, "finishReason": reason}
    return {"candidates": [candidate], "usageMetadata": counts, "modelVersion": MODEL}


def read(body):
    answer = Answer("google")
    answer.feed(body)
    answer.finish()
    return answer


@pytest.fixture
def client(upstream, tmp_path):
    providers = Providers(find_accounts(["google"], upstream.env))
    settings = GatewaySettings(providers, {}, outages=Outages(retries=0, backoff_s=0.01))
    channel = Channel(settings, Limits(), tmp_path)
    with closing(Gateway()) as gateway:
        with gateway.open(channel, [], tmp_path) as serve:
            yield Client(channel, serve)
        gateway.wait_for(providers.close())


def test_a_token_in_the_query_is_taken_and_goes_no_further(client, upstream, tmp_path):
    token = client.channel.token
    no_header = {"x-api-key": ""}
    assert client.send(f"{PATH}?key=wrong", **no_header).status == 401
    assert b"STOP" in client.send(f"{PATH}?key={token}&alt=sse", **no_header).read()
    [request] = upstream.requests
    assert (request.path, request.headers["x-goog-api-key"]) == (f"{PATH}?alt=sse", KEY)
    assert token not in (tmp_path / "requests.jsonl").read_text()


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("GET", "/v1beta/files"),
        ("POST", "/v1beta/cachedContents"),
        ("POST", "/v1beta/models/m:batchGenerateContent"),
        ("POST", "/v1beta/models/../tunedModels/m:generateContent"),
    ],
)
def test_the_key_opens_nothing_else_of_its_project(method, path):
    assert format_for(method, path, {}) is None


@pytest.mark.parametrize(
    ("request_", "found"),
    [
        ({"contents": [], "tools": {"google_search": {}}}, ["google_search"]),
        ({"contents": [], "tools": [{"functionDeclarations": [], "newTool": {}}]}, ["new_tool"]),
        ({"messages": [], "tools": [{"urlContext": {}}]}, ["url_context"]),
        ({"systemInstruction": {"parts": {"file_data": {"file_uri": "gs://a"}}}}, ["file_data"]),
        (
            {"contents": [{"parts": [{"functionResponse": {"parts": [{"fileData": 1}]}}]}]},
            ["file_data"],
        ),
        ({"generateContentRequest": {"cachedContent": "a"}}, ["cached_content"]),
        (
            {
                "contents": [
                    {"parts": [{"functionCall": {"args": {"url": "http://a", "fileData": 1}}}]}
                ]
            },
            [],
        ),
        ({"input": [{"content": [{"type": "input_file", "file_data": "data:"}]}]}, []),
    ],
)
def test_hosted_tools_are_found_in_each_spelling(request_, found):
    assert hosted_tools(request_) == found


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (
            error(
                400,
                "INVALID_ARGUMENT",
                "API key not valid.",
                detail("ErrorInfo", reason="API_KEY_INVALID"),
            ),
            "refused_key",
        ),
        (error(403, "PERMISSION_DENIED", "Your API key was reported as leaked."), "refused_key"),
        (error(400, "FAILED_PRECONDITION", "User location is not supported."), "refused_key"),
        (error(429, "RESOURCE_EXHAUSTED", OVER_QUOTA, quota("PerDay")), "refused_key"),
        (
            error(429, "RESOURCE_EXHAUSTED", "Your project has exceeded its spending cap."),
            "refused_key",
        ),
        (error(429, "RESOURCE_EXHAUSTED", OVER_QUOTA, quota("PerMinute")), "overload"),
        (error(503, "UNAVAILABLE", "The model is overloaded."), "overload"),
        (error(500, "INTERNAL", "An internal error has occurred."), "outage"),
        (error(400, "INVALID_ARGUMENT", "Request contains an invalid argument."), "outage"),
        (
            error(400, "INVALID_ARGUMENT", "The input token count (1048577) exceeds the maximum."),
            "request",
        ),
        (error(400, "INVALID_ARGUMENT", "Unable to process input image."), "request"),
    ],
)
def test_each_error_has_its_cause(failure, cause):
    found = ProviderError.read(failure["error"]["code"], failure, b"")
    assert cause_of(found, {}, "m", {"m"}) == cause


def test_the_wait_is_read_from_the_errors_body():
    failure = error(429, "RESOURCE_EXHAUSTED", OVER_QUOTA, detail("RetryInfo", retryDelay="34.5s"))
    wait_s = retry_time(ProviderError.read(429, failure, b""), {}) - time.time()
    assert wait_s == pytest.approx(34.5, abs=1)


@pytest.mark.parametrize(
    ("event", "refusal", "cause"),
    [
        (chunk("SAFETY"), "safety", None),
        (chunk("RECITATION"), "recitation", None),
        ({"promptFeedback": {"blockReason": "OTHER"}, "usageMetadata": COUNTS}, "other", None),
        (chunk("MAX_TOKENS"), None, None),
        (chunk("MALFORMED_FUNCTION_CALL"), None, None),
        (chunk("OTHER"), None, "outage"),
        (chunk("PUP_LIMITED_DISABLED"), None, "refused_key"),
        (error(503, "UNAVAILABLE", "Try later."), None, "overload"),
    ],
)
def test_why_an_answer_stopped_decides_whose_doing_it_is(event, refusal, cause):
    answer = read(events(event))
    assert answer.ended and answer.refusal == refusal
    assert (answer.failure and answer.failure.cause) == cause


@pytest.mark.parametrize("sent", [1000, 300_000])  # long requests have dearer rates
@pytest.mark.parametrize("as_body", [events, lambda event: json.dumps([event], indent=1).encode()])
def test_the_cost_is_what_the_price_list_makes_of_the_same_answer(sent, as_body):
    counts = {
        "promptTokenCount": sent,
        "cachedContentTokenCount": 800,
        "toolUsePromptTokenCount": 20,
        "candidatesTokenCount": 30,
        "thoughtsTokenCount": 500,
        "totalTokenCount": sent + 550,
    }
    event = chunk(counts=counts)
    bill = Bill("google", MODEL, {}, 4 * sent, {})
    usage = bill.settle(read(as_body(event)))
    theirs = extract_usage(event, provider_id="google").usage
    assert usage.cost_usd == pytest.approx(float(calc_price(theirs, MODEL).total_price))
    assert usage.tokens == Tokens(input=sent - 780, cache_read=800, output=530)
    assert usage.metering == "whole" and bill.at_most() > usage.cost_usd


@pytest.mark.parametrize(
    ("counts", "output"),
    [
        ({"thoughtsTokenCount": 9, "totalTokenCount": 109}, 9),
        ({"candidatesTokenCount": 12, "thoughtsTokenCount": 9, "totalTokenCount": 112}, 12),
        ({}, None),
    ],
)
def test_thoughts_are_counted_once_and_no_count_is_not_zero(counts, output):
    tokens = read(events(chunk(counts={"promptTokenCount": 100, **counts}))).tokens
    assert (tokens and tokens.output) == output


def test_a_dearer_tier_is_billed_as_such():
    bill = Bill("google", "gemini-4-neon", {"serviceTier": "PRIORITY"}, 100, {})
    standard, priority = (
        bill.settle(read(events(chunk(counts=COUNTS | {"serviceTier": tier})))).cost_usd
        for tier in ("standard", "priority")
    )
    assert priority > standard > 0 and bill.asked_tier.name == "priority"


def test_calls_without_ids_get_their_results_in_order():
    calls = [{"functionCall": {"name": "read", "args": {"path": path}}} for path in "ab"]
    responses = [{"output": "A"}, {"error": "No b"}]
    results = [{"functionResponse": {"name": "read", "response": each}} for each in responses]
    conversation = Conversation()
    conversation.add({}, {"contents": [{"role": "model", "parts": calls}, {"parts": results}]})
    found = [(each.text, each.output, each.failed) for each in conversation.actions]
    assert found == [("a", "A", None), ("b", "No b", True)]


def test_an_agent_may_not_go_on_with_another_model_after_a_failure(client, upstream):
    upstream.fail_when(lambda number: number == 1, lambda handler: handler.fail(500))
    other = "/v1beta/models/another:streamGenerateContent"
    assert client.send(PATH, WITH_TOOLS).status == 500
    assert client.send(other, "{}").read() and not client.channel.cut  # a question on the side
    assert client.send(other, WITH_TOOLS).status == 429
    assert client.channel.cut.ending == "outage" and len(upstream.requests) == 2


def test_a_gemini_model_answers_a_question(upstream, monkeypatch):
    for name, value in upstream.env.items():
        monkeypatch.setenv(name, value)
    event = chunk()
    event["candidates"][0]["content"]["parts"].insert(0, {"text": "Hm.", "thought": True})
    upstream.respond = lambda handler, request: handler.reply(200, json.dumps(event).encode())
    model = PaidModel(DirectClient(MODEL), StudyConfig(), Budget(1))
    assert model.ask_and_wait(ModelQuestion("Be brief.", ["Well?"]), lambda *ended: None) == "Done."
    assert upstream.requests[0].path == f"/v1beta/models/{MODEL}:generateContent"
    assert model.budget.spent == pytest.approx((100 * 2 + 5 * 12) / 1e6)


@pytest.mark.parametrize(
    ("model", "variables", "provider"),
    [
        (MODEL, ["OPENAI_API_KEY"], "google"),
        (MODEL, ["OPENAI_BASE_URL"], "openai"),
        (MODEL, ["OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"], "google"),
        ("qwen", ["OPENAI_API_KEY"], "openai"),
        ("qwen", ["ANTHROPIC_BASE_URL"], "anthropic"),
    ],
)
def test_googles_key_takes_no_question_from_another_account(
    model, variables, provider, monkeypatch
):
    for name in ("GEMINI_API_KEY", *variables):
        monkeypatch.setenv(name, "http://127.0.0.1:9" if name.endswith("URL") else KEY)
    assert account_for(model)[0] == provider


def test_a_user_of_vertex_ai_is_not_sent_elsewhere(tmp_path):
    (tmp_path / ".gemini").mkdir()
    settings = '{"security": {"auth": {"selectedType": "vertex-ai"}}} // at work'
    (tmp_path / ".gemini/settings.json").write_text(settings)
    environment = {"GEMINI_CLI_HOME": str(tmp_path), "GEMINI_API_KEY": KEY}
    with pytest.raises(InputError, match="settings.json sets your agent up for Google Vertex AI"):
        require_accounts(["google"], environment)
    assert require_accounts(["google"], environment | {"GOOGLE_GENAI_USE_VERTEXAI": "0"})


def test_a_subagent_is_known_by_its_last_tool_and_by_its_opening():
    def request(prompt, tool, *later):
        contents = [{"role": "user", "parts": [{"text": prompt}]}, *later]
        return {"contents": contents, "tools": [{"functionDeclarations": [{"name": tool}]}]}

    first = subagent_of({}, request("Plan.", "complete_task"))
    assert first and subagent_of({}, request("Plan.", "invoke_agent")) is None
    assert subagent_of({}, request("Plan.", "complete_task", {"role": "model"})) == first
    assert subagent_of({}, request("Check.", "complete_task")) != first
