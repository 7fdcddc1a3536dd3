"""When each trial of a run starts: retries, pauses, the budget's pace, and when to stop."""

import random
import statistics
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from armslength.errors import Abort, Interrupted
from armslength.gateway.channel import GatewaySettings
from armslength.results.records import Stop, StopCause
from armslength.results.trial_records import TrialRecord
from armslength.run.pace import Pace
from armslength.run.progress import Progress
from armslength.trial.endings import ENDINGS
from armslength.trial.trial_folder import TrialFolder
from armslength.workbench.parallel import run_each
from armslength.workbench.workbench import Workbench

MAX_ERRORS_IN_A_ROW = 8
BACKOFF_FACTOR = 5
LONGEST_BACKOFF_S = 900
DEFAULT_PAUSE_S = 900
LONGEST_SHOWN_PAUSE_S = 1e8  # a provider's time may be too late for a date
COST_MARGIN = 1.25  # a run that is fitted to its budget allows for trials dearer than any so far
ROUNDING_USD = 1e-9


class TrialBlock(NamedTuple):
    """A round: one repeat of one task, in all arms. The budget starts all of its trials or none."""

    task: str
    repeat: int


def block_of(trial: TrialFolder) -> TrialBlock:
    return TrialBlock(trial.spec.task.name, trial.spec.repeat)


class Scheduler:
    """Runs trials in parallel, within the budget, and tries again after faults that may pass."""

    def __init__(
        self,
        workbench: Workbench,
        settings: GatewaySettings,
        progress: Progress,
        run_trial: Callable[[TrialFolder], Abort | None],
        *,
        subscription: bool,
        is_optional: Callable[[TrialBlock], bool],
        is_free: Callable[[TrialFolder], bool],
    ) -> None:
        """The run is complete without the `is_optional` rounds that its budget does not cover."""
        self._workbench = workbench
        self._budget = settings.budget
        self._outages = settings.outages
        self._progress = progress
        self._run_trial = run_trial
        self._subscription = subscription
        self._is_optional = is_optional
        self._is_free = is_free
        self._pace = Pace(workbench.jobs, progress.warn)
        self._paused_until = 0.0
        self._lock = threading.Lock()
        self._costs: list[float] = []  # of trials in which the agent had its whole turn
        self._unpaid: Counter[TrialBlock] = Counter()
        self.begun: set[TrialBlock] = set()
        self.stopped: Stop | None = None
        self.is_full = False  # a run that is fitted to its budget has reached it
        self._errors_in_a_row = 0

    @property
    def is_ending(self) -> bool:
        return self.is_full or bool(self.stopped)

    def run(
        self,
        trials: Sequence[TrialFolder],
        wanted: Sequence[TrialFolder],
        ended: Callable[[TrialRecord], None],
    ) -> None:
        """Bring the `wanted` ones among a run's trials to a grade, in order."""
        paid = [trial for trial in trials if trial.has_work]
        self._costs = [trial.example_usd for trial in paid]
        self.begun = {block_of(trial) for trial in paid}
        self._unpaid.update(block_of(trial) for trial in wanted if self.must_pay(trial))
        remaining = len(wanted)

        def done(trial: TrialFolder, record: TrialRecord) -> None:
            nonlocal remaining
            ended(record)
            remaining -= 1
            if record.status == "error":
                self._errors_in_a_row += 1
            else:
                self._errors_in_a_row = 0
            if remaining:
                self._stop_after_many_errors()

        if wanted:  # an earlier batch may have ended in them
            self._stop_after_many_errors()
        run_each(self._workbench, self._finish, wanted, done)
        if self._workbench.cancel.is_set():
            self.stop("it was interrupted")

    def _stop_after_many_errors(self) -> None:
        if self._errors_in_a_row >= MAX_ERRORS_IN_A_ROW:
            self.stop(f"{self._errors_in_a_row} trials in a row ended in an error")

    def stop(self, reason: str, cause: StopCause = "other") -> None:
        self.stopped = self.stopped or Stop(cause, reason)
        self._workbench.halt.set()

    def must_pay(self, trial: TrialFolder) -> bool:
        return not (trial.has_work or self._is_free(trial))

    def _finish(self, trial: TrialFolder) -> TrialRecord:
        must_pay = self.must_pay(trial)
        while not (trial.has_work or self._may_begin(trial)):
            if not self._workbench.wait_until(time.time() + 0.05):
                raise Interrupted
        try:
            failure = self._run_with_retries(trial)
        finally:
            if must_pay:
                self._note_payment(trial)
        record = trial.record(failure)
        if failure and failure.ending == "interrupted" and not trial.belongs_in_results:
            raise Interrupted
        if failure and trial.attempts:
            with suppress(OSError):  # its attempts say the same
                trial.save(record)
        return record

    def _note_payment(self, trial: TrialFolder) -> None:
        with self._lock:
            self._unpaid[block_of(trial)] -= 1
            if trial.has_work:
                self._costs.append(trial.example_usd)

    def _run_with_retries(self, trial: TrialFolder) -> Abort | None:
        """None once it is settled. Otherwise the last thing that prevented one."""
        last_failure = Abort.of(Interrupted())
        retries = 0
        next_try = 0.0
        wait_until = self._workbench.wait_until
        while wait_until(next_try) and wait_until(self._paused_until):
            with self._pace.slot() as report_rate_limit:
                if self._workbench.is_ending:
                    break
                attempts_before = len(trial.attempts)
                failure = self._run_trial(trial)
                new_attempts = trial.attempts[attempts_before:]
                report_rate_limit(any(attempt.rate_limits for attempt in new_attempts))
            if not failure:
                return None
            last_failure = failure
            policy = ENDINGS[failure.ending]
            if policy.action == "pause" and self._subscription:
                self._pause(failure.retry_at or time.time() + DEFAULT_PAUSE_S)
            elif policy.action == "retry" and retries < self._outages.retries:
                wait_s = self._backoff_s(failure, retries)
                retries += 1
                next_try = time.time() + wait_s
                trial.reduce_caps(sum(attempt.usage.charged_usd for attempt in new_attempts))
                name = f"{trial.spec.task.name}, {trial.spec.arm.name}"
                self._progress.warn(f"{name}: {failure}. Trying again in {wait_s:.0f} s")
            else:
                if policy.action in ("stop", "pause"):
                    reason = ". ".join(filter(None, (str(failure), policy.advice)))
                    self.stop(reason, "budget" if failure.ending == "budget" else "other")
                break
        return last_failure

    def _backoff_s(self, failure: Abort, retries: int) -> float:
        backoff_s: float = self._outages.backoff_s * BACKOFF_FACTOR**retries
        jittered_s = backoff_s * random.uniform(1, 1.2)
        asked_s = failure.retry_at - time.time()
        return min(max(jittered_s, asked_s), LONGEST_BACKOFF_S)

    def _pause(self, until: float) -> None:
        until = max(until, time.time() + self._outages.backoff_s)
        if until <= self._paused_until:
            return
        self._paused_until = until
        shown = datetime.fromtimestamp(min(until, time.time() + LONGEST_SHOWN_PAUSE_S))
        self._progress.warn(
            "the subscription has reached its usage limit. "
            f"The run is paused until {shown:%a %H:%M:%S}"
        )

    def _may_begin(self, trial: TrialFolder) -> bool:
        """A task begins only if the budget looks likely to cover it in all arms."""
        budget = self._budget
        block = block_of(trial)
        with self._lock:
            if budget.limit is None:
                return True
            if block in self.begun and (self._is_free(trial) or not budget.used_up):
                return True
            left_usd = budget.limit - budget.spent
            new_trials = self._unpaid[block]
            pending_trials = sum(self._unpaid[each] for each in self.begun)
            if not new_trials:
                fits = True
            elif pending_trials and not budget.used_up:
                fits = self._fits_at_highest_cost(block, pending_trials + new_trials, left_usd)
            elif self._is_optional(block) and self._costs and not budget.used_up:
                fits = self._fits_or_complete_run(new_trials, left_usd)
            else:
                fits = self._fits_or_stop_run(new_trials, left_usd)
            if fits:
                self.begun.add(block)
            return fits

    def _fits_at_highest_cost(self, block: TrialBlock, trials: int, left_usd: float) -> bool:
        """While other trials are pending, one that may not fit can wait to see what they cost."""
        if not self._costs:
            return False
        highest_usd = max(self._costs)
        if self._is_optional(block):
            highest_usd *= COST_MARGIN
        return trials * highest_usd <= left_usd + ROUNDING_USD

    def _fits_or_complete_run(self, trials: int, left_usd: float) -> bool:
        if trials * max(self._costs) * COST_MARGIN <= left_usd:
            return True
        self.is_full = True
        self._workbench.halt.set()
        return False

    def _fits_or_stop_run(self, trials: int, left_usd: float) -> bool:
        needed_usd = trials * statistics.fmean(self._costs or [0])
        if needed_usd <= left_usd + ROUNDING_USD and not self._budget.used_up:
            return True
        reason = f"${max(left_usd, 0):.4f} of the budget is left"
        if needed_usd:
            reason += f", and the next task needs about ${needed_usd:.4f}"
        self.stop(f"{reason}. {ENDINGS['budget'].advice}", "budget")
        return False
