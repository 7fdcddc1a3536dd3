"""One trial, from its spec to its record: prepare, act, capture, grade."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from armslength import trees
from armslength.agents import AGENTS
from armslength.agents.base import Access, Rehearsable
from armslength.errors import Interrupted, SandboxError
from armslength.gateway.channel import Channel
from armslength.gateway.providers import Providers
from armslength.gateway.scripted import ScriptedModel
from armslength.gateway.server import Gateway
from armslength.run.grading import Examiner, Showing
from armslength.run.rehearsal import write_script
from armslength.run.repository import Repository
from armslength.run.workbench import Environment, Workbench
from armslength.sandbox.base import MAX_LINE_BYTES, WORKSPACE, Command, Outcome, Sandbox
from armslength.study.config import MEGABYTE, AgentConfig
from armslength.study.model import Arm, Task, TreeHash
from armslength.study.records import Attempt, Status, TrialRecord
from armslength.trees import Tree

TRANSCRIPT, AGENT_ERRORS = "transcript.jsonl", "agent-stderr.txt"
MAX_PREFLIGHT_BYTES = MEGABYTE


@dataclass(frozen=True)
class TrialSpec:
    """Hashes and settings alone: no key and no host path."""

    task: Task
    arm: Arm
    repeat: int
    environment: Environment
    reference: Showing
    agent: AgentConfig
    agent_files: TreeHash
    model: str | None


class NoGrade(Exception):
    def __init__(self, status: Status, ending: str, reason: str, fatal: bool = False) -> None:
        super().__init__(reason)
        self.status, self.ending, self.fatal = status, ending, fatal


def tail(path: Path, length: int = 400) -> str:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - length, 0))
        return file.read().decode(errors="replace").strip()


class TrialRunner:
    def __init__(
        self,
        spec: TrialSpec,
        bench: Workbench,
        gateway: Gateway,
        providers: Providers | None,
        folder: Path,
    ) -> None:
        self._spec, self._bench, self._folder = spec, bench, folder
        self._gateway, self._providers = gateway, providers
        self._agent = AGENTS[spec.agent.kind]
        self._examiner = Examiner(bench, spec.task, spec.environment)
        self._attempt = Attempt(ending="outage")
        self.fatal = False  # no later trial could do better
        self._record = TrialRecord(
            task=spec.task.name,
            arm=spec.arm.name,
            repeat=spec.repeat,
            suite=spec.task.config.suite,
            rehearsal=spec.model is None and isinstance(self._agent, Rehearsable),
            status="error",
            public_pass=None,
            oracle_pass=None,
            attempts=[self._attempt],
        )

    def run(self) -> TrialRecord:
        record = self._record
        self._folder.mkdir(parents=True)
        try:
            with tempfile.TemporaryDirectory(prefix="armslength-") as scratch:
                self._run(Path(scratch))
        except NoGrade as cause:
            record.status, record.reason, self.fatal = cause.status, str(cause), cause.fatal
            self._attempt.ending = cause.ending
        except (SandboxError, OSError) as error:
            # Without the host's path, since results are published.
            record.reason = getattr(error, "strerror", None) or str(error)
        return record

    def _run(self, scratch: Path) -> None:
        spec, store = self._spec, self._bench.trees
        start = trees.overlay(store[spec.task.base], store[spec.arm.files])
        repository = Repository(scratch, start)
        try:
            tree = self._act(repository.workspace, scratch / "captured.tar")
        except trees.TreeTooLarge as excess:
            self._note("tree_limit", f"the agent left {excess}")
            self._grade(Showing())
            return
        changed, self._record.deleted = trees.difference(start, tree)
        trees.write_archive(changed, self._folder / "changes.tar")
        repository.write_patch(changed, self._record.deleted, self._folder / "patch.diff")
        try:
            self._grade(self._examiner.observe(tree, self._folder))
        except Interrupted:
            self._record.reason = "the run stopped before this tree was graded"

    def _act(self, workspace: Tree, archive: Path) -> Tree:
        spec, bench, agent = self._spec, self._bench, self._agent
        upstream: ScriptedModel | Providers | None = self._providers
        model = spec.model
        if model is None and isinstance(agent, Rehearsable):
            script = write_script(agent, spec.task, spec.arm, spec.repeat, bench.trees)
            upstream, model = ScriptedModel(script), agent.rehearsal_model
        account = self._providers and self._providers.accounts.get("anthropic")
        subscription = bool(account and account.variable == "CLAUDE_CODE_OAUTH_TOKEN")
        with self._gateway.open(upstream, self._folder / "requests.jsonl") as (channel, serve):
            sandbox_spec = replace(
                bench.spec(spec.task, spec.environment, workspace),
                home=bench.trees[spec.arm.home],
                agent_files=bench.trees[spec.agent_files],
                build=agent.build,
                gateway=serve,
            )
            with bench.engine.sandbox(sandbox_spec, bench.cancel) as sandbox:
                outcome = self._run_agent(sandbox, Access(model, channel.token, subscription))
                sandbox.stop()
                growth = spec.environment.limits.tree_mb * MEGABYTE
                captured = sandbox.get(WORKSPACE, archive, trees.archive_size(workspace) + growth)
        self._attempt.requests = len(channel.exchanges)
        self._check_for_outage(outcome, channel)
        return trees.subtree(captured, WORKSPACE.lstrip("/"))

    def _run_agent(self, sandbox: Sandbox, access: Access) -> Outcome:
        spec, agent = self._spec, self._agent
        advice, preflight_s = self._preflight(sandbox) if spec.arm.preflight else ("", 0.0)
        before = [part.strip() for part in (spec.arm.preamble, advice) if part.strip()]
        prompt = "\n\n".join([*before, spec.task.issue]).encode()
        (self._folder / "prompt.md").write_bytes(prompt)
        outcome = sandbox.exec(
            Command(
                agent.argv(spec.agent, access),
                spec.environment.limits.timeout_s,
                stdout=self._folder / TRANSCRIPT,
                stderr=self._folder / AGENT_ERRORS,
                stdin=prompt,
                env=agent.environment(spec.agent, access),
                is_last_line=lambda line: agent.verdict(line) is not None,
            )
        )
        self._attempt.ending, self._attempt.exit_code = outcome.ending, outcome.exit_code
        self._record.seconds = self._attempt.seconds = round(preflight_s + outcome.seconds, 3)
        if outcome.limit:
            self._note(outcome.limit, f"the agent was stopped: {outcome.limit.replace('_', ' ')}")
        return outcome

    def _preflight(self, sandbox: Sandbox) -> tuple[str, float]:
        advice, errors = self._folder / "preflight.txt", self._folder / "preflight-stderr.txt"
        argv, issue = ["sh", "-c", self._spec.arm.preflight], self._spec.task.issue.encode()
        timeout_s = self._spec.environment.limits.test_timeout_s
        outcome = sandbox.exec(Command(argv, timeout_s, advice, errors, issue))
        if outcome.exit_code or outcome.limit:
            cause = f"{outcome.limit or f'exit status {outcome.exit_code}'}: {tail(errors)}"
            raise NoGrade("void", "no_layer", f"the arm's preflight failed with {cause}")
        if advice.stat().st_size > MAX_PREFLIGHT_BYTES:
            raise NoGrade("void", "no_layer", "the arm's preflight printed more than 1 MB")
        return advice.read_text("utf-8", "replace"), outcome.seconds

    def _check_for_outage(self, outcome: Outcome, channel: Channel) -> None:
        last_line = tail(self._folder / TRANSCRIPT, MAX_LINE_BYTES).rpartition("\n")[2]
        if (outage := channel.outage) and not self._agent.verdict(last_line.encode()):
            raise NoGrade("error", "outage", f"the model failed: {outage.fault}", outage.fatal)
        if self._agent.build and not channel.exchanges:  # a command agent need not ask a model
            said = tail(self._folder / AGENT_ERRORS) or last_line[-400:]
            cause = f"{outcome.limit or f'exit status {outcome.exit_code}'}: {said}"
            raise NoGrade(
                "error", "outage", f"the agent never asked the model, and ended with {cause}"
            )

    def _grade(self, showing: Showing) -> None:
        record = self._record
        for name, seen in (("public tests", showing.public), ("oracle", showing.oracle)):
            if seen.limit:
                self._note(f"test_{seen.limit}", f"the {name} hit {seen.limit.replace('_', ' ')}")
        public, oracle = self._examiner.judge(showing, self._spec.reference)
        record.status, record.public_pass = "graded", public.passed
        record.oracle_pass, record.score = oracle.passed, oracle.score
        record.failed_tests = oracle.failed_tests

    def _note(self, flag: str, reason: str) -> None:
        self._record.flags = sorted({*self._record.flags, flag})
        self._record.reason = "; ".join(filter(None, (self._record.reason, reason)))
