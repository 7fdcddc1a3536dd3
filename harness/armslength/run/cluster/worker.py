"""A worker's side: one trial in its cache, with this machine's engine, gateway and key."""

import atexit
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from armslength import __version__, trees
from armslength.agents import AGENTS
from armslength.agents.accounts import accounts_of
from armslength.errors import Abort, ArmslengthError, SandboxError
from armslength.gateway.channel import GatewaySettings
from armslength.gateway.providers import Account, Providers
from armslength.gateway.upstream import Provider
from armslength.run.cluster import worker_cache
from armslength.run.cluster.client_calls import ClientCalls, SharedBudget
from armslength.storage import cache_root, cached_directory
from armslength.study.config import AgentKind, StudyConfig
from armslength.study.model import TreeHash, TreeStore
from armslength.study.secret_values import require_secrets
from armslength.trees import Tree
from armslength.trial.run_trial import run_trial
from armslength.trial.spec import TrialSpec
from armslength.trial.trial_folder import TrialFolder
from armslength.workbench.environment import Environment
from armslength.workbench.opening import EngineChoice, open_workbench, require_git
from armslength.workbench.workbench import Workbench

WORKER_LOST = "its worker was lost"
Ended = tuple[str, str, float] | None  # an Abort, which does not pickle

_lock = threading.Lock()
_open = ExitStack()
_workbenches: dict[EngineChoice, Workbench] = {}
atexit.register(_open.close)


@dataclass(frozen=True)
class Job:
    """What all trials of a run share. It has no key and no path."""

    name: str  # of the queue on which the client listens
    choice: EngineChoice
    config: StudyConfig
    setup: tuple[str, ...]
    agents: tuple[AgentKind, ...]
    is_paid: bool


def _workbench(job: Job) -> Workbench:
    """One for the worker's lifetime, so that its relays and images are ready."""
    with _lock:
        if job.choice not in _workbenches:
            opened = open_workbench(cache_root(), TreeStore(), job.choice, print)
            _workbenches[job.choice] = _open.enter_context(opened)
            _workbenches[job.choice].engine.remove_abandoned()
            worker_cache.remove_forgotten()
        return _workbenches[job.choice]


def _providers(job: Job) -> Providers | None:
    """It raises if this machine lacks a key, or a secret that the agent is to get."""
    agents = [AGENTS[kind] for kind in job.agents]
    if job.is_paid or not any(agent.is_known for agent in agents):
        require_secrets(job.config.agent.secrets)
    if not job.is_paid:
        return None
    accounts: dict[Provider, Account] = {}
    for agent in agents:
        accounts |= accounts_of(agent, None)
    return Providers(accounts)


def describe(job: Job) -> dict[str, Any]:
    """What must be as on the client, or what is lacking."""
    try:
        require_git()
        engine = _workbench(job).engine
        providers = _providers(job)
    except ArmslengthError as error:
        return {"lack": str(error)}
    subscription = bool(providers and providers.subscription)
    return {
        "version": __version__,
        "architecture": engine.architecture,
        "subscription": subscription,
    }


class _FetchedTrees(TreeStore):
    """Each comes to a machine once, and stays in its cache."""

    def __init__(self, client: ClientCalls) -> None:
        self._client = client

    def __missing__(self, key: TreeHash) -> Tree:
        def fill(folder: Path) -> None:
            if trees.digest(self._client.download(key, folder / "tree.tar")) != key:
                raise SandboxError("an input was changed on its way to the worker")

        archive = cached_directory(f"input-{key}", fill) / "tree.tar"
        return self.setdefault(key, trees.read_archive(archive))


def _own_environment(workbench: Workbench, job: Job, spec: TrialSpec) -> Environment:
    own = workbench.environment(job.config, job.setup, spec.task)
    config = spec.task.config
    is_named = (config.image or job.choice.image) and not (job.setup or config.setup)
    if is_named and own.image != spec.environment.image:
        raise Abort("no_start", "a worker has another image under that name. Pull it again")
    build = spec.attempt.treatment.program.build
    if build:
        workbench.engine.install(build, own.image)
    return workbench.with_agent_packages(own, spec.environment.agent_packages)


@contextmanager
def _cancellation(job: Job, stop_sign: Path) -> Iterator[threading.Event]:
    """Set by Ctrl-C on the client, or when a later client comes for the attempt."""
    from distributed import Event

    cancel = threading.Event()
    by_client = Event(job.name)

    def watch() -> None:
        while not cancel.wait(0.1) and not stop_sign.exists():
            with suppress(Exception):  # even with no scheduler, the attempt may finish and be kept
                if by_client.wait(timeout=1):
                    break
        cancel.set()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield cancel
    finally:
        cancel.set()


def _is_abandoned(worker: Any, task: str) -> bool:
    """Dask cancels a task whose client has gone or has given it up, but lets its thread run."""
    known = worker.state.tasks.get(task)
    return known is None or known.state == "cancelled"


def advance(job: Job, name: str, spec: TrialSpec, regrade: int, limit: float | None) -> Ended:
    """As `run_trial`. What was paid for goes to the client before it is graded."""
    from distributed import get_worker

    worker = get_worker()
    try:
        with closing(ClientCalls(job.name, name, partial(_is_abandoned, worker, name))) as client:
            # Dask starts a lost worker's task again, and that must not pay again unseen.
            if not client.ask("begin", worker.address):
                raise Abort("engine", WORKER_LOST)
            abort = _run_trial(job, client, worker_cache.CachedTrial(name), spec, regrade, limit)
    except (Abort, ArmslengthError, OSError) as error:
        abort = Abort.of(error)
    return (abort.ending, str(abort), abort.retry_at) if abort else None


def _run_trial(
    job: Job,
    client: ClientCalls,
    cached: worker_cache.CachedTrial,
    spec: TrialSpec,
    regrade: int,
    limit: float | None,
) -> Abort | None:
    sent: set[str] = set()
    has_unsent_attempt = False

    def note_sent(files: Tree) -> None:
        sent.update(path for path in files if path.endswith((".tar", ".jsonl")))

    def send() -> None:
        files = trees.files(trees.read_directory(cached.trial))
        client.upload({path: entry for path, entry in files.items() if path not in sent})
        note_sent(files)

    def send_attempt() -> None:
        nonlocal has_unsent_attempt
        has_unsent_attempt = job.is_paid
        send()
        has_unsent_attempt = False

    def clear_up() -> None:
        if not has_unsent_attempt:
            cached.remove()

    cached.create()
    with ExitStack() as cleanup:
        cleanup.callback(clear_up)
        cleanup.enter_context(cached.lock)
        stored = client.download("trial", cached.folder / "trial.tar")
        trees.write_directory(stored, cached.trial)
        note_sent(stored)
        cancel = cleanup.enter_context(_cancellation(job, cached.stop_sign))
        workbench = replace(_workbench(job), trees=_FetchedTrees(client), cancel=cancel)
        providers = _providers(job)
        if providers:
            cleanup.callback(lambda: workbench.gateway.wait_for(providers.close()))
        gateway = GatewaySettings(
            providers,
            job.config.prices if providers else None,
            SharedBudget(limit, client),
            job.config.outages,
            copy_ledger=client.copy_ledger,
        )
        environment = _own_environment(workbench, job, spec)
        spec = replace(spec, attempt=replace(spec.attempt, environment=environment))
        abort = run_trial(
            TrialFolder(spec, cached.trial, regrade), workbench, gateway, send_attempt
        )
        send()
        return abort
