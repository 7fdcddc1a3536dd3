"""A worker's side: one trial in a scratch folder, with this machine's engine, gateway and key."""

import atexit
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from armslength import __version__, trees
from armslength.agents import AGENTS
from armslength.errors import ArmslengthError, SandboxError, Setback
from armslength.gateway.channel import Terms
from armslength.gateway.money import Budget
from armslength.gateway.providers import Providers, require_accounts
from armslength.run import trial
from armslength.run.session import EngineChoice, open_bench, require_git
from armslength.run.spec import TrialSpec
from armslength.run.trial_folder import TrialFolder
from armslength.run.workbench import Environment, Workbench
from armslength.storage import cache_root, cached_directory, scratch_directory
from armslength.study.config import AgentKind, StudyConfig
from armslength.study.model import TreeHash, TreeStore
from armslength.study.secret_values import require_secrets
from armslength.trees import Tree

CHUNK_BYTES = 4 << 20
PATIENCE_S = 60  # after which the client is taken to be gone
Ended = tuple[str, str, float] | None  # a Setback, which does not pickle

_lock = threading.Lock()
_open = ExitStack()
_benches: dict[EngineChoice, Workbench] = {}
atexit.register(_open.close)


@dataclass(frozen=True)
class Job:
    """What all trials of a run share. It has no key and no path."""

    name: str  # of the queue on which the client listens
    choice: EngineChoice
    config: StudyConfig
    setup: tuple[str, ...]
    agent: AgentKind
    is_paid: bool


def _bench(job: Job) -> Workbench:
    """One for the worker's lifetime, so that its relays and images are ready."""
    with _lock:
        if job.choice not in _benches:
            opened = open_bench(cache_root(), TreeStore(), job.choice, print)
            _benches[job.choice] = _open.enter_context(opened)
            _benches[job.choice].engine.remove_abandoned()
        return _benches[job.choice]


def _providers(job: Job) -> Providers | None:
    """It raises if this machine lacks a key, or a secret that the agent is to get."""
    if job.is_paid or job.agent == "command":
        require_secrets(job.config.agent.secrets)
    wanted = AGENTS[job.agent].providers
    return Providers(require_accounts(wanted, os.environ)) if job.is_paid else None


def describe(job: Job) -> dict[str, Any]:
    """What must be as on the client, or what is lacking."""
    try:
        require_git()
        engine, providers = _bench(job).engine, _providers(job)
    except ArmslengthError as error:
        return {"lack": str(error)}
    subscription = bool(providers and providers.subscription)
    return {
        "version": __version__,
        "architecture": engine.architecture,
        "subscription": subscription,
    }


class Line:
    """Calls to the client, through two of the scheduler's queues."""

    def __init__(self, job: Job, trial: str) -> None:
        from distributed import Queue

        self._trial, self._lock = trial, threading.Lock()
        self._calls, self._answers = Queue(job.name), Queue(trial)

    def ask(self, action: str, *arguments: object) -> Any:
        with self._lock:
            try:
                self._calls.put((self._trial, action, arguments))
                failure, answer = self._answers.get(timeout=PATIENCE_S)
            except (TimeoutError, OSError):
                raise Setback("interrupted", "the client did not answer") from None
        if failure:
            raise Setback(*failure)
        return answer

    def download(self, name: str, archive: Path) -> Tree:
        with archive.open("wb") as file:
            while chunk := self.ask("read", name, file.tell()):
                file.write(chunk)
        return trees.read_archive(archive)

    def upload(self, files: Tree) -> None:
        pending = bytearray()
        for chunk in trees.archive_chunks(files):
            pending += chunk
            if len(pending) >= CHUNK_BYTES:
                self.ask("write", bytes(pending))
                pending.clear()
        self.ask("write", bytes(pending))
        self.ask("store")

    def close(self) -> None:
        self._calls.close()
        self._answers.close()


class _SharedBudget(Budget):
    def __init__(self, limit: float | None, line: Line) -> None:
        super().__init__(limit)
        self._line = line

    def try_hold(self, dollars: float) -> bool | None:
        is_held: bool | None = self._line.ask("hold", dollars)
        return is_held

    def release(self, dollars: float) -> None:
        self._line.ask("release", dollars)

    def charge(self, dollars: float) -> None:
        """The client charges by its copy of the ledger."""


class _FetchedTrees(TreeStore):
    """Each comes to a machine once, and stays in its cache."""

    def __init__(self, line: Line) -> None:
        self._line = line

    def __missing__(self, key: TreeHash) -> Tree:
        def fill(folder: Path) -> None:
            if trees.digest(self._line.download(key, folder / "tree.tar")) != key:
                raise SandboxError("an input was changed on its way to the worker")

        archive = cached_directory(f"input-{key}", fill) / "tree.tar"
        return self.setdefault(key, trees.read_archive(archive))


def _own_environment(bench: Workbench, job: Job, spec: TrialSpec) -> Environment:
    own = bench.environment(job.config, job.setup, spec.task)
    config = spec.task.config
    is_named = (config.image or job.choice.image) and not (job.setup or config.setup)
    if is_named and own.image != spec.environment.image:
        raise Setback("no_start", "a worker has another image under that name. Pull it again")
    if build := AGENTS[spec.agent.kind].build:
        bench.engine.install(build)
    return own


@contextmanager
def _cancellation(job: Job) -> Iterator[threading.Event]:
    from distributed import Event

    cancel, by_client = threading.Event(), Event(job.name)

    def watch() -> None:
        with suppress(Exception):  # whatever parts it from the scheduler ends the trial too
            while not (cancel.is_set() or by_client.wait(timeout=1)):
                pass
        cancel.set()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield cancel
    finally:
        cancel.set()


def advance(job: Job, name: str, spec: TrialSpec, regrade: int, limit: float | None) -> Ended:
    """As trial.advance. What was paid for goes to the client before it is graded."""
    with closing(Line(job, name)) as line, scratch_directory() as scratch, ExitStack() as cleanup:
        folder, sent = scratch / "trial", set[str]()

        def send() -> None:
            files = trees.files(trees.read_directory(folder))
            line.upload({path: entry for path, entry in files.items() if path not in sent})
            sent.update(path for path in files if path.endswith((".tar", ".jsonl")))

        try:
            # Dask starts a lost worker's task again, and that must not pay again unseen.
            if not line.ask("begin"):
                raise Setback("engine", "its worker was lost")
            folder.mkdir()
            trees.write_directory(stored := line.download("trial", scratch / "trial.tar"), folder)
            sent.update(path for path in stored if path.endswith((".tar", ".jsonl")))
            cancel = cleanup.enter_context(_cancellation(job))
            bench = replace(_bench(job), trees=_FetchedTrees(line), cancel=cancel)
            if providers := _providers(job):
                cleanup.callback(lambda: bench.gateway.wait_for(providers.close()))
            terms = Terms(
                providers,
                job.config.prices if providers else None,
                _SharedBudget(limit, line),
                job.config.outages,
                copy_ledger=lambda entry: line.ask("enter", entry),
            )
            spec = replace(spec, environment=_own_environment(bench, job, spec))
            setback = trial.advance(TrialFolder(spec, folder, regrade), bench, terms, send)
            send()
        except (Setback, ArmslengthError, OSError) as error:
            setback = Setback.of(error)
    return (setback.ending, str(setback), setback.retry_at) if setback else None
