"""The arm's preflight and the agent at work in a sandbox."""

from dataclasses import replace
from pathlib import Path

from armslength.agents import AGENTS
from armslength.agents.agent import Access
from armslength.errors import Abort, Suspended
from armslength.gateway.channel import Channel, GatewaySettings
from armslength.gateway.providers import Providers
from armslength.sandbox.command_output import MAX_LINE_BYTES
from armslength.sandbox.execution import NOT_RUNNABLE, Command, CommandResult
from armslength.sandbox.interface import HARMFUL_GAP_S, Sandbox
from armslength.storage import tail
from armslength.study.config import MEGABYTE
from armslength.study.secret_values import SecretValues
from armslength.trial.blame import AgentExit, graded_ending
from armslength.trial.spec import TrialSpec
from armslength.trial.trial_folder import ADVICE, AGENT_ERRORS, PREFLIGHT_ERRORS, PROMPT, TRANSCRIPT

MAX_PREFLIGHT_BYTES = MEGABYTE


class Actor:
    def __init__(
        self, spec: TrialSpec, terms: GatewaySettings, model: str | None, folder: Path
    ) -> None:
        self._spec, self._commands, self._folder = spec, terms.commands, folder
        self._agent = AGENTS[spec.agent.kind]
        self.secrets = SecretValues.from_environment(spec.agent.secrets)
        limits = spec.environment.limits
        self.channel = Channel(terms, limits, folder, self.secrets, spec.caps)
        self._access = Access(model, self.channel.token)
        if isinstance(providers := terms.upstream, Providers):
            self._access = replace(
                self._access, subscription=providers.subscription, direct=providers.direct
            )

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
            raise Abort("no_layer", f"the arm's preflight failed with {cause}")
        if advice.stat().st_size > MAX_PREFLIGHT_BYTES:
            raise Abort("no_layer", "the arm's preflight printed more than 1 MB")
        return advice.read_text("utf-8", "replace"), outcome.seconds

    def run_agent(self, sandbox: Sandbox, advice: str) -> CommandResult:
        spec, agent, access = self._spec, self._agent, self._access
        channel, commands = self.channel, self._commands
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
                must_stop=lambda: (
                    channel.cut is not None or bool(commands and commands.is_closed())
                ),
                excused_s=lambda: channel.excused_s,
            )
        )

    def ending(self, outcome: CommandResult, did_nothing: bool) -> tuple[str, str | None]:
        """An ending that is graded, and its reason. Any other is raised."""
        last_line = tail(self._folder / TRANSCRIPT, MAX_LINE_BYTES).rpartition("\n")[2]
        # A command agent in a run with no model need not ask one.
        could_not_run = did_nothing and outcome.exit_code in NOT_RUNNABLE
        must_ask_model = self._spec.must_ask_model and self._access.model is not None
        agent = AgentExit(
            outcome,
            timeout_s=self._spec.environment.limits.timeout_s,
            finished_well=bool(self._agent.verdict(last_line.encode())),
            needs_an_answer=must_ask_model or could_not_run,
            last_words=tail(self._folder / AGENT_ERRORS) or last_line[-400:],
        )
        # A command agent may exit 0 on a timer that ran out while everything stood still.
        if did_nothing and outcome.suspended_s >= HARMFUL_GAP_S and not agent.finished_well:
            raise Suspended(outcome.suspended_s)
        return graded_ending(self.channel, agent)
