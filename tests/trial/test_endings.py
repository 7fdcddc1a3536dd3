"""Whatever the provider does, it is never scored against an agent, and never breaks a budget.

Agents of many temperaments talk to the real gateway, behind which a provider fails at random.
"""

import asyncio
import http.client
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import pytest
from armslength.errors import Abort
from armslength.gateway.channel import Channel, GatewaySettings
from armslength.gateway.gateway_server import Gateway
from armslength.gateway.money import Budget, read_ledger
from armslength.gateway.upstream import NotConnected, Reply, UpstreamUnreachable
from armslength.sandbox.execution import CommandResult, Ending
from armslength.study.config import Limits, Outages, Price
from armslength.trial.blame import AgentExit, graded_ending
from armslength.trial.endings import ENDINGS
from hypothesis import given, settings
from hypothesis import strategies as st
from support.gateway import Client, events

PRICE = Price(input=100, output=1000, cache_read=10, cache_write=125)
OUTAGES = Outages(retries=0, backoff_s=0.005, silence_s=0.25)
BYTES_PER_TOKEN = 4
MAX_TOKENS = 300
NO_TOKENS = {"input_tokens": 0, "output_tokens": 0}


def error(kind, message="it failed", **more):
    return {"type": "error", "error": {"type": kind, "message": message, **more}}


HTTP_FAULTS = {
    "overloaded": (529, error("overloaded_error")),
    "rate limit": (429, error("rate_limit_error")),
    "server error": (500, error("api_error")),
    "conflict": (409, error("conflict_error")),
    "bad key": (401, error("authentication_error")),
    "no credit": (400, error("invalid_request_error", "Your credit balance is too low")),
    "billing": (400, error("billing_error")),
    "spend limit": (429, error("error", code="project_spend_limit_exceeded")),
    "forbidden": (403, error("permission_error")),
    "withdrawn": (404, error("not_found_error")),
    "unheard of": (418, error("teapot")),
    "a proxy's 400": (400, {"detail": "no route"}),
    "any other 400": (400, error("invalid_request_error", "Accept the new terms to go on")),
    "hollow": (200, {"type": "message", "content": [], "usage": NO_TOKENS}),
    "failed choice": (200, {"choices": [{"finish_reason": "error"}]}),
    "a page": (200, "Sign in"),
}
STREAM_FAULTS = ("overload in text", "quota in text", "cut in text", "silence in text", "short")
STREAM_FAULTS += ("another format's end", "nothing between the ends", "no stop reason")
FAULTS = (*HTTP_FAULTS, *STREAM_FAULTS, "unreachable", "silence")
GOOD = ("answer", "no counts", "zero counts", "no last count")


class Provider:
    """It does what `plan` says, request by request, and keeps its own bill."""

    def __init__(self, plan):
        self.plan, self.bills = list(plan), []

    @asynccontextmanager
    async def send(self, call):
        step = self.plan.pop(0) if self.plan else "answer"
        await asyncio.sleep(0.002)  # so that requests overlap
        if step == "unreachable":
            raise NotConnected("no connection")
        if step in HTTP_FAULTS:
            status, body = HTTP_FAULTS[step]
            yield Reply(status, {}, self._once(json.dumps(body).encode()))
        else:
            yield Reply(200, {}, self._stream(step, len(call.body) // BYTES_PER_TOKEN))

    async def _once(self, body):
        yield body

    async def _stream(self, step, sent):
        written = 0 if step in ("silence", "nothing between the ends") else MAX_TOKENS
        self.bills.append((sent * PRICE.input + written * PRICE.output) / 1e6)
        if step == "silence":
            await asyncio.sleep(60)
        first, last = ({"input_tokens": sent, "output_tokens": n} for n in (1, written))
        if step == "no counts":
            first = last = {}
        if step == "zero counts":
            first = last = NO_TOKENS
        if step == "no last count":
            last = {}
        text = {"type": "text_delta", "text": "x" * BYTES_PER_TOKEN * written}
        yield events({"type": "message_start", "message": {"usage": first}})
        if not written:
            yield events({"type": "message_stop"})
            return
        yield events(
            {"type": "content_block_start"}, {"type": "content_block_delta", "delta": text}
        )
        if step in GOOD:
            yield events({"type": "message_delta", "usage": last}, {"type": "message_stop"})
        elif step == "overload in text":
            yield events(error("overloaded_error"))
        elif step == "quota in text":
            yield events(error("insufficient_quota"))
        elif step == "another format's end":
            yield b"data: [DONE]\n\n"
        elif step == "no stop reason":
            yield events({"type": "message_stop"})
        elif step == "cut in text":
            raise UpstreamUnreachable("the connection broke")
        elif step == "silence in text":
            await asyncio.sleep(60)


@dataclass
class Agent:
    """It solves its task if it gets the answers that it needs."""

    needs: int
    retries: int
    request_bytes: int
    gives_up_as: CommandResult

    def work(self, client):
        body = {"model": "m", "max_tokens": MAX_TOKENS, "messages": ["x" * self.request_bytes]}
        for _ in range(self.needs):
            if not any(self._ask(client, body) for _ in range(1 + self.retries)):
                return False
        return True

    def _ask(self, client, body):
        with suppress(http.client.HTTPException, OSError):
            with client.send(body=json.dumps(body).encode()) as response:
                return b"message_delta" in response.read()
        return False


@dataclass
class Ended:
    solved: bool
    ending: str
    is_graded: bool
    charged_usd: float


def attempt(gateway, terms, agent):
    with tempfile.TemporaryDirectory() as name:
        channel = Channel(terms, Limits(), Path(name))
        with gateway.open(channel, [], Path(name)) as serve:
            solved = agent.work(Client(channel, serve))
        charged = read_ledger(Path(name)).charged_usd
    outcome = CommandResult("exited", 0, 1) if solved else agent.gives_up_as
    try:
        ending, _ = graded_ending(channel, AgentExit(outcome, 600, False, True, ""))
    except Abort as abort:
        ending = abort.ending
    return Ended(solved, ending, ENDINGS[ending].action == "grade", charged)


@pytest.fixture(scope="module")
def gateway():
    with closing(Gateway()) as opened:
        yield opened


# With a crash, with no word of it, or by hanging.
gives_up_as = st.builds(
    CommandResult,
    st.sampled_from(["exited", "timeout"]),
    st.sampled_from([0, 1, 137]),
    st.just(1),
)
agents = st.builds(Agent, st.integers(1, 5), st.integers(0, 2), st.integers(0, 8000), gives_up_as)
plans = st.lists(st.sampled_from(GOOD) | st.sampled_from(FAULTS), max_size=12)


@settings(max_examples=200)
@given(agent=agents, plan=plans)
def test_a_trial_is_graded_exactly_when_the_provider_let_the_agent_work(gateway, agent, plan):
    ended = attempt(gateway, GatewaySettings(Provider(plan), {"m": PRICE}, outages=OUTAGES), agent)
    assert ended.is_graded == ended.solved, ended


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("answers", [0, 1])
def test_each_lasting_fault_is_missing_data(gateway, fault, answers):
    provider = Provider(["answer"] * answers + [fault] * 100)
    agent = Agent(2, 0, 100, CommandResult("exited", 0, 1))
    ended = attempt(gateway, GatewaySettings(provider, {"m": PRICE}, outages=OUTAGES), agent)
    assert not ended.solved and not ended.is_graded


@settings(max_examples=80)
@given(team=st.lists(agents, min_size=1, max_size=6), plan=plans, limit=st.floats(0.01, 3))
@pytest.mark.long
def test_the_bill_stays_within_the_budget_and_one_request(gateway, team, plan, limit):
    provider, budget = Provider(plan), Budget(limit)
    terms = GatewaySettings(provider, {"m": PRICE}, budget, OUTAGES)
    with ThreadPoolExecutor(len(team)) as pool:
        ends = list(pool.map(lambda agent: attempt(gateway, terms, agent), team))
    assert sum(provider.bills) <= limit + max(provider.bills, default=0) + 1e-9
    assert all(ended.solved for ended in ends if ended.is_graded)
    # A resumed run starts from the ledgers, so they must have all that was billed.
    assert sum(ended.charged_usd for ended in ends) >= sum(provider.bills) - 1e-9


@given(
    cut=st.sampled_from([name for name, rule in ENDINGS.items() if rule.action != "grade"]),
    ending=st.sampled_from(get_args(Ending)),
    exit_code=st.integers(0, 255),
    finished_well=st.booleans(),
)
def test_an_attempt_that_the_harness_cut_is_never_graded(cut, ending, exit_code, finished_well):
    channel = Channel(GatewaySettings(), Limits(), Path())
    channel.cut = Abort(cut, "it was cut")
    agent = AgentExit(CommandResult(ending, exit_code, 1), 600, finished_well, False, "")
    with pytest.raises(Abort) as raised:
        graded_ending(channel, agent)
    assert raised.value.ending == cut


@pytest.mark.parametrize("ending", [name for name in get_args(Ending) if name != "stopped"])
def test_a_paid_agent_that_never_asked_the_model_is_never_graded(ending):
    agent = AgentExit(CommandResult(ending, 0, 1), 600, True, True, "")
    with pytest.raises(Abort, match="never asked the model"):
        graded_ending(Channel(GatewaySettings(), Limits(), Path()), agent)
