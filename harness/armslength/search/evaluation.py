"""A search's runs: each attempt on the development tasks, and the last on the held-out ones."""

import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from armslength import trees
from armslength.analysis.trial_matrix import TrialMatrix
from armslength.errors import Interrupted, SandboxError
from armslength.metrics.table import metric_named
from armslength.results.records import Results
from armslength.results.search_records import SearchAttempt
from armslength.results.trial_records import PartDelivery, TrialRecord
from armslength.run.planning.plan import Choices, Plan
from armslength.run.progress import Progress
from armslength.run.resume import resume_run
from armslength.run.start import run_study
from armslength.run.stored.recovery import charged_usd
from armslength.run.stored.store import REPLACED, is_run, read_results
from armslength.search.candidates import Candidates
from armslength.search.search_folder import SearchFolder
from armslength.storage import write_atomically
from armslength.study.model import Study
from armslength.trees import Tree
from armslength.workbench.opening import EngineChoice
from armslength.workbench.workbench import Workbench

LEAST_BUDGET_USD = 1e-9  # a budget of 0 would mean that there is none


@dataclass(frozen=True)
class ConfirmedProgress:
    """The progress of a run whose spending the user has already agreed to."""

    outer: Progress
    shows_trials: bool

    def notify(self, message: str) -> None: ...

    def warn(self, message: str) -> None:
        self.outer.warn(message)

    def begin(self, stage: str, steps: int) -> None:
        if self.shows_trials:
            self.outer.begin(stage, steps)

    def advance(self) -> None:
        if self.shows_trials:
            self.outer.advance()

    def trial_ended(self, record: TrialRecord) -> None:
        if self.shows_trials:
            self.outer.trial_ended(record)

    def layer_proved(self, arm: str, parts: list[PartDelivery]) -> None: ...

    def confirm(self, plan: Plan, trials: int) -> bool:
        return True

    def ask(self, question: str) -> bool:
        return True


def development_score(results: Results) -> float:
    """The primary outcome, as the mean over tasks."""
    primary = results.analysis.primary
    values = TrialMatrix(results).read(metric_named(primary))
    [cells] = values.by_unit(results.units).arms.values()
    return round(100 * float(np.nan_to_num(cells.means).mean()), 9)


@dataclass(frozen=True)
class Evaluator:
    """Runs a search's layers as ordinary runs, each of which goes on from what it has stored."""

    folder: SearchFolder
    candidates: Candidates
    workbench: Workbench
    progress: Progress

    def score(self, attempt: SearchAttempt, dollars: float | None, seconds: float) -> None:
        """Give it a score, or a reason for having none. If interrupted, it stays `running`."""
        folder = self.folder
        if folder.cost_of(attempt) and not is_run(folder.run_of(attempt)):
            attempt.status = "incomplete"
            attempt.reason = "its run's folder is missing, and it is not paid for again"
            return
        candidate = None
        arm = folder.state.search.start
        if attempt.attempt:
            candidate = folder.layer(attempt.attempt)
            arm = self.candidates.arm_name
        budget_usd = None
        if dollars is not None:
            budget_usd = max(folder.cost_of(attempt) + dollars, LEAST_BUDGET_USD)
        chosen = Choices(arms=[arm], tasks=folder.state.search.development, budget_usd=budget_usd)

        started = time.monotonic()
        cancel = self._cancel_at(started + seconds)
        results = None
        try:
            study = self.candidates.study(candidate)
            results = self._run(folder.run_of(attempt), study, chosen, cancel, is_final=False)
        except Interrupted:
            pass
        finally:
            is_late = cancel.is_set()
            cancel.set()
            attempt.cost_usd = folder.cost_of(attempt)
            attempt.seconds = round(attempt.seconds + time.monotonic() - started, 3)

        if results and results.complete:
            attempt.status = "scored"
            attempt.score = development_score(results)
            attempt.reason = None
        elif self.workbench.cancel.is_set():
            raise Interrupted
        elif is_late or not results:
            attempt.status = "incomplete"
            attempt.reason = "its time ran out"
        else:
            attempt.status = "incomplete"
            attempt.reason = results.stopped or _first_failure(results)

    def _cancel_at(self, deadline: float) -> threading.Event:
        """An event that is set at this monotonic time, or when the search is interrupted."""
        cancel = threading.Event()

        def watch() -> None:
            while not cancel.wait(0.1):
                if self.workbench.cancel.is_set() or time.monotonic() > deadline:
                    cancel.set()

        threading.Thread(target=watch, daemon=True).start()
        return cancel

    def compare_on_held_out(self, layer: Tree, dollars: float | None) -> Results:
        """The final evaluation, of this layer against the starting one."""
        run = self.folder.run
        study = self.candidates.study(layer)
        budget_usd = None
        if dollars is not None:
            if dollars <= 0 and not charged_usd(run):
                raise SandboxError("no money is left for the final evaluation. Raise --budget")
            budget_usd = max(dollars, LEAST_BUDGET_USD)
        write_atomically(run / REPLACED, trees.archive_chunks(study.inputs))
        chosen = Choices(tasks=self.folder.state.search.held_out, budget_usd=budget_usd)
        return self._run(run, study, chosen, self.workbench.cancel, is_final=True)

    def _run(
        self, run: Path, study: Study, chosen: Choices, cancel: threading.Event, *, is_final: bool
    ) -> Results:
        state = self.folder.state
        root = run.parents[1]
        engine = EngineChoice(state.sandbox, state.image)
        workbench = replace(self.workbench, cancel=cancel)
        progress = ConfirmedProgress(self.progress, shows_trials=is_final)
        search = state if is_final else None
        if is_run(run) or read_results(run):
            chosen = Choices(budget_usd=chosen.budget_usd)
            results, _ = resume_run(
                root, study, run, chosen, engine, progress, search=search, workbench=workbench
            )
            return results
        results, _ = run_study(
            root,
            study,
            replace(chosen, agent=state.agent, model=state.model, repeats=state.repeats),
            engine,
            progress,
            run_name=run.name,
            check_frozen_manifest=False,  # the search made this study
            suggest_savings=False,
            search=search,
            workbench=workbench,
        )
        return results


def _first_failure(results: Results) -> str | None:
    for trial in results.trials:
        if trial.status != "graded":
            return f"{trial.task}: {trial.reason}"
    return None
