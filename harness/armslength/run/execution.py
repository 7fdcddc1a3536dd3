"""Bringing a stored run's trials to their verdicts, look by look, and keeping its results."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from armslength.analysis.analyse import analysed
from armslength.analysis.looks import Look
from armslength.analysis.summary import tallied
from armslength.errors import Setback
from armslength.gateway.channel import GatewaySettings
from armslength.gateway.money import Budget
from armslength.gateway.providers import Providers
from armslength.oracles.official import write_predictions
from armslength.results.design import Looks
from armslength.results.records import Results, Trial, TrialRecord
from armslength.run.cluster.client import Cluster
from armslength.run.preparation import Preparation
from armslength.run.schedule import Scheduler, block_of, is_worth_listing
from armslength.run.stored.integrity import evidence_hashes, find_damage, find_missing
from armslength.run.stored.journal import Journal
from armslength.run.stored.recovery import fuller
from armslength.run.stored.store import RunStore, trial_folder
from armslength.storage import has_moved
from armslength.study.parsing import write_document
from armslength.trial.spec import TrialSpec
from armslength.trial.steps import advance
from armslength.trial.trial_folder import ATTEMPT, CHANGES, TrialFolder
from armslength.workbench.opening import signals_cancel

SHARE_OF_TIME_TO_SAVE = 0.02  # so a small run is saved after each trial


def open_trials(store: RunStore, specs: Sequence[TrialSpec]) -> list[TrialFolder]:
    regrade = len(store.manifest.regrades)
    planned = set(store.manifest.order)
    kept = (spec for spec in specs if spec.key in planned)
    trials = [TrialFolder(spec, trial_folder(store.folder, *spec.key), regrade) for spec in kept]
    check_stored_work(store, [trial for trial in trials if not trial.is_settled])
    return trials


def check_stored_work(store: RunStore, trials: Sequence[TrialFolder]) -> None:
    journal = Journal.of_run(store.folder)
    for trial in trials:
        if trial.has_work:
            trial.damage = find_damage(trial, journal.hashes(trial.last_folder))


def due(trials: Sequence[TrialFolder], looks: Looks | None) -> Sequence[TrialFolder]:
    """Of all of a run's trials, in order, those up to the look that it has reached."""
    if not looks:
        return trials
    return trials[: len(trials) * looks.tasks[looks.reached - 1] // looks.tasks[-1]]


def is_subscription(providers: Providers | None, cluster: Cluster | None) -> bool:
    payer = cluster or providers
    return bool(payer and payer.subscription)


class Execution:
    def __init__(
        self,
        prepared: Preparation,
        store: RunStore,
        trials: Sequence[TrialFolder],
        providers: Providers | None = None,
        cluster: Cluster | None = None,
        stopped: str | None = None,
    ) -> None:
        """`stopped` is why the run stopped before, if nothing is now done about that."""
        self._stopped = stopped
        bench, config, manifest = prepared.bench, prepared.study.config, store.manifest
        self._bench, self._progress = bench, prepared.progress
        self._store, self._trials = store, trials
        self._providers, self._cluster = providers, cluster
        self._journal = Journal.of_run(store.folder)
        spent = sum(trial.usage.charged_usd for trial in trials)
        budget = Budget(manifest.budget_usd if providers else None, spent)
        self._terms = GatewaySettings(
            providers, config.prices if providers else None, budget, config.outages
        )
        self._scheduler = Scheduler(
            replace(bench, jobs=cluster.jobs) if cluster else bench,
            self._terms,
            is_subscription(providers, cluster),
            self._progress,
            manifest.fits_budget,
            self._advance,
        )
        self._results = prepared.empty_results(manifest)
        self._listed: dict[tuple[str, str, int], Trial] = {}
        self._next_save = 0.0
        for trial in filter(is_worth_listing, trials):
            self._keep(trial.record())

    def finish(self, wanted: Sequence[TrialFolder], may_look_on: bool = True) -> Results:
        """Run the wanted trials. The results, of all, are saved however that ends."""
        left = {trial for trial in wanted if not trial.damage}
        with signals_cancel(self._bench.cancel), self._journal.writing():
            try:
                self._save()
                while True:
                    batch = [trial for trial in self._due() if trial in left]
                    left.difference_update(batch)
                    self._progress.begin(_stage(batch, self._results), len(batch))
                    self._scheduler.run(self._trials, batch, self._ended)
                    if not (may_look_on and self._take_look()):
                        break
                if self._scheduler.is_full and not self._scheduler.stopped:
                    self._shrink_to_budget()
            finally:
                final = self._save(analysed)
                write_predictions(_judged_outputs(self._trials), self._store.folder)
                if self._providers:
                    self._bench.gateway.wait_for(self._providers.close())
        return final

    def _due(self) -> Sequence[TrialFolder]:
        return due(self._trials, self._store.manifest.looks)

    def _advance(self, trial: TrialFolder) -> Setback | None:
        folder = trial.attempt_folder(len(trial.attempts) + 1)
        terms = replace(self._terms, copy_ledger=partial(self._journal.add_request, folder))
        if self._cluster:
            setback = self._cluster.advance(trial, terms)
        else:
            setback = advance(trial, self._bench, terms, partial(self._before_grading, trial))
        if has_moved(trial.folder):
            return Setback("interrupted", "the run's folder was moved or deleted")
        with suppress(OSError):  # the journal has its requests all the same
            self._add_to_journal(trial)
        return setback

    def _before_grading(self, trial: TrialFolder) -> None:
        self._add_to_journal(trial)
        if trial.has_work and (missing := find_missing(trial)):  # deleted while the agent worked
            trial.damage = missing
            raise Setback("no_verdict", missing)

    def _add_to_journal(self, trial: TrialFolder) -> None:
        """Its last attempt, once that has ended. A worker that was given up may end it anew."""
        folder = trial.last_folder
        if not (folder / ATTEMPT).exists():
            return
        attempt = trial.attempts[-1]
        if self._journal.attempt(folder) == attempt:
            return
        usage = fuller(attempt.usage, self._journal.usage(folder))
        if usage.requests > attempt.usage.requests:  # its ledger was deleted while it ran
            attempt.usage = usage
            write_document(folder / ATTEMPT, attempt)
        self._journal.add_attempt(folder, attempt, evidence_hashes(folder))

    def _keep(self, record: TrialRecord) -> None:
        self._listed[record.task, record.arm, record.repeat] = Trial(**record.model_dump())

    def _ended(self, record: TrialRecord) -> None:
        self._keep(record)
        self._progress.trial_ended(record)
        if time.monotonic() > self._next_save:
            self._save()

    def _save(self, compute: Callable[[Results], Results] = tallied) -> Results:
        results, started = self._results, time.monotonic()
        planned = [trial.spec.key for trial in self._due()]
        results.trials = list(self._listed.values())
        results.planned = len(planned)
        results.pending = sorted(key for key in planned if key not in self._listed)
        results.stopped = None if results.complete else self._scheduler.stopped or self._stopped
        whole = compute(results)
        try:
            self._store.save_results(whole)
        except OSError as error:  # the records are enough to write it again
            whole.stopped = f"results.json could not be written: {Setback.of(error)}"
        self._next_save = started + (time.monotonic() - started) / SHARE_OF_TIME_TO_SAVE
        return whole

    def _take_look(self) -> bool:
        """Whether a run that may stop early goes on to its next look."""
        looks = self._store.manifest.looks
        if not looks or looks.ended or self._scheduler.stopped:
            return False
        so_far = self._save(analysed)
        asked = [each for each in so_far.primary if each.arm not in so_far.generated]
        looks.ended = Look.of(looks).reason_to_stop(asked)
        if not looks.ended:
            looks.reached += 1
        self._store.save_manifest()
        return not looks.ended

    def _shrink_to_budget(self) -> None:
        """What the budget covered becomes the whole run, with any trials that it lost."""
        afforded = {block_of(trial) for trial in self._trials if trial.attempts}
        afforded |= self._scheduler.begun
        self._trials = [trial for trial in self._trials if block_of(trial) in afforded]
        self._results.repeats = max(repeat for _, repeat in afforded)
        self._store.manifest.order = [trial.spec.key for trial in self._trials]
        self._store.manifest.fits_budget = False
        self._store.save_manifest()


def _judged_outputs(trials: Sequence[TrialFolder]) -> list[tuple[str, str, int, Path]]:
    """An arm and repeat that has lost some work is left out, so its predictions stay whole."""
    judged = [trial for trial in trials if trial.spec.task.config.judge and trial.has_work]
    incomplete = set()
    for trial in judged:
        has_tree = trial.attempts[-1].ending != "tree_limit"
        if trial.damage or (has_tree and not (trial.last_folder / CHANGES).exists()):
            incomplete.add((trial.spec.arm.name, trial.spec.repeat))
    whole = [t for t in judged if (t.spec.arm.name, t.spec.repeat) not in incomplete]
    return [(*trial.spec.key, trial.output_folder) for trial in whole]


def _stage(batch: Sequence[TrialFolder], results: Results) -> str:
    verb = "rehearse" if results.rehearsal else "run"
    stage = f"Trials to {'grade' if all(trial.has_work for trial in batch) else verb}"
    looks = results.looks
    return f"{stage} before look {looks.reached} of {len(looks.tasks)}" if looks else stage
