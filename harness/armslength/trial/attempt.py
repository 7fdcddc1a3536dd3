"""A trial's first step: start the agent in a sandbox, and store all that it did.

This is the only step that costs money. It knows nothing of tasks, arms or oracles.
"""

from dataclasses import replace
from pathlib import Path

from armslength import trees
from armslength.agents.agent import Access, Rehearsable
from armslength.errors import Abort, Interrupted, SandboxError, Suspended
from armslength.gateway.channel import Channel, GatewaySettings
from armslength.gateway.providers import Providers
from armslength.gateway.scripted import Script, ScriptedModel
from armslength.gateway.untrusted_json import json_lines
from armslength.layers.parts import layer_files
from armslength.results.trial_records import Attempt
from armslength.sandbox.command_output import MAX_LINE_BYTES
from armslength.sandbox.execution import NOT_RUNNABLE, Command, CommandResult
from armslength.sandbox.interface import HARMFUL_GAP_S, Sandbox
from armslength.sandbox.sandbox_spec import SandboxSpec
from armslength.storage import make_folder, scratch_directory, tail
from armslength.study.config import MEGABYTE
from armslength.study.parsing import write_document
from armslength.study.secret_values import SecretValues
from armslength.trees import Tree, TreeTooLarge
from armslength.trial.attempt_files import (
    ADVICE,
    AGENT_ERRORS,
    ATTEMPT,
    CHANGES,
    PATCH,
    PREFLIGHT_CHANGES,
    PREFLIGHT_ERRORS,
    PROMPT,
    TRANSCRIPT,
)
from armslength.trial.attempt_spec import AttemptSpec
from armslength.trial.blame import AgentExit, graded_ending
from armslength.trial.capture import capture
from armslength.workbench.git_repository import Repository
from armslength.workbench.workbench import Workbench

FAULTS = (Abort, SandboxError, Interrupted, OSError)  # they end one trial, and not the program
MAX_PREFLIGHT_BYTES = MEGABYTE
MAX_LAST_WORDS = 400


def run_attempt(
    spec: AttemptSpec,
    workbench: Workbench,
    settings: GatewaySettings,
    folder: Path,
    *,
    script: Script | None = None,
    must_ask_model: bool = True,
) -> Attempt:
    """Start the agent once. However it ends, `folder` then says how, and what it cost.

    With a `script`, the scripted model answers in place of a provider. With `must_ask_model`, an
    agent that has a model and never gets an answer from it has not had its turn.
    """
    return _AttemptRunner(spec, workbench, settings, folder, script, must_ask_model).run()


class _AttemptRunner:
    """One start of the agent, with its channel to the gateway and the record that it fills in."""

    def __init__(
        self,
        spec: AttemptSpec,
        workbench: Workbench,
        settings: GatewaySettings,
        folder: Path,
        script: Script | None,
        must_ask_model: bool,
    ) -> None:
        self._spec = spec
        self._workbench = workbench
        self._folder = folder
        self._config = spec.treatment.agent
        self._agent = spec.treatment.program
        self._layer = spec.treatment.layer
        self._limits = spec.environment.limits
        self._commands = settings.commands
        self._secrets = SecretValues.from_environment(self._config.secrets)

        model = spec.treatment.model
        if script is not None:
            assert isinstance(self._agent, Rehearsable)
            settings = replace(settings, upstream=ScriptedModel(script))
            model = model or self._agent.rehearsal_model
        self._must_ask_model = must_ask_model and model is not None
        self._channel = Channel(settings, self._limits, folder, self._secrets, spec.caps)
        self._access = Access(model, self._channel.token)
        providers = settings.upstream if isinstance(settings.upstream, Providers) else None
        if providers:
            self._access = replace(
                self._access, subscription=providers.subscription, direct=providers.direct
            )

        self._is_paid = bool(providers)
        self._proxy_variables = providers.agent_variables if providers else {}

        self._attempt = Attempt()
        if script is None:  # a script is no part of the spec, so no key could tell two apart
            self._attempt.key = spec.key(workbench.engine.architecture, providers)

    def run(self) -> Attempt:
        attempt = self._attempt
        make_folder(self._folder)
        try:
            start = self._spec.start(self._workbench.trees)
            start = trees.overlay(start, self._agent.project_files(start))
            installed = self._spec.environment.installed_paths
            with (
                self._workbench.repositories.of(start, installed) as repository,
                scratch_directory() as scratch,
            ):
                self._run_in_sandbox(start, repository, scratch)
        except FAULTS as error:
            abort = Abort.of(error)
            attempt.ending = abort.ending
            attempt.reason = str(abort)
            attempt.retry_at = abort.retry_at
        self._note_requests()
        self._compare_counts()
        write_document(self._folder / ATTEMPT, attempt)
        self._secrets.blank_folder(self._folder)  # an upstream's error or a host may quote one
        return attempt

    def _run_in_sandbox(self, start: Tree, repository: Repository, scratch: Path) -> None:
        attempt = self._attempt
        with self._workbench.sandbox(
            self._spec.environment,
            self._sandbox_spec(start, repository),
            self._folder,
            self._channel,
        ) as sandbox:
            advice = ""
            preflight_s = 0.0
            prepared: Tree = {}
            if self._layer.preflight:
                advice, preflight_s = self._run_preflight(sandbox)
                prepared = self._capture_preflight(sandbox, start, scratch)

            outcome = self._run_agent(sandbox, advice)
            attempt.exit_code = outcome.exit_code
            attempt.seconds = round(preflight_s + outcome.seconds, 3)

            sandbox.stop()  # so that no process changes the tree while it is taken
            attempt.ended_services = sandbox.ended_services()
            try:
                left = capture(sandbox, start, self._folder / CHANGES, scratch)
                attempt.deleted = left.deleted
                attempt.deleted_from_image = left.deleted_from_image
            except TreeTooLarge as excess:
                left = None
                too_large = f"the agent left {excess}"

        # Only now that the sandbox is closed are all of its requests over.
        did_nothing = bool(left and not left.deleted and left.changed.keys() == prepared.keys())
        attempt.ending, attempt.reason = self._ending(outcome, did_nothing)
        if left:
            repository.write_patch(left.changed, left.deleted, self._folder / PATCH)
        else:
            attempt.ending = "tree_limit"
            attempt.reason = too_large

    def _sandbox_spec(self, start: Tree, repository: Repository) -> SandboxSpec:
        environment = self._spec.environment
        store = self._workbench.trees
        home = store[self._layer.home]
        return SandboxSpec(
            image=environment.image,
            limits=environment.limits,
            # A task that is in its image has its own repository, if it has one at all.
            workspace=start if environment.own_login else trees.overlay(start, repository.history),
            home=trees.overlay(
                home, self._agent.home_files(home, start, environment.login.workdir)
            ),
            agent_files=store[self._spec.treatment.agent_files],
            build=self._agent.build,
            secrets=self._secrets,
        )

    def _run_preflight(self, sandbox: Sandbox) -> tuple[str, float]:
        """What it printed for the agent, and how many seconds it took."""
        advice = self._folder / ADVICE
        errors = self._folder / PREFLIGHT_ERRORS
        command = Command(
            argv=["sh", "-c", self._layer.preflight],
            timeout_s=self._limits.test_timeout_s,
            stdout=advice,
            stderr=errors,
            stdin=self._spec.prompt.encode(),
            env={**self._spec.environment.agent_variables, **self._config.env},
        )
        outcome = sandbox.exec(command)
        if outcome.exit_code or outcome.limit:
            cause = outcome.limit or f"exit status {outcome.exit_code}"
            raise Abort("no_layer", f"the arm's preflight failed with {cause}: {tail(errors)}")
        if advice.stat().st_size > MAX_PREFLIGHT_BYTES:
            raise Abort("no_layer", "the arm's preflight printed more than 1 MB")
        return advice.read_text("utf-8", "replace"), outcome.seconds

    def _capture_preflight(self, sandbox: Sandbox, start: Tree, scratch: Path) -> Tree:
        """The files that the preflight changed, which must not count as the agent's work."""
        try:
            captured = capture(sandbox, start, self._folder / PREFLIGHT_CHANGES, scratch)
        except TreeTooLarge as excess:
            raise Abort("no_layer", f"the arm's preflight left {excess}") from None
        self._attempt.deleted_by_preflight = captured.deleted
        return captured.changed

    def _invocation(self) -> str:
        if not self._layer.invoke:
            return ""
        store = self._workbench.trees
        files = layer_files(store[self._layer.files], store[self._layer.home])
        return self._agent.invocation(self._layer.invoke, files)

    def _whole_prompt(self, advice: str) -> str:
        paragraphs = []
        for text in (self._invocation(), self._layer.preamble, advice):
            if text.strip():
                paragraphs.append(text.strip())
        return "\n\n".join([*paragraphs, self._spec.prompt])

    def _run_agent(self, sandbox: Sandbox, advice: str) -> CommandResult:
        prompt = self._whole_prompt(advice).encode()
        (self._folder / PROMPT).write_bytes(prompt)
        own_variables = self._agent.environment(self._config, self._access)
        argv = self._agent.argv(self._config, self._access)
        if self._layer.invoke:
            argv += self._agent.invocation_arguments(self._layer.invoke)
        command = Command(
            argv=argv,
            timeout_s=self._limits.timeout_s,
            stdout=self._folder / TRANSCRIPT,
            stderr=self._folder / AGENT_ERRORS,
            stdin=prompt,
            env={
                **self._spec.environment.agent_variables,
                **self._proxy_variables,
                **own_variables,
            },
            is_last_line=self._is_last_line,
            must_stop=self._must_stop,
            excused_s=lambda: self._channel.excused_s,
        )
        return sandbox.exec(command)

    def _is_last_line(self, line: bytes) -> bool:
        return self._agent.may_linger and self._agent.verdict(line) is not None

    def _must_stop(self) -> bool:
        if self._channel.cut is not None:
            return True
        return bool(self._commands and self._commands.is_closed())

    def _ending(self, outcome: CommandResult, did_nothing: bool) -> tuple[str, str | None]:
        """An ending that is graded, and its reason. One that is not the agent's doing is raised."""
        last_line = tail(self._folder / TRANSCRIPT, MAX_LINE_BYTES).rpartition("\n")[2]
        errors = self._folder / AGENT_ERRORS
        cause = self._agent.cause_in(tail(errors, MAX_LINE_BYTES))
        could_not_run = did_nothing and outcome.exit_code in NOT_RUNNABLE
        agent_exit = AgentExit(
            outcome=outcome,
            timeout_s=self._limits.timeout_s,
            finished_well=bool(self._agent.verdict(last_line.encode())),
            needs_an_answer=self._must_ask_model or could_not_run,
            last_words=cause or tail(errors) or last_line[-MAX_LAST_WORDS:],
        )
        # A command agent may exit 0 on a timer that ran out while everything stood still.
        if did_nothing and outcome.suspended_s >= HARMFUL_GAP_S and not agent_exit.finished_well:
            raise Suspended(outcome.suspended_s)
        return graded_ending(self._channel, agent_exit)

    def _compare_counts(self) -> None:
        """Only where both are whole. An agent that is stopped has not counted its last answers."""
        attempt = self._attempt
        has_ended_well = attempt.ending == "exited" and attempt.exit_code == 0
        if not (self._is_paid and has_ended_well) or attempt.usage.cut:
            return
        attempt.own_tokens = self._agent.own_tokens(json_lines(self._folder / TRANSCRIPT))
        if attempt.own_tokens:
            attempt.miscounts = self._channel.meter.second_count.miscounts(attempt.own_tokens)

    def _note_requests(self) -> None:
        attempt = self._attempt
        channel = self._channel
        attempt.usage = channel.meter.usage
        attempt.cold_cost_usd = channel.meter.cold_cost_usd
        attempt.spending = channel.meter.parts.spending
        attempt.models = channel.meter.models or None
        attempt.rate_limits = sum(exchange.cause == "overload" for exchange in channel.exchanges)
        attempt.refusals = sorted({each.refusal for each in channel.exchanges if each.refusal})
        attempt.web_tools = sorted(channel.web_tools)
