"""The client's side: it hands out trials, and answers each worker's calls about its own."""

import importlib.util
import logging
import secrets
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from armslength import __version__
from armslength.errors import Abort, InputError, SetupError
from armslength.gateway.channel import GatewaySettings
from armslength.gateway.upstream import Provider
from armslength.run.cluster import worker
from armslength.run.cluster.collect import collect
from armslength.run.cluster.remote_trial import TICKET, PackedInputs, RemoteTrial
from armslength.run.cluster.scheduler_link import SchedulerLink
from armslength.run.cluster.worker import Job
from armslength.run.cluster.worker_client import WorkerClient
from armslength.run.planning.plan import Plan
from armslength.run.progress import Progress
from armslength.storage import scratch_directory
from armslength.study.model import Study
from armslength.trial.trial_folder import TrialFolder
from armslength.workbench.opening import EngineChoice
from armslength.workbench.workbench import Workbench

CHECKING_S = 300
INTERRUPTED = "interrupted", "it was interrupted", 0


class Cluster:
    """Runs trials on a Dask cluster's workers."""

    def __init__(
        self, link: SchedulerLink, job: Job, workbench: Workbench, scratch: Path, progress: Progress
    ) -> None:
        self._link = link
        self._job = job
        self._workbench = workbench
        self._progress = progress
        self._inputs = PackedInputs(workbench.trees, scratch)
        self._visits: dict[str, tuple[RemoteTrial, Any]] = {}  # with the queue for its answers
        self._lock = threading.Lock()  # over the visits, and so over the budget
        self.jobs = 0
        self.subscription = False

    def check_workers(self) -> int:
        """How many there are. None may differ in what a trial rests on."""
        client = self._link.client
        self.jobs = sum(client.nthreads().values())
        try:
            found = client.run(worker.describe, self._job, callback_timeout=CHECKING_S)
        except OSError:
            raise SetupError("A worker does not answer. Restart it, or end it.") from None
        except (ImportError, AttributeError, TypeError) as error:
            raise SetupError(
                f"A worker cannot run armslength {__version__}: {error}. Install it on each."
            ) from None
        if not found:
            raise SetupError("The cluster has no worker. Start one with `dask worker ADDRESS`.")
        ours = {"version": __version__, "architecture": self._workbench.engine.architecture}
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

    def client_for(self, model: str, among: Sequence[Provider]) -> WorkerClient:
        return WorkerClient(model, among, self._link)

    def serve(self) -> None:
        """Answer workers' calls until the link closes, over whichever connection it has."""
        while not self._link.closed.wait(0.1):
            with suppress(Exception):  # the link says so if the scheduler is gone
                self._serve_over(self._link.client)

    def _serve_over(self, client: Any) -> None:
        from distributed import Event, Queue

        calls = Queue(self._job.name, client)
        cancelled = Event(self._job.name, client)
        while client is self._link.client and not self._link.closed.is_set():
            if self._workbench.cancel.is_set():
                cancelled.set()
            with suppress(TimeoutError):
                self._answer(*calls.get(timeout=0.5))
        calls.close()

    def _answer(self, name: str, action: str, arguments: tuple[Any, ...]) -> None:
        failure = None
        answer = None
        with self._lock:
            if name not in self._visits:  # its worker was given up, and will give up in turn
                return
            visit, answers = self._visits[name]
            try:
                answer = visit.answer(action, *arguments)
            except Exception as error:  # whatever it is, the worker is waiting for an answer
                abort = Abort.of(error)
                failure = abort.ending, str(abort)
        answers.put((failure, answer))

    def advance(self, trial: TrialFolder, gateway: GatewaySettings) -> Abort | None:
        while not self._link.is_usable:
            if self._link.failure:
                return Abort("interrupted", self._link.failure)
            if not self._workbench.wait_until(time.time() + 0.2):
                return Abort(*INTERRUPTED)
        try:
            self._collect(trial, gateway)
        except Exception:  # paying again can wait until it is known to be needed
            return Abort("engine", "its last attempt could not be fetched from the workers")
        name = f"{self._job.name}-{secrets.token_hex(8)}"
        visit = RemoteTrial(name, trial, gateway, self._inputs)
        try:
            ended = self._send_out(visit, trial, gateway)
        except Exception as error:  # Dask has many ways to say that a worker or scheduler is gone
            ended = "engine", _in_words(error, self._link), 0
        abort = Abort(*ended) if ended else None
        with self._lock, suppress(OSError):  # its ledger has what it cost
            self._visits.pop(name, None)
            visit.end(abort)
        trial.read()
        return None if trial.is_settled else abort

    def _collect(self, trial: TrialFolder, gateway: GatewaySettings) -> None:
        """Fetch the last attempt, if it never came back from its worker."""
        if trial.has_work or not (trial.last_folder / TICKET).exists():
            return
        charged = trial.usage.charged_usd
        try:
            is_collected = collect(self._link, trial.last_folder)
        finally:
            trial.read()
            with self._lock:
                gateway.budget.charge(trial.usage.charged_usd - charged)
        name = f"{trial.spec.task.name}, {trial.spec.arm.name} #{trial.spec.repeat}"
        if is_collected and trial.has_work:
            self._progress.notify(f"{name}: a worker had finished it, so it is not paid for again")
        else:
            self._progress.warn(f"{name}: no worker had finished it, so it starts again")

    def _send_out(
        self, visit: RemoteTrial, trial: TrialFolder, gateway: GatewaySettings
    ) -> worker.Ended:
        from distributed import Queue

        client = self._link.client
        with closing(Queue(visit.name, client)) as answers:
            with self._lock:
                self._visits[visit.name] = visit, answers
            given = (self._job, visit.name, trial.spec, trial.regrade, gateway.budget.limit)
            options: dict[str, Any] = {"key": visit.name}
            if self._link.silent:  # to the scheduler, a frozen worker looks idle
                options |= {"workers": sorted(self._link.answering), "allow_other_workers": True}
            future = client.submit(worker.advance, *given, **options)
            try:
                return self._await(future, visit)
            finally:
                future.release()  # by which a worker that still has it learns that it is given up

    def _await(self, future: Any, visit: RemoteTrial) -> worker.Ended:
        link = self._link
        while True:
            with suppress(TimeoutError):
                ended: worker.Ended = future.result(timeout=1)
                return ended
            if link.failure:
                return "interrupted", link.failure, 0
            if visit.worker and link.has_left(visit.worker, visit.begun_at):
                return "engine", worker.WORKER_LOST, 0
            will_hear = link.is_usable and visit.worker in link.answering
            if self._workbench.cancel.is_set() and not will_hear:
                return INTERRUPTED


def _in_words(error: Exception, link: SchedulerLink) -> str:
    from distributed import KilledWorker

    if isinstance(error, KilledWorker):
        return worker.WORKER_LOST
    if isinstance(error, CancelledError | OSError) or link.client.status != "running":
        return "the connection to the cluster's scheduler was lost"
    return f"its worker failed with {type(error).__name__}. See the worker's log"


@contextmanager
def open_cluster(
    choice: EngineChoice, workbench: Workbench, study: Study, plan: Plan, progress: Progress
) -> Iterator[Cluster | None]:
    if not choice.scheduler:
        yield None
        return
    if not importlib.util.find_spec("distributed"):
        raise SetupError("--scheduler needs Dask. Install armslength's extra `cluster`.")
    job = Job(
        name=f"armslength-{secrets.token_hex(8)}",
        choice=EngineChoice(
            workbench.engine.name, choice.named_image if workbench.engine.has_images else None
        ),
        config=study.config,
        setup=tuple(study.setup),
        agents=tuple(agent.kind for agent in plan.agents),
        is_paid=bool(plan.model),
    )
    # The link and the trials tell of each fault in words. Dask would log tracebacks, under the
    # names of many modules.
    logging.disable(logging.ERROR)
    with ExitStack() as cleanup:
        try:
            link = SchedulerLink(choice.scheduler, progress.warn)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(
                f"--scheduler: no Dask scheduler answers at {choice.scheduler}: "
                f"{str(error).rstrip('.')}. Check the address, and Dask's settings for TLS."
            ) from None
        cleanup.callback(link.close)
        cluster = Cluster(
            link, job, workbench, cleanup.enter_context(scratch_directory()), progress
        )
        workers = cluster.check_workers()
        cluster.jobs = choice.jobs or cluster.jobs
        progress.notify(f"Cluster: {workers} workers, and {cluster.jobs} trials at a time")
        link.start()
        thread = threading.Thread(target=cluster.serve, daemon=True)
        thread.start()
        cleanup.callback(thread.join, 5)  # it waits for as long as a frozen scheduler does
        cleanup.callback(link.closed.set)
        yield cluster
