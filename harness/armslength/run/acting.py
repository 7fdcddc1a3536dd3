"""The arm's preflight and the agent at work in a sandbox, and who is to blame for how it ended."""

from pathlib import Path

from armslength.agents import AGENTS
from armslength.agents.base import Access
from armslength.errors import Setback
from armslength.gateway.channel import Channel, Terms
from armslength.gateway.conversation import subagent_of
from armslength.gateway.providers import Providers
from armslength.run.endings import ENDINGS
from armslength.run.spec import TrialSpec
from armslength.run.trial_folder import ADVICE, AGENT_ERRORS, PREFLIGHT_ERRORS, PROMPT, TRANSCRIPT
from armslength.sandbox.base import MAX_LINE_BYTES, NOT_RUNNABLE, Command, Outcome, Sandbox
from armslength.storage import tail
from armslength.study.config import MEGABYTE
from armslength.study.secret_values import SecretValues

MAX_PREFLIGHT_BYTES = MEGABYTE
LONG_SILENCE_S = 120.0


class Actor:
    def __init__(self, spec: TrialSpec, terms: Terms, model: str | None, folder: Path) -> None:
        self._spec, self._desk, self._folder = spec, terms.desk, folder
        self._agent = AGENTS[spec.agent.kind]
        self.secrets = SecretValues.from_environment(spec.agent.secrets)
        self.channel = Channel(terms, spec.environment.limits, folder, self.secrets)
        subscription = isinstance(terms.upstream, Providers) and terms.upstream.subscription
        self._access = Access(model, self.channel.token, subscription)

    def preflight(self, sandbox: Sandbox) -> tuple[str, float]:
        """What it printed for the agent, and its seconds."""
        spec, limits = self._spec, self._spec.environment.limits
        advice = self._folder / ADVICE
        errors = self._folder / PREFLIGHT_ERRORS
        outcome = sandbox.exec(
            Command(
                ["sh", "-c", spec.arm.preflight],
                limits.test_timeout_s,
                stdout=advice,
                stderr=errors,
                stdin=spec.task.issue.encode(),
                env={**spec.environment.variables, **spec.agent.env},
            )
        )
        if outcome.exit_code or outcome.limit:
            cause = f"{outcome.limit or f'exit status {outcome.exit_code}'}: {tail(errors)}"
            raise Setback("no_layer", f"the arm's preflight failed with {cause}")
        if advice.stat().st_size > MAX_PREFLIGHT_BYTES:
            raise Setback("no_layer", "the arm's preflight printed more than 1 MB")
        return advice.read_text("utf-8", "replace"), outcome.seconds

    def run_agent(self, sandbox: Sandbox, advice: str) -> Outcome:
        spec, agent, access = self._spec, self._agent, self._access
        channel, desk = self.channel, self._desk
        invocation = spec.arm.invoke and agent.invocation(spec.arm.invoke)
        before = [part.strip() for part in (invocation, spec.arm.preamble, advice) if part.strip()]
        prompt = "\n\n".join([*before, spec.task.issue]).encode()
        (self._folder / PROMPT).write_bytes(prompt)
        return sandbox.exec(
            Command(
                agent.argv(spec.agent, access),
                spec.environment.limits.timeout_s,
                stdout=self._folder / TRANSCRIPT,
                stderr=self._folder / AGENT_ERRORS,
                stdin=prompt,
                env={**spec.environment.variables, **agent.environment(spec.agent, access)},
                is_last_line=lambda line: agent.verdict(line) is not None,
                must_stop=lambda: channel.cut is not None or bool(desk and desk.is_closed()),
                excused_s=lambda: channel.excused_s,
            )
        )

    def ending(self, outcome: Outcome, did_nothing: bool) -> tuple[str, str | None]:
        """An ending that is graded, and its reason. Any other is raised."""
        channel, timeout_s = self.channel, self._spec.environment.limits.timeout_s
        if channel.cut and ENDINGS[channel.cut.ending].action != "grade":
            raise channel.cut
        if channel.cut:
            return channel.cut.ending, str(channel.cut)
        # The main agent may end well after a subagent's work was lost to the provider.
        last = {subagent_of(exchange.call.headers): exchange for exchange in channel.exchanges}
        for subagent, exchange in last.items():
            if subagent and exchange.fault:
                raise Setback(
                    "outage", f"for a subagent, {exchange.fault}", exchange.fault.retry_at
                )
        last_line = tail(self._folder / TRANSCRIPT, MAX_LINE_BYTES).rpartition("\n")[2]
        if outcome.limit in (None, "timeout") and not self._agent.verdict(last_line.encode()):
            # An agent that gave up had its reasons sooner than one that ran out of time.
            patience_s = min(LONG_SILENCE_S, timeout_s / 2) if outcome.limit else 1
            for exchange in reversed(channel.exchanges):
                if exchange.fault:
                    raise exchange.fault
                if outcome.exit_code and (silence := exchange.abandoned_after_s) > patience_s:
                    raise Setback("outage", f"the upstream was silent for {silence:.0f} s")
                # Pings alone may be a model's long thought, so they take more to blame.
                if outcome.limit and exchange.stalled_s > timeout_s / 2:
                    raise Setback("outage", f"the upstream stalled for {exchange.stalled_s:.0f} s")
                if exchange.answer.ended or not exchange.billable:
                    break
        # A command agent need not ask a model.
        must_ask = self._agent.build or (did_nothing and outcome.exit_code in NOT_RUNNABLE)
        if must_ask and not channel.exchanges and outcome.ending != "stopped":
            said = tail(self._folder / AGENT_ERRORS) or last_line[-400:]
            cause = f"{outcome.limit or f'exit status {outcome.exit_code}'}: {said}"
            raise Setback("no_start", f"the agent never asked the model, and ended with {cause}")
        limit = outcome.limit and f"the agent was stopped: {outcome.limit.replace('_', ' ')}"
        return outcome.ending, limit
