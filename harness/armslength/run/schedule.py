"""Running a run's trials: retries, pauses, the budget's pace, and when to stop."""

import random
import statistics
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from armslength.errors import Interrupted, Setback
from armslength.gateway.channel import GatewaySettings
from armslength.results.records import TrialRecord
from armslength.run.pace import Pace
from armslength.run.progress import Progress
from armslength.trial.endings import ENDINGS
from armslength.trial.trial_folder import TrialFolder
from armslength.workbench.bench import Workbench

MAX_ERRORS_IN_A_ROW = 8
BACKOFF_FACTOR = 5
LONGEST_BACKOFF_S = 900
DEFAULT_PAUSE_S = 900
ROOM = 1.25  # a run that is fitted to its budget allows for trials dearer than any so far


def block_of(trial: TrialFolder) -> tuple[str, int]:
    return trial.spec.task.name, trial.spec.repeat


class Scheduler:
    def __init__(
        self,
        bench: Workbench,
        terms: GatewaySettings,
        subscription: bool,
        progress: Progress,
        fits_budget: bool,
        advance: Callable[[TrialFolder], Setback | None],
    ) -> None:
        self._advance = advance
        self._pace = Pace(bench.jobs, progress.warn)
        self._bench, self._terms, self._progress = bench, terms, progress
        self._subscription, self._paused_until = subscription, 0.0
        self._lock = threading.Lock()
        self._costs: list[float] = []  # of trials in which the agent had its whole turn
        self._unpaid: Counter[tuple[str, int]] = Counter()
        self.begun: set[tuple[str, int]] = set()
        self._fits_budget = fits_budget
        self.stopped: str | None = None
        self.is_full = False  # a run that is fitted to its budget has reached it

    def run(
        self,
        trials: Sequence[TrialFolder],
        wanted: Sequence[TrialFolder],
        ended: Callable[[TrialRecord], None],
    ) -> None:
        """Bring the `wanted` ones among a run's trials to a verdict, in order."""
        self._costs = [trial.attempts[-1].usage.charged_usd for trial in trials if trial.has_work]
        self._unpaid.update(block_of(trial) for trial in wanted if not trial.has_work)
        self.begun = {block_of(trial) for trial in trials if trial.has_work}
        left, errors = len(wanted), 0

        def done(trial: TrialFolder, record: TrialRecord) -> None:
            nonlocal left, errors
            ended(record)
            left = left - 1
            errors = errors + 1 if record.status == "error" else 0
            if errors >= MAX_ERRORS_IN_A_ROW and left:
                self._stop(f"{errors} trials in a row ended in an error")

        self._bench.each(self._finish, wanted, done)
        if self._bench.cancel.is_set():
            self._stop("it was interrupted")

    def _stop(self, reason: str) -> None:
        self.stopped = self.stopped or reason
        self._bench.halt.set()

    def _finish(self, trial: TrialFolder) -> TrialRecord:
        must_pay = not trial.has_work
        while must_pay and not self._may_begin(trial):
            if not self._bench.wait_until(time.time() + 0.05):
                raise Interrupted
        try:
            setback = self._persist(trial)
        finally:
            with self._lock:
                self._unpaid[block_of(trial)] -= must_pay
                if must_pay and trial.has_work:
                    self._costs.append(trial.attempts[-1].usage.charged_usd)
        record = trial.record(setback)
        if setback and setback.ending == "interrupted" and not is_worth_listing(trial):
            raise Interrupted
        if setback and trial.attempts:
            with suppress(OSError):  # its attempts say the same
                trial.save(record)
        return record

    def _persist(self, trial: TrialFolder) -> Setback | None:
        outages, retries = self._terms.outages, 0
        setback, next_try = Setback.of(Interrupted()), 0.0
        while self._bench.wait_until(next_try) and self._bench.wait_until(self._paused_until):
            with self._pace.slot() as report:
                if self._bench.is_ending:
                    break
                before, met = len(trial.attempts), self._advance(trial)
                report(any(attempt.rate_limits for attempt in trial.attempts[before:]))
            if not met:
                return None
            setback, rule = met, ENDINGS[met.ending]
            if rule.action == "pause" and self._subscription:
                self._pause(met.retry_at or time.time() + DEFAULT_PAUSE_S)
            elif rule.action == "retry" and retries < outages.retries:
                wait_s = outages.backoff_s * BACKOFF_FACTOR**retries * random.uniform(1, 1.2)
                wait_s = min(max(wait_s, met.retry_at - time.time()), LONGEST_BACKOFF_S)
                retries, next_try = retries + 1, time.time() + wait_s
                spent = sum(attempt.usage.charged_usd for attempt in trial.attempts[before:])
                trial.spec = replace(trial.spec, caps=trial.spec.caps.after(spent))
                name = f"{trial.spec.task.name}, {trial.spec.arm.name}"
                self._progress.warn(f"{name}: {met}. Trying again in {wait_s:.0f} s")
            else:
                if rule.action in ("stop", "pause"):
                    self._stop(". ".join(filter(None, (str(met), rule.advice))))
                break
        return setback

    def _pause(self, until: float) -> None:
        until = max(until, time.time() + self._terms.outages.backoff_s)
        if until > self._paused_until:
            self._paused_until = until
            self._progress.warn(
                "the subscription's usage limit is reached. The run is paused until "
                f"{datetime.fromtimestamp(min(until, time.time() + 1e8)):%a %H:%M:%S}"
            )

    def _may_begin(self, trial: TrialFolder) -> bool:
        """A task begins only if the budget looks likely to cover it in all arms."""
        budget, block = self._terms.budget, block_of(trial)
        with self._lock:
            if budget.limit is None or (block in self.begun and not budget.used_up):
                return True
            left = budget.limit - budget.spent
            pending = sum(self._unpaid[b] for b in self.begun)
            if pending and not budget.used_up:
                costs = self._costs
                most = max(costs, default=0) * (ROOM if self._fits_budget else 1)
                fits = bool(costs) and (pending + self._unpaid[block]) * most <= left + 1e-9
            elif self._fits_budget and self._costs and not budget.used_up:
                if not (fits := self._unpaid[block] * max(self._costs) * ROOM <= left):
                    self.is_full = True
                    self._bench.halt.set()
            else:
                needed = self._unpaid[block] * statistics.fmean(self._costs or [0])
                if not (fits := needed <= left + 1e-9 and not budget.used_up):
                    short = f", and the next task needs about ${needed:.4f}" if needed else ""
                    advice = ENDINGS["budget"].advice
                    self._stop(f"${max(left, 0):.4f} of the budget is left{short}. {advice}")
            if fits:
                self.begun.add(block)
            return fits


def is_worth_listing(trial: TrialFolder) -> bool:
    """One that was only interrupted, at no cost, might as well not have started."""
    endings = {attempt.ending for attempt in trial.attempts}
    return bool(endings - {"interrupted"}) or trial.usage.cost_usd != 0 or bool(trial.usage.cut)
