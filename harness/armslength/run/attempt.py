"""One start of the agent: prepare, act, capture. All that it paid for is then on disk."""

import os
from dataclasses import dataclass
from pathlib import Path

from armslength import trees
from armslength.agents import AGENTS
from armslength.agents.base import Access
from armslength.errors import Interrupted, SandboxError, Setback
from armslength.gateway.channel import Channel, Terms
from armslength.gateway.conversation import subagent_of
from armslength.gateway.money import read_ledger
from armslength.gateway.providers import Providers
from armslength.grade.leaks import Secret
from armslength.run.endings import ENDINGS
from armslength.run.grading import Showing
from armslength.run.repository import Repository
from armslength.run.scoring import CONTAINER, capture_container, is_agents_state
from armslength.run.workbench import Environment, Workbench
from armslength.sandbox.base import (
    MAX_LINE_BYTES,
    NOT_RUNNABLE,
    WORKSPACE,
    Command,
    Outcome,
    Sandbox,
    SandboxSpec,
)
from armslength.storage import scratch_directory, tail, write_atomically
from armslength.study.config import MEGABYTE, AgentConfig, Weights
from armslength.study.model import Arm, Checks, Task, TreeHash, TreeStore
from armslength.study.parsing import parse_json
from armslength.study.records import Attempt
from armslength.trees import Tree

ATTEMPT, TRANSCRIPT, AGENT_ERRORS = "attempt.json", "transcript.jsonl", "agent-stderr.txt"
PROMPT, ADVICE = "prompt.md", "preflight.txt"
CHANGES, PREFLIGHT_CHANGES = "changes.tar", "preflight.tar"
MAX_PREFLIGHT_BYTES = MEGABYTE
LONG_SILENCE_S = 120.0
FAULTS = (Setback, SandboxError, Interrupted, OSError)


@dataclass(frozen=True)
class TrialSpec:
    """Hashes and settings alone: no key and no host path."""

    task: Task
    arm: Arm
    repeat: int
    environment: Environment
    agent: AgentConfig
    agent_files: TreeHash
    model: str | None
    # For grading and audits:
    reference: Showing
    secrets: tuple[Secret, ...]
    other_arms: tuple[Arm, ...]
    weights: Weights
    checks: Checks

    @property
    def key(self) -> tuple[str, str, int]:
        return self.task.name, self.arm.name, self.repeat

    def start(self, store: TreeStore) -> Tree:
        return trees.overlay(store[self.task.base], store[self.arm.files])


def read_attempt(folder: Path) -> Attempt:
    """One that left no account of itself was interrupted, and its ledger has what it cost."""
    if (folder / ATTEMPT).exists():
        return parse_json(str(folder / ATTEMPT), (folder / ATTEMPT).read_bytes(), Attempt)
    return Attempt(reason="it was interrupted", usage=read_ledger(folder))


class AttemptRunner:
    def __init__(self, spec: TrialSpec, bench: Workbench, terms: Terms, folder: Path) -> None:
        self._spec, self._bench, self._terms, self._folder = spec, bench, terms, folder
        self._agent = AGENTS[spec.agent.kind]
        self._channel = Channel(terms, spec.environment.limits, folder)
        self._attempt = Attempt()

    def run(self, model: str | None) -> Attempt:
        attempt = self._attempt
        self._folder.mkdir(parents=True)
        try:
            with scratch_directory() as scratch:
                self._run(model, scratch)
        except FAULTS as error:
            setback = Setback.of(error)
            attempt.ending, attempt.reason = setback.ending, str(setback)
            attempt.retry_at = setback.retry_at
        attempt.usage = read_ledger(self._folder)
        attempt.rate_limits = sum(exchange.status == 429 for exchange in self._channel.exchanges)
        attempt.web_tools = sorted(self._channel.web_tools)
        write_atomically(self._folder / ATTEMPT, attempt.model_dump_json(indent=2) + "\n")
        return attempt

    def _run(self, model: str | None, scratch: Path) -> None:
        spec, store, attempt = self._spec, self._bench.trees, self._attempt
        start, environment, upstream = spec.start(store), spec.environment, self._terms.upstream
        repository = Repository(scratch, start)
        room = trees.archive_size(repository.workspace) + environment.limits.tree_mb * MEGABYTE
        wanted = SandboxSpec(
            environment.image,
            environment.limits,
            start if environment.own_login else repository.workspace,  # an image has its own
            store[spec.arm.home],
            store[spec.agent_files],
            self._agent.build,
        )

        def capture(name: str) -> tuple[Tree, list[str]]:
            login = environment.login
            if environment.own_login:
                whole = capture_container(sandbox, self._folder / CONTAINER)
                attempt.deleted_from_image = list(whole.deleted)
                with whole.archive.open("rb") as stored:
                    os.fsync(stored.fileno())
                unseen = [p for p in start if is_agents_state(login, f"{login.workdir}/{p}")]
                captured = trees.read_archive(whole.archive)
            else:
                unseen, captured = [], sandbox.get(WORKSPACE, scratch / name, room)
            now = {**{p: start[p] for p in unseen}, **trees.subtree(captured, login.workdir[1:])}
            changed, deleted = trees.difference(start, now)
            with (self._folder / name).open("wb") as file:
                file.writelines(trees.archive_chunks(changed))
                file.flush()
                os.fsync(file.fileno())
            return changed, deleted

        subscription = isinstance(upstream, Providers) and upstream.subscription
        access = Access(model, self._channel.token, subscription)
        changed: Tree | None = None
        prepared: Tree = {}
        opened = self._bench.sandbox(spec.task, environment, wanted, self._folder, self._channel)
        with opened as sandbox:
            advice, preflight_s = self._preflight(sandbox)
            try:
                if spec.arm.preflight:
                    prepared = capture(PREFLIGHT_CHANGES)[0]
            except trees.TreeTooLarge as excess:
                raise Setback("no_layer", f"the arm's preflight left {excess}") from None
            outcome = self._run_agent(sandbox, access, advice)
            attempt.exit_code = outcome.exit_code
            attempt.seconds = round(preflight_s + outcome.seconds, 3)
            sandbox.stop()
            attempt.ended_services = sandbox.ended_services()
            try:
                changed, attempt.deleted = capture(CHANGES)
            except trees.TreeTooLarge as excess:
                too_large = f"the agent left {excess}"
        # Only now are all of its requests over.
        did_nothing = (
            changed is not None and not attempt.deleted and changed.keys() == prepared.keys()
        )
        attempt.ending, attempt.reason = self._ending(outcome, did_nothing)
        if changed is None:
            attempt.ending, attempt.reason = "tree_limit", too_large
        else:
            repository.write_patch(changed, attempt.deleted, self._folder / "patch.diff")

    def _preflight(self, sandbox: Sandbox) -> tuple[str, float]:
        spec, folder = self._spec, self._folder
        advice, errors = folder / ADVICE, folder / "preflight-stderr.txt"
        if not spec.arm.preflight:
            return "", 0.0
        argv, timeout_s = ["sh", "-c", spec.arm.preflight], spec.environment.limits.test_timeout_s
        issue, env = spec.task.issue.encode(), {**spec.environment.variables, **spec.agent.env}
        outcome = sandbox.exec(Command(argv, timeout_s, advice, errors, issue, env))
        if outcome.exit_code or outcome.limit:
            cause = f"{outcome.limit or f'exit status {outcome.exit_code}'}: {tail(errors)}"
            raise Setback("no_layer", f"the arm's preflight failed with {cause}")
        if advice.stat().st_size > MAX_PREFLIGHT_BYTES:
            raise Setback("no_layer", "the arm's preflight printed more than 1 MB")
        return advice.read_text("utf-8", "replace"), outcome.seconds

    def _run_agent(self, sandbox: Sandbox, access: Access, advice: str) -> Outcome:
        spec, agent, channel, desk = self._spec, self._agent, self._channel, self._terms.desk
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

    def _ending(self, outcome: Outcome, did_nothing: bool) -> tuple[str, str | None]:
        """An ending that is graded, and its reason. Any other is raised."""
        channel, timeout_s = self._channel, self._spec.environment.limits.timeout_s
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
