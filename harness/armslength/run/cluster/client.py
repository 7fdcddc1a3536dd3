"""The client's side: it hands out trials, and answers each worker's calls about its own."""

import logging
import secrets
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from armslength import __version__
from armslength.errors import InputError, Setback, SetupError
from armslength.gateway.channel import Terms
from armslength.run.cluster import worker
from armslength.run.cluster.visit import Inputs, Visit
from armslength.run.cluster.worker import Job
from armslength.run.plan import Plan
from armslength.run.progress import Progress
from armslength.run.session import EngineChoice
from armslength.run.trial_folder import TrialFolder
from armslength.run.workbench import Workbench
from armslength.storage import scratch_directory
from armslength.study.model import Study

CONNECTING_S = 10


class Cluster:
    def __init__(self, client: Any, job: Job, bench: Workbench, scratch: Path) -> None:
        self._client, self._job, self._bench = client, job, bench
        self._inputs = Inputs(bench.trees, scratch)
        self._scratch = scratch
        self._visits: dict[str, tuple[Visit, Any]] = {}  # with the queue for its answers
        self._lock = threading.Lock()  # over the visits, and so over the budget
        self.jobs, self.subscription = 0, False

    def check_workers(self) -> int:
        """How many there are. None may differ in what a trial rests on."""
        self.jobs = sum(self._client.nthreads().values())
        try:
            found = self._client.run(worker.describe, self._job)
        except (ImportError, AttributeError, TypeError) as error:
            raise SetupError(
                f"A worker cannot run armslength {__version__}: {error}. Install it on each."
            ) from None
        if not found:
            raise SetupError("The cluster has no worker. Start one with `dask worker ADDRESS`.")
        ours = {"version": __version__, "architecture": self._bench.engine.architecture}
        for address, theirs in found.items():
            if "lack" in theirs:
                raise SetupError(f"The worker at {address}: {theirs['lack']}")
            for key in (key for key in ours if theirs[key] != ours[key]):
                raise SetupError(
                    f"The worker at {address} has the {key} {theirs[key]}, and this machine "
                    f"{ours[key]}. Make them alike."
                )
        self.subscription = any(theirs["subscription"] for theirs in found.values())
        return len(found)

    def serve(self, closed: threading.Event) -> None:
        from distributed import Event, Queue

        calls = Queue(self._job.name, self._client)
        cancelled = Event(self._job.name, self._client)
        with suppress(OSError):  # the scheduler is gone, as each trial will find
            while not closed.is_set():
                if self._bench.cancel.is_set():
                    cancelled.set()
                with suppress(TimeoutError):
                    self._answer(*calls.get(timeout=0.5))
            calls.close()

    def _answer(self, name: str, action: str, arguments: tuple[Any, ...]) -> None:
        with self._lock:
            if name not in self._visits:  # its worker was given up, and will give up in turn
                return
            visit, answers = self._visits[name]
            try:
                answer = None, visit.answer(action, *arguments)
            except OSError as error:
                setback = Setback.of(error)
                answer = (setback.ending, str(setback)), None  # type: ignore[assignment]
            answers.put(answer)

    def advance(self, trial: TrialFolder, terms: Terms) -> Setback | None:
        from distributed import Queue

        name = f"{self._job.name}-{secrets.token_hex(8)}"
        visit = Visit(trial, terms.budget, self._inputs, self._scratch / name)
        try:
            with self._lock:
                self._visits[name] = visit, (answers := Queue(name, self._client))
            given = (self._job, name, trial.spec, trial.regrade, terms.budget.limit)
            ended = self._await(self._client.submit(worker.advance, *given, key=name), visit)
            answers.close()
        except Exception as error:  # Dask has many ways to say that a worker or scheduler is gone
            ended = "engine", f"the cluster failed: {type(error).__name__}", 0
        setback = ended and Setback(*ended)
        with self._lock:
            self._visits.pop(name, None)
            visit.end(setback)
        trial.read()
        return None if trial.is_settled else setback

    def _await(self, future: Any, visit: Visit) -> worker.Ended:
        while True:
            with suppress(TimeoutError):
                ended: worker.Ended = future.result(timeout=1)
                return ended
            # With no worker left, nothing would ever answer Ctrl-C.
            if self._bench.cancel.is_set() and not (visit.has_begun and self._client.nthreads()):
                future.cancel()
                return "interrupted", "it was interrupted", 0


@contextmanager
def open_cluster(
    choice: EngineChoice, bench: Workbench, study: Study, plan: Plan, progress: Progress
) -> Iterator[Cluster | None]:
    if not choice.scheduler:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise SetupError("--scheduler needs Dask. Install armslength's extra `cluster`.") from None
    # Each of Dask's faults is reported as a trial's.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    job = Job(
        name=f"armslength-{secrets.token_hex(8)}",
        choice=EngineChoice(
            bench.engine.name, choice.named_image if bench.engine.name == "docker" else None
        ),
        config=study.config,
        setup=tuple(study.setup),
        agent=plan.agent.kind,
        is_paid=bool(plan.model),
    )
    closed = threading.Event()
    with ExitStack() as cleanup:
        try:
            client = Client(choice.scheduler, timeout=CONNECTING_S, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(
                f"--scheduler: no Dask scheduler answers at {choice.scheduler}: "
                f"{str(error).rstrip('.')}. Check the address, and Dask's settings for TLS."
            ) from None
        cleanup.callback(client.close)
        cluster = Cluster(client, job, bench, cleanup.enter_context(scratch_directory()))
        workers = cluster.check_workers()
        cluster.jobs = choice.jobs or cluster.jobs
        progress.notify(f"Cluster: {workers} workers, and {cluster.jobs} trials at a time")
        (thread := threading.Thread(target=cluster.serve, args=(closed,), daemon=True)).start()
        cleanup.callback(thread.join)
        cleanup.callback(closed.set)
        yield cluster
