"""Installs and validations that run in the background, and whose outcomes come back in order."""

import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from armslength.errors import Interrupted, SetupError
from armslength.languages.ecosystem import DependenciesUnavailable
from armslength.mining.candidate import Candidate
from armslength.mining.drop_reasons import Dropped, DropReason, Remedy
from armslength.mining.task_checks import load_draft, validate_mined
from armslength.mining.task_draft import TaskDraft
from armslength.study.model import Study, Task
from armslength.workbench.environment import Environment
from armslength.workbench.parallel import despite_suspensions, signals_cancel
from armslength.workbench.workbench import Workbench

AHEAD = 3  # commits beside those being tested, so that their installs overlap with the tests
MOST_WAITING = 64  # behind one that is slow


@dataclass(frozen=True)
class CommitOutcome:
    """What became of one commit. With neither a draft nor a reason, it is a task already."""

    candidate: Candidate
    draft: TaskDraft | None = None
    dropped: Dropped | None = None
    install_error: DependenciesUnavailable | None = None


class ValidationQueue:
    """One install runs at a time, and as many validations as the workbench has jobs."""

    def __init__(
        self,
        workbench: Workbench,
        study: Study,
        installs: ThreadPoolExecutor,
        validations: ThreadPoolExecutor,
    ) -> None:
        self._workbench = workbench
        self._study = study
        self._installs = installs
        self._validations = validations
        self._slots = threading.Semaphore(workbench.jobs)
        self._first_uses: dict[str, Future[Environment]] = {}  # by environment
        self._waiting: deque[Future[CommitOutcome]] = deque()

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def may_be_valid(self) -> int:
        """How many of those in the queue have not been dropped so far."""
        return sum(not _is_dropped(future) for future in self._waiting)

    @property
    def has_room(self) -> bool:
        is_busy = len(self._unfinished()) >= self._workbench.jobs + AHEAD
        return not is_busy and len(self) < MOST_WAITING

    def _unfinished(self) -> list[Future[CommitOutcome]]:
        return [future for future in self._waiting if not future.done()]

    def add(self, draft: TaskDraft, task: Task) -> None:
        if draft.environment_key not in self._first_uses:
            work = partial(self._environment, task)
            first_use = self._installs.submit(despite_suspensions, self._workbench, work)
            self._first_uses[draft.environment_key] = first_use
        check = partial(self._outcome, draft, task)
        self._waiting.append(self._validations.submit(despite_suspensions, self._workbench, check))

    def add_settled(self, outcome: CommitOutcome) -> None:
        """One that needs no sandbox still waits its turn."""
        future: Future[CommitOutcome] = Future()
        future.set_result(outcome)
        self._waiting.append(future)

    def next_outcome(self) -> CommitOutcome | None:
        """That of the first in the queue, if it has one yet."""
        self.stop_if_cancelled()
        if self._waiting and self._waiting[0].done():
            return self._waiting.popleft().result()
        return None

    def wait_for_any(self) -> None:
        unfinished = self._unfinished()
        if self._waiting[0] in unfinished:
            wait(unfinished, return_when=FIRST_COMPLETED)

    def stop_if_cancelled(self) -> None:
        if self._workbench.is_ending:
            raise Interrupted

    def _environment(self, task: Task) -> Environment:
        return self._workbench.environment(self._study.config, self._study.setup, task)

    def _outcome(self, draft: TaskDraft, task: Task) -> CommitOutcome:
        candidate = draft.candidate
        try:
            self._first_uses[draft.environment_key].result()
            environment = self._environment(task)
            with self._slots:
                validate_mined(candidate, task, environment, self._workbench)
        except (DependenciesUnavailable, SetupError) as error:
            lesser = self._valid_with_less_installed(draft)
            if lesser:
                return CommitOutcome(candidate, lesser)
            if not isinstance(error, DependenciesUnavailable):
                raise
            why = Dropped(DropReason(error.summary, Remedy.ENVIRONMENT), error.detail)
            return CommitOutcome(candidate, draft, why, error)
        except Dropped as why:
            return CommitOutcome(candidate, draft, why)
        return CommitOutcome(candidate, draft)

    def _valid_with_less_installed(self, draft: TaskDraft) -> TaskDraft | None:
        for lesser in draft.with_less_installed():
            with suppress(DependenciesUnavailable, SetupError, Dropped):
                task = load_draft(lesser, self._study)
                environment = self._environment(task)
                with self._slots:
                    validate_mined(lesser.candidate, task, environment, self._workbench)
                return lesser
        return None


def _is_dropped(future: Future[CommitOutcome]) -> bool:
    if not future.done() or future.exception():
        return False
    return future.result().dropped is not None


@contextmanager
def open_queue(workbench: Workbench, study: Study) -> Iterator[ValidationQueue]:
    """Leaving it ends what still runs, and leaves the workbench fit for more."""
    own = replace(workbench, cancel=threading.Event())
    with (
        signals_cancel(own.cancel),
        ThreadPoolExecutor(1) as installs,
        ThreadPoolExecutor(own.jobs + AHEAD) as validations,
    ):
        try:
            yield ValidationQueue(own, study, installs, validations)
        except Exception:
            if own.cancel.is_set():  # Ctrl-C also ends git, which then seems to have failed
                raise Interrupted from None
            raise
        finally:
            own.cancel.set()
