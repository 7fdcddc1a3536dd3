"""The ledger is held against each real agent's own count of its tokens."""

import json

import pytest
from armslength.agents import AGENTS
from armslength.gateway.scripted import role_marker
from support.studies import FIX, KNOWN_AGENTS

QUICK = ("--task", "quick")


def usage(path, sent):
    """With a cache and with reasoning, as each API reports them."""
    if "/messages" in path:
        cache = {"cache_read_input_tokens": sent - 700, "cache_creation_input_tokens": 200}
        return {"input_tokens": 500, "output_tokens": 90, **cache}
    if "/responses" in path:
        return {
            "input_tokens": sent,
            "output_tokens": 90,
            "input_tokens_details": {"cached_tokens": sent - 700},
            "output_tokens_details": {"reasoning_tokens": 60},
        }
    return {
        "input_tokens": sent,
        "output_tokens": 30,
        "cachedContentTokenCount": sent - 700,
        "thoughtsTokenCount": 60,
        "totalTokenCount": sent + 90,
    }


def answer_with(upstream, size_of):
    """`size_of` gets a request's number, and gives its input tokens."""

    def respond(handler, request):
        upstream.usage = usage(request.path, size_of(len(upstream.requests)))
        upstream.play(handler, request)

    upstream.respond = respond


def own_tokens(study):
    return json.loads((study.folder(task="quick") / "attempt.json").read_text())["own_tokens"]


@pytest.fixture(autouse=True)
def quick(study):
    study.add_quick_task("quick")


@pytest.mark.parametrize("agent", KNOWN_AGENTS)
def test_an_honest_run_with_a_cache_thoughts_and_a_subagent_agrees(study, upstream, agent):
    program = AGENTS[agent]
    delegating = program.delegate("helper", False, role_marker(1), 1)
    upstream.script = [delegating, [[program.shell(FIX)]]]
    answer_with(upstream, lambda number: 1000 * number)
    trial = study.trial(*QUICK, *study.pay(upstream, agent))
    assert trial["oracle_pass"] and "miscounts" not in trial and "disagree" not in study.stderr
    own = own_tokens(study)
    assert own["cache_read"] and own["output"] >= 2 * 90


# Gemini CLI summarises only what came before a prompt, and this trial has one prompt.
@pytest.mark.slow
@pytest.mark.parametrize("agent", [agent for agent in KNOWN_AGENTS if agent != "gemini"])
def test_an_honest_run_that_is_compacted_agrees(study, upstream, agent):
    program = AGENTS[agent]
    upstream.script = [[[program.shell("echo one")], [program.shell("echo two")]]]

    def respond(handler, request):
        number = len(upstream.requests)
        sent = 990_000 if number in (2, 3) else 1000 * number
        upstream.usage = usage(request.path, sent)
        answer = upstream.answer(request, [[]] if number > 2 else None)
        handler.stream([answer.replace(b'"total_tokens": 0', b'"total_tokens": %d' % (sent + 90))])

    upstream.respond = respond
    trial = study.trial(*QUICK, *study.pay(upstream, agent))
    assert len(upstream.requests) > 3, "the third asked for a summary"
    assert own_tokens(study) and "miscounts" not in trial


@pytest.mark.slow
@pytest.mark.parametrize("agent", KNOWN_AGENTS)
@pytest.mark.parametrize("fault", ["overload", "cut"])
def test_a_request_that_is_repeated_raises_no_alarm(study, upstream, agent, fault):
    upstream.script = [[[AGENTS[agent].shell(FIX)]]]

    def fail(handler):
        if fault == "overload":
            return handler.fail(529)
        return handler.stream([upstream.answer(upstream.requests[-1])[:-60]], whole=False)

    upstream.fail_when(lambda number: number == 2, fail)
    trial = study.trial(*QUICK, *study.pay(upstream, agent, "[outages]\nbackoff_s = 0.1"))
    assert len(upstream.requests) == 3 and trial["oracle_pass"] and "miscounts" not in trial


@pytest.mark.parametrize(
    ("agent", "ours"), [("codex", 100), pytest.param("claude", 4000, marks=pytest.mark.slow)]
)
def test_counts_that_the_two_read_differently_are_reported(study, upstream, agent, ours):
    """A proxy gives two pairs of counts, and the agent reads the other one."""
    upstream.usage |= {"prompt_tokens": ours, "completion_tokens": 50}
    trial = study.trial(*QUICK, *study.pay(upstream, agent))
    assert trial["miscounts"] == [{"kind": "input", "agent": 500, "ledger": ours}]
    said = f"500 input tokens by the agent, {ours:,} by the ledger"
    assert f"warning: the token counts of quick, native disagree: {said}" in study.stderr
    assert said in " ".join(study.command("summarize").stdout.split())
