"""Who caused an attempt's end. It is graded only if the agent is known to have had its turn."""

from collections.abc import Sequence
from dataclasses import dataclass

from armslength.errors import Abort
from armslength.gateway.channel import Channel
from armslength.gateway.exchange import Exchange
from armslength.sandbox.execution import CommandResult
from armslength.trial.endings import ENDINGS

LONG_SILENCE_S = 120.0


@dataclass(frozen=True)
class AgentExit:
    """What the agent's own process showed."""

    outcome: CommandResult
    timeout_s: float
    finished_well: bool  # by its own report
    needs_an_answer: bool  # it cannot have worked without the model
    last_words: str


def graded_ending(channel: Channel, agent: AgentExit) -> tuple[str, str | None]:
    """An ending that is graded, and its reason. Any other is raised."""
    outcome = agent.outcome
    if channel.cut:
        if ENDINGS[channel.cut.ending].action != "grade":
            raise channel.cut
        return channel.cut.ending, str(channel.cut)
    for exchange in _left_unserved(channel.exchanges):
        abort = _blame_request(exchange, agent)
        if abort:
            raise abort
    had_an_answer = any(exchange.answered for exchange in channel.exchanges)
    if agent.needs_an_answer and not had_an_answer and outcome.ending != "stopped":
        raise _never_answered(channel, agent)
    if outcome.limit:
        return outcome.ending, f"the agent was stopped: {outcome.limit.replace('_', ' ')}"
    return outcome.ending, None


def _never_answered(channel: Channel, agent: AgentExit) -> Abort:
    cause = agent.outcome.limit or f"exit status {agent.outcome.exit_code}"
    ended = f"and ended with {cause}"
    if agent.last_words:
        ended += f": {agent.last_words}"
    if channel.exchanges:
        return Abort("outage", f"the agent never had an answer from the model, {ended}")
    if channel.web_tools:
        tools = ", ".join(sorted(channel.web_tools))
        return Abort("no_start", f"all of the agent's requests had hosted web tools: {tools}")
    return Abort("no_start", f"the agent never asked the model, {ended}")


def _left_unserved(exchanges: Sequence[Exchange]) -> list[Exchange]:
    """Requests that got no answer, after which their conversation never went on. Newest first."""
    went_on_at: dict[str | None, float] = {}  # by subagent
    unserved = []
    for exchange in reversed(exchanges):
        latest = went_on_at.get(exchange.subagent, 0)
        if not (exchange.fault or exchange.was_abandoned):
            went_on_at[exchange.subagent] = max(latest, exchange.started_at)
        elif latest < exchange.ended_at:
            unserved.append(exchange)
    return unserved


def _blame_request(exchange: Exchange, agent: AgentExit) -> Abort | None:
    """None if the agent would have ended as it did, whatever became of this request."""
    fault = exchange.fault
    limit = agent.outcome.limit
    if exchange.subagent and fault and fault.ending != "queued":
        # The main agent may end well after a subagent's work was lost.
        return Abort(fault.ending, f"for a subagent, {fault}", fault.retry_at)
    if exchange.subagent and exchange.silent_s > LONG_SILENCE_S:
        return Abort("outage", f"for a subagent, no answer came in {exchange.silent_s:.0f} s")
    if agent.finished_well or limit not in (None, "timeout"):
        return None
    if fault:
        return fault
    if not limit:
        waited_s = exchange.ended_at - exchange.started_at
        return Abort("outage", f"the agent gave up on an answer after {waited_s:.0f} s")
    # Time ran out during this request, as it must during something.
    if exchange.silent_s > min(LONG_SILENCE_S, agent.timeout_s / 2):
        return Abort("outage", f"the upstream was silent for {exchange.silent_s:.0f} s")
    # Pings alone may be a model's long thought, and may be a stall: nothing shows which.
    if exchange.stalled_s > agent.timeout_s / 2:
        return Abort("outage", f"the upstream sent only pings for {exchange.stalled_s:.0f} s")
    return None
