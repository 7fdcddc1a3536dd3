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
from armslength.report.excerpts import read_ends
from armslength.report.terminal import describe
from armslength.results.records import PartDelivery, Results, TrialRecord
from armslength.results.search_records import SearchAttempt
from armslength.run.planning.plan import Choices, Plan
from armslength.run.progress import Progress
from armslength.run.resume import resume_run
from armslength.run.start import run_study
from armslength.run.stored.recovery import charged_usd
from armslength.run.stored.store import REPLACED, is_run, read_results, trial_folder
from armslength.search.candidates import Candidates
from armslength.search.search_folder import SearchFolder
from armslength.storage import write_atomically
from armslength.study.model import Study
from armslength.trees import Entry, Tree
from armslength.trial import trial_folder as stored
from armslength.workbench.opening import EngineChoice
from armslength.workbench.workbench import Workbench

SHOWN_BYTES = 1 << 20  # of each file that the author gets


@dataclass(frozen=True)
class Agreed:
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


def development_score(results: Results) -> float:
    """The primary outcome, as the mean over tasks."""
    primary = results.analysis.primary
    values = TrialMatrix(results).read(metric_named(primary))
    [cells] = values.by_unit(results.units).arms.values()
    return round(100 * float(np.nan_to_num(cells.means).mean()), 9)


@dataclass(frozen=True)
class Evaluator:
    folder: SearchFolder
    candidates: Candidates
    workbench: Workbench
    progress: Progress

    def _run(
        self, run: Path, study: Study, chosen: Choices, cancel: threading.Event, is_last: bool
    ) -> Results:
        """It goes on from whatever is there."""
        state = self.folder.state
        root = run.parents[1]
        engine = EngineChoice(state.sandbox, state.image)
        workbench = replace(self.workbench, cancel=cancel)
        progress = Agreed(self.progress, is_last)
        search = state if is_last else None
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
            suggest_resuming=False,
            search=search,
            workbench=workbench,
        )
        return results

    def attempt(self, attempt: SearchAttempt, dollars: float | None, seconds: float) -> None:
        """Its score, or why it has none. If the search is interrupted, it stays `running`."""
        folder, search = self.folder, self.folder.state.search
        if folder.cost_of(attempt) and not is_run(folder.run_of(attempt)):
            attempt.status = "incomplete"
            attempt.reason = "its run's folder is missing, and it is not paid for again"
            return
        layers = [folder.kept(f"layer-{attempt.attempt}")] if attempt.attempt else []
        arm = self.candidates.winner if layers else search.start
        budget = None if dollars is None else max(folder.cost_of(attempt) + dollars, 1e-9)
        chosen = Choices(arms=[arm], tasks=search.development, budget_usd=budget)
        cancel, started = threading.Event(), time.monotonic()

        def watch() -> None:
            while not cancel.wait(0.1):
                if self.workbench.cancel.is_set() or time.monotonic() > started + seconds:
                    cancel.set()

        threading.Thread(target=watch, daemon=True).start()
        results = None
        try:
            study = self.candidates.study(*layers)
            results = self._run(folder.run_of(attempt), study, chosen, cancel, False)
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
            failed = (f"{t.task}: {t.reason}" for t in results.trials if t.status != "graded")
            attempt.status = "incomplete"
            attempt.reason = results.stopped or next(failed, None)

    def final(self, dollars: float | None) -> Results:
        state, run = self.folder.state, self.folder.run
        study = self.candidates.study(self.folder.kept(f"layer-{state.search.chosen}"))
        if dollars is not None and dollars <= 0 and not charged_usd(run):
            raise SandboxError("nothing is left for the final evaluation. Raise --budget")
        write_atomically(run / REPLACED, trees.archive_chunks(study.inputs))
        budget = None if dollars is None else max(dollars, 1e-9)
        chosen = Choices(tasks=state.search.held_out, budget_usd=budget)
        return self._run(run, study, chosen, self.workbench.cancel, True)

    def feedback(self, attempt: SearchAttempt) -> Tree:
        """What the tested agent saw and did, and its grades. Nothing of an oracle's."""
        run, files, lines = self.folder.run_of(attempt), {}, []
        results = read_results(run)
        for trial in results.trials if results else ():
            score = "" if trial.score is None else f"score {trial.score:g}, "
            lines.append(f"{trial.task} #{trial.repeat}: {score}{describe(trial)}\n")
            starts = trial_folder(run, trial.task, trial.arm, trial.repeat).glob("attempt-*")
            last = max(starts, key=lambda start: int(start.name.partition("-")[2]), default=run)
            for name in (stored.PROMPT, stored.TRANSCRIPT, stored.PATCH):
                if ends := read_ends(last / name, SHOWN_BYTES):
                    cut = b"\n[cut here]\n" if ends.cut else b""
                    files[f"{trial.task}/{trial.repeat}/{name}"] = Entry.of(
                        ends.head + cut + ends.tail
                    )
        files["scores.txt"] = Entry.of("".join([f"{outcome(attempt)}\n", *lines]).encode())
        return trees.overlay(trees.under(f"attempts/{attempt.attempt}", files))


def outcome(attempt: SearchAttempt) -> str:
    name = f"Attempt {attempt.attempt}" if attempt.attempt else "The starting layer"
    if attempt.score is None:
        return f"{name} is {attempt.status}, and has no score: {attempt.reason}"
    return (
        f"{name} scored {attempt.score:.1f} on the development tasks, "
        f"for ${attempt.cost_usd:.2f} in {attempt.seconds:.0f} s"
    )
