"""Tokens, costs and the stops on them. Each answer of `upstream` costs a dime."""

import json
import time

import pytest
from armslength.agents import AGENTS
from armslength.gateway.answer import Answer
from armslength.gateway.bill import Bill
from armslength.gateway.cold_start import ColdStart
from armslength.gateway.exchange import Exchange
from armslength.gateway.prices import cost_of
from armslength.gateway.scripted import role_marker
from armslength.gateway.upstream import Call
from armslength.results.usage import Tokens
from support.studies import FIX
from support.upstream import KEY


def read(provider, *events, size=7):
    answer = Answer(provider)
    stream = "".join(f"data: {json.dumps(event)}\r\n\r\n" for event in events).encode()
    for start in range(0, len(stream), size):
        answer.feed(stream[start : start + size])
    answer.finish()
    return answer


def test_a_later_count_replaces_an_earlier_one():
    start = {"message": {"usage": {"input_tokens": 100, "output_tokens": 1}}}
    later = [{"usage": {"input_tokens": None, "output_tokens": n}} for n in (1, 40)]
    assert read("anthropic", start, *later).tokens == Tokens(input=100, output=40)


def test_cached_tokens_are_counted_once_for_each_provider():
    claude = {"input_tokens": 200, "cache_read_input_tokens": 800, "output_tokens": 5}
    codex = {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 800}}
    expected = Tokens(input=200, cache_read=800, output=5)
    assert read("anthropic", {"message": {"usage": claude}}).tokens == expected
    assert read("openai", {"response": {"usage": codex | {"output_tokens": 5}}}).tokens == expected


def test_a_listed_model_needs_no_price_and_an_unlisted_one_has_none():
    million = Tokens(input=100_000, cache_read=50_000, output=10_000)
    assert cost_of(million, "anthropic", "claude-sonnet-4-5", {}) == pytest.approx(0.465)
    assert cost_of(million, "anthropic", "no-such-model", {}) is None


def test_a_subagents_outage_is_no_score(study, upstream):
    tools, flags = AGENTS["claude"], study.pay(upstream, "claude", "[outages]\nretries = 0")
    upstream.script = [tools.delegate("helper", False, role_marker(1), 1), [[tools.shell(FIX)]]]
    upstream.respond = lambda handler, request: (
        handler.fail(529, headers={"x-should-retry": "false"})
        if "x-claude-code-agent-id" in request.headers
        else upstream.play(handler, request)
    )
    trial = study.trial(*flags, status=3)
    assert trial["status"] == "error" and "for a subagent" in trial["reason"]


def test_answers_that_are_cut_do_not_use_up_a_trials_own_limit(study, upstream):
    upstream.respond = lambda handler, request: (
        handler.stream([upstream.answer(request).partition(b"event: message_stop")[0]], whole=False)
        if len(upstream.requests) < 3
        else upstream.play(handler, request)
    )
    study.agent(f"ask; ask; ask && {FIX}")
    trial = study.trial(*study.pay(upstream, tables="[limits]\ncost_usd = 0.15"))
    assert (trial["oracle_pass"], trial["flags"], trial["cost_usd"]) == (True, [], 0.3)


def test_an_answer_that_is_cut_off_makes_the_cost_a_floor(study, upstream):
    upstream.respond = lambda handler, request: handler.stream(
        [upstream.answer(request).partition(b"event: message_delta")[0]], whole=False
    )
    study.agent("ask")
    trial = study.trial(*study.pay(upstream, tables="[outages]\nretries = 0"), status=3)
    assert (trial["status"], trial["metering"]) == ("error", "partial")
    assert "The run cost at least" in study.stderr


def test_what_is_unknown_is_null_and_cannot_be_capped(study, upstream):
    study.env = upstream.env
    study.agent("ask")
    flags = ("--model", "unlisted", "--yes")
    assert 'add [prices."unlisted"]' in study.refusal(*flags, "--budget", 1)
    results = study.run(*flags)
    assert (results["cost_usd"], results["trials"][0]["cost_usd"]) == (None, None)
    assert results["trials"][0]["tokens"]["input"] == 500
    upstream.usage = None
    trial = study.trial(*study.pay(upstream))
    assert (trial["tokens"], trial["cost_usd"], trial["metering"]) == (None, None, "unknown")


@pytest.mark.parametrize(
    ("limit", "flag", "asked"),
    [("turns = 3", "turn_limit", 3), ("cost_usd = 0.35", "cost_limit", 4)],
)
def test_a_trial_that_hits_its_own_limit_is_graded(study, upstream, limit, flag, asked):
    study.agent(f"{FIX}for n in 1 2 3 4 5 6 7 8; do (while ask; do :; done) & done; sleep 99")
    trial = study.trial(*study.pay(upstream, tables=f"[limits]\n{limit}"))
    assert (trial["status"], trial["oracle_pass"], trial["flags"]) == ("graded", True, [flag])
    assert len(upstream.requests) == asked and len(study.record()["attempts"]) == 1


def test_a_request_past_its_limit_ends_the_trial_with_the_reason(study, upstream):
    study.agent(f"{FIX}seq 400000 >/tmp/long; ask </tmp/long; sleep 99")
    trial = study.trial(*study.pay(upstream, tables="[limits]\nrequest_mb = 1"))
    assert trial["flags"] == ["request_limit"] and "limits.request_mb" in trial["reason"]
    assert not upstream.requests


def test_a_trial_that_the_budget_cuts_is_missing_and_overshoots_by_one_request(study, upstream):
    study.agent(f"{FIX}for n in 1 2 3 4; do (while ask; do :; done) & done; wait")
    (study.root / "arms/other").mkdir()
    results = study.run(*study.pay(upstream), "--budget", 0.55, status=3)
    assert {(t["status"], t["oracle_pass"]) for t in results["trials"]} == {("error", None)}
    assert (len(upstream.requests), results["cost_usd"]) == (6, pytest.approx(0.6))
    assert "passed by $0.05" in study.stderr


def test_short_money_finishes_whole_tasks_and_a_resume_buys_the_rest(study, upstream):
    (study.root / "arms/other").mkdir()
    for name in "abcd":
        study.add_quick_task(name)
    study.agent(f"ask; {FIX}")
    results = study.run(*study.pay(upstream), "--budget", 0.55, "--jobs", 4, status=3)
    assert [t["status"] for t in results["trials"]] == ["graded"] * 4
    assert len({t["task"] for t in results["trials"]}) == 2 and "budget" in results["stopped"]
    results = study.run("--resume", "--budget", 1, "--yes")
    assert (len(results["trials"]), len(upstream.requests), results["cost_usd"]) == (10, 10, 1)


def test_a_subscriptions_limit_pauses_the_run_and_its_dollars_are_notional(study, upstream):
    flags = study.pay(upstream, "claude", "[outages]\nretries = 0\nbackoff_s = 0.1")
    study.env = {"ANTHROPIC_BASE_URL": upstream.url, "CLAUDE_CODE_OAUTH_TOKEN": KEY}
    upstream.script, opens = [[[AGENTS["claude"].shell(FIX)]]], []

    def respond(handler, request):
        opens.append(opens[0] if opens else int(time.time()) + 4)
        if time.time() >= opens[0]:
            return upstream.play(handler, request)
        limit = {"status": "rejected", "reset": str(opens[0])}
        handler.fail(429, headers={f"anthropic-ratelimit-unified-{k}": v for k, v in limit.items()})

    upstream.respond = respond
    results = study.run(*flags)
    assert results["trials"][0]["oracle_pass"] is True and results["notional"] is True
    assert "is paused until" in study.stderr and "notional" in study.stderr
    assert "oauth" in upstream.requests[-1].headers["anthropic-beta"]
    assert len(upstream.requests) == 3


def settle(provider, model, usage, **answered):
    ended = {"type": "message_stop" if provider == "anthropic" else "response.completed"}
    answer = read(provider, {"response": {"usage": usage, **answered}}, ended)
    return Bill(provider, model, {}, 30_000, {}).settle(answer)


def test_the_tier_that_the_answer_names_is_priced():
    usage = {"input_tokens": 10_000, "output_tokens": 100}
    standard = settle("openai", "gpt-6.1-sol", usage).cost_usd
    assert settle("openai", "gpt-6.1-sol", usage, service_tier="priority").cost_usd >= 2 * standard
    unknown = settle("openai", "gpt-6.1-sol", usage, service_tier="never-seen")
    assert unknown.cost_usd is None and unknown.charged_usd > standard
    in_the_us = settle("anthropic", "claude-sonnet-4-5", usage | {"inference_geo": "us"})
    assert in_the_us.cost_usd == pytest.approx(1.1 * 0.0315)


def test_a_compaction_that_the_provider_ran_is_billed():
    compaction = {"type": "compaction", "input_tokens": 180_000, "output_tokens": 0}
    usage = {"input_tokens": 10_000, "output_tokens": 100, "iterations": [compaction]}
    assert settle("anthropic", "claude-sonnet-4-5", usage).cost_usd == pytest.approx(0.5715)


def test_counts_that_are_all_zero_are_unknown_and_still_use_up_the_budget():
    usage = settle("anthropic", "claude-sonnet-4-5", {"input_tokens": 0, "output_tokens": 0})
    assert (usage.tokens, usage.cost_usd) == (None, None) and usage.charged_usd > 0.03


def test_a_repeat_that_reads_the_cache_is_compared_as_if_it_began_cold(study, upstream):
    def respond(handler, request):
        is_first = len(upstream.requests) == 1
        cached = "cache_creation_input_tokens" if is_first else "cache_read_input_tokens"
        upstream.usage = {"input_tokens": 0, "output_tokens": 0, cached: 1000}
        upstream.play(handler, request)

    upstream.respond = respond
    study.agent("ask; ask")
    trials = study.run(*study.pay(upstream), "--repeat", 2, "--jobs", 1)["trials"]
    assert [trial["cost_usd"] for trial in trials] == [0.135, 0.02]
    assert [trial["cold_cost_usd"] for trial in trials] == [0.135, 0.135]


@pytest.mark.parametrize(("flags", "cap"), [((), 2), (("--trial-budget", 0.5), 0.5)])
def test_one_looping_trial_cannot_spend_the_whole_budget(study, upstream, flags, cap):
    for name in "abcde":
        study.add_quick_task(name)
    study.write("benchmarks/a/base/loop", "")
    study.agent(f"{FIX}ask; while [ -e loop ] && ask; do :; done")
    paid = study.pay(upstream)
    study.configure('[prices."m"]\ninput = 0\noutput = 10\ncache_read = 0\ncache_write = 0')
    upstream.usage = {"input_tokens": 500, "output_tokens": 5000}  # five cents
    results = study.run(*paid, "--budget", 8, *flags)
    looping, *others = sorted(results["trials"], key=lambda trial: trial["task"])
    assert (looping["flags"], looping["cost_usd"]) == (["cost_limit"], cap)
    assert [(trial["oracle_pass"], trial["flags"]) for trial in others] == [(True, [])] * 5
    assert f"has spent ${cap:.2f} is stopped" in study.stderr
    assert "for each trial stopped 1 trial" in study.stderr


def test_in_a_small_budget_a_dear_trial_is_missing_and_leaves_money_for_the_rest(study, upstream):
    for name in "abc":
        study.add_quick_task(name)
    study.write("benchmarks/a/base/dear", "")
    study.agent(f"{FIX}ask; [ ! -e dear ] || for n in $(seq 11); do ask; done")
    results = study.run(*study.pay(upstream), "--budget", 2, "--jobs", 4, status=3)
    ended = {trial["task"]: (trial["status"], trial["cost_usd"]) for trial in results["trials"]}
    assert ended.pop("a") == ("error", 1) and set(ended.values()) == {("graded", 0.1)}
    assert "has spent $1.00 is stopped with no grade" in study.stderr
    results = study.run("--resume", "--budget", 5, "--yes")
    assert [trial["oracle_pass"] for trial in results["trials"]] == [True] * 4


def test_a_trials_cap_covers_its_retries_and_one_that_they_cut_is_missing(study, upstream):
    upstream.respond = lambda handler, request: (
        handler.fail(500, headers={"x-should-retry": "false"})
        if b"last" in request.body
        else upstream.play(handler, request)
    )
    study.agent("ask one; ask two; ask three; ask last")
    flags = study.pay(upstream, tables="[outages]\nbackoff_s = 0.05")
    trial = study.trial(*flags, "--trial-budget", 0.5, status=3)
    assert (trial["status"], trial["cost_usd"]) == ("error", 0.5)


def test_subagents_that_share_the_cache_among_themselves_are_not_priced_again():
    cold_start = ColdStart()

    def cold(subagent, billed):
        call = Call("anthropic", "POST", "/", {"x-claude-code-agent-id": subagent}, b"")
        return cold_start.tokens(Exchange(call, {"model": "m"}, 1, ()), {}, billed)

    assert cold(None, Tokens(cache_write=5000)) == Tokens(cache_write=5000)
    assert cold("first", Tokens(cache_read=900, input=100)) == Tokens(cache_write=900, input=100)
    assert cold("second", Tokens(cache_read=900, input=100)) == Tokens(cache_read=900, input=100)


def test_the_models_and_effort_of_each_arm_are_named(study, upstream):
    study.write("arms/keen/files/.claude/settings.json", '{"effortLevel": "xhigh"}')
    upstream.script = [[[AGENTS["claude"].shell(FIX)]]]
    flags = study.pay(upstream, "claude")
    study.run(*flags)
    assert "The arms used different models or settings" in study.stderr
    assert f"keen: {flags[1]} at xhigh effort" in study.stderr
