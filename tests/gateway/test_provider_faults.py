"""The real agents under a provider's overloads and refusals."""

import json
import time

import pytest
from armslength.agents import AGENTS
from armslength.gateway.faults import ProviderError, cause_of, retry_time
from support.studies import FIX

QUICK = "[outages]\nbackoff_s = 0.2\n"
INVALID = "invalid_request_error"
OVERLOADED = {"type": "overloaded_error", "message": "Overloaded"}


def event(**fields):
    return f"event: {fields['type']}\ndata: {json.dumps(fields)}\n\n".encode()


def failure(agent, **error):
    """The event with which an answer to this agent fails."""
    if agent == "claude":
        return event(type="error", error=error)
    return event(type="response.failed", response={"id": "r", "status": "failed", "error": error})


def opening(upstream, agent):
    """The answer to the newest request, as far as the middle of its text."""
    marker = b"event: content_block_stop" if agent == "claude" else b"event: response.completed"
    start, found, _ = upstream.answer(upstream.requests[-1]).partition(marker)
    assert found
    return start


@pytest.fixture(params=["claude", "codex"])
def agent(request, upstream):
    tools = AGENTS[request.param]
    upstream.script = [[[tools.shell("true")], [tools.shell(FIX)]]]
    return request.param


@pytest.mark.parametrize("number", [1, 3])  # inside a tool call, and inside the last words
def test_an_overload_in_the_middle_of_an_answer_loses_no_attempt(study, upstream, agent, number):
    error = OVERLOADED if agent == "claude" else {"code": "server_is_overloaded", "message": "Busy"}

    def overload(handler):
        handler.stream([opening(upstream, agent), failure(agent, **error)])

    upstream.fail_when(lambda each: each == number, overload)
    trial = study.trial(*study.pay(upstream, agent, QUICK))
    assert (trial["oracle_pass"], trial["flags"]) == (True, [])
    assert len(study.record()["attempts"]) == 1


@pytest.mark.slow
def test_two_minutes_of_overloads_lose_no_attempt_and_none_of_its_time(study, upstream, agent):
    began = []

    def respond(handler, request):
        if len(upstream.requests) == 2:
            began.append(time.monotonic())
        if began and time.monotonic() < began[0] + 125:
            handler.reply(529, json.dumps({"type": "error", "error": OVERLOADED}).encode())
        else:
            upstream.play(handler, request)

    upstream.respond = respond
    trial = study.trial(*study.pay(upstream, agent, "[limits]\ntimeout_s = 60"))
    assert (trial["oracle_pass"], trial["flags"], trial["cost_usd"]) == (True, [], 0.3)
    assert len(study.record()["attempts"]) == 1 and trial["seconds"] < 60


def test_a_refusal_is_graded_with_its_category_and_never_retried(study, upstream, agent):
    def refuse(handler):
        if agent == "codex":
            return handler.stream([failure(agent, code="cyber_policy", message="Blocked")])
        start = upstream.answer(upstream.requests[-1]).partition(b"event: content_block_start")[0]
        delta = {"stop_reason": "refusal", "stop_details": {"category": "cyber"}}
        end = event(type="message_delta", delta=delta, usage={"output_tokens": 0})
        handler.stream([start, end, event(type="message_stop")])

    upstream.fail_when(lambda number: number == 2, refuse)
    trial = study.trial(*study.pay(upstream, agent, QUICK))
    assert (trial["status"], trial["oracle_pass"]) == ("graded", False)
    assert "refusal" in trial["flags"] and "cyber" in trial["reason"]
    assert (len(upstream.requests), trial["cost_usd"]) == (2, 0.1)


@pytest.mark.parametrize(
    ("kind", "response"),
    [
        ("completed", {"output": []}),
        ("completed", {"status": "failed", "error": {"code": "server_error"}}),
        ("incomplete", {"incomplete_details": {"reason": "server_error"}}),
    ],
)
def test_codex_is_not_blamed_for_a_response_that_ends_without_an_answer(
    study, upstream, kind, response
):
    upstream.script = [[[AGENTS["codex"].shell(FIX)]]]
    last = event(type=f"response.{kind}", response={"id": "r", **response})
    upstream.fail_when(lambda number: number == 2, lambda handler: handler.stream([last]))
    trial = study.trial(*study.pay(upstream, "codex", QUICK))
    assert (trial["flags"], len(upstream.requests)) == ([], 3)


def test_codex_works_under_the_name_by_which_it_knows_openai(study, upstream):
    upstream.script = [[[AGENTS["codex"].shell(FIX)]]]
    flags = study.pay(upstream, "codex")
    named = """args = ['--config=model_providers.gateway.name="OpenAI"']"""
    settings = (study.root / "study.toml").read_text()
    study.write("study.toml", settings.replace('kind = "codex"', f'kind = "codex"\n{named}'))
    trial = study.trial(*flags)
    assert (trial["oracle_pass"], trial["flags"], trial["cost_usd"]) == (True, [], 0.2)


@pytest.mark.parametrize(
    ("status", "error", "cause"),
    [
        (None, {"code": "insufficient_quota"}, "refused_key"),
        (429, {"code": "credit_balance_exhausted"}, "refused_key"),
        (429, {"code": "organization_spend_limit_exceeded"}, "refused_key"),
        (400, {"type": "billing_error"}, "refused_key"),
        (409, {"type": "invalid_request_error"}, "outage"),
        (400, {"type": "invalid_request_error", "code": "never_seen"}, "outage"),
        (None, {"code": "rate_limit_exceeded"}, "overload"),
        (400, {"code": "cyber_policy"}, "refusal"),
        (None, {"code": "misalignment_policy_violation"}, "refusal"),
        (None, {"type": "invalid_request_error", "message": "Output blocked"}, "refusal"),
        (400, {"type": "invalid_request_error", "message": "prompt is too long"}, "request"),
        (None, {"code": "context_length_exceeded"}, "request"),
        (None, {"code": "invalid_image"}, "request"),
        (400, {"type": INVALID, "message": "messages.4.content.0: image exceeds 5 MB"}, "request"),
        (400, {"type": INVALID, "param": "input[3].output"}, "request"),
        (400, {"type": INVALID, "param": "input", "code": "invalid_encrypted_content"}, "outage"),
        (400, {"type": INVALID, "param": "service_tier", "message": "No capacity"}, "outage"),
        (400, {"type": "server_error", "message": "The content filter is down"}, "outage"),
        (400, {"type": INVALID, "message": "Insufficient balance"}, "refused_key"),
        (400, {"type": INVALID, "message": "Your account has been suspended"}, "refused_key"),
        (400, {"type": INVALID, "message": "There are no healthy deployments"}, "outage"),
        (400, {"type": INVALID, "param": "model", "code": "model_not_found"}, "outage"),
        (None, {"type": INVALID, "message": "Upstream connection closed"}, "outage"),
    ],
)
def test_an_error_is_the_agents_only_where_it_says_so(status, error, cause):
    assert cause_of(ProviderError.read(status, {"error": error}, b""), {}, "m", {"m"}) == cause


@pytest.mark.parametrize("headers", [{"retry-after-ms": "2500"}, {"retry-after": "2.5"}])
def test_a_wait_may_have_a_fraction_or_be_in_milliseconds(headers):
    before = time.time()
    assert (
        before + 2.5 <= retry_time(ProviderError.read(429, {}, b""), headers) <= time.time() + 2.5
    )
