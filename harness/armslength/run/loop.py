"""The one loop behind `run`, `run --resume`, `regrade` and `search`.

Each of them makes its own checks and says which trials it wants. The loop leaves out those whose
record is already stored, and takes each of the rest through the steps that it still lacks.
"""

from collections.abc import Sequence
from dataclasses import replace

from armslength.analysis.looks import Look
from armslength.gateway.channel import GatewaySettings
from armslength.gateway.money import Budget
from armslength.results.design import Looks
from armslength.results.records import Results, Stop
from armslength.results.trial_records import TrialRecord
from armslength.run.preparation import Preparation
from armslength.run.questions.answerer import Answerer
from armslength.run.questions.asker import RuleAsker
from armslength.run.questions.open_questions import awaits_answers
from armslength.run.results_writer import ResultsWriter
from armslength.run.schedule import Scheduler, block_of
from armslength.run.stored.integrity import find_damage
from armslength.run.stored.journal import Journal
from armslength.run.stored.recovery import rule_costs
from armslength.run.stored.store import RunStore, trial_folder
from armslength.run.trial_runner import TrialRunner
from armslength.trial.spec import TrialSpec
from armslength.trial.trial_folder import TrialFolder
from armslength.workbench.parallel import signals_cancel


def open_trials(store: RunStore, specs: Sequence[TrialSpec]) -> list[TrialFolder]:
    """All of a run's trials, in order, each with what is stored of it."""
    regrade = len(store.manifest.regrades)
    planned = set(store.manifest.order)
    trials = []
    for spec in specs:
        if spec.names in planned:
            trials.append(TrialFolder(spec, trial_folder(store.folder, *spec.names), regrade))
    check_stored_work(store, missing_trials(trials))
    return trials


def check_stored_work(store: RunStore, trials: Sequence[TrialFolder]) -> None:
    """Mark the trials whose stored attempt is too damaged to grade."""
    journal = Journal.of_run(store.folder)
    for trial in trials:
        if trial.has_work:
            trial.damage = find_damage(trial, journal.hashes(trial.last_folder))


def missing_trials(wanted: Sequence[TrialFolder]) -> list[TrialFolder]:
    """What is wanted, less what is stored."""
    return [trial for trial in wanted if not trial.is_settled or awaits_answers(trial)]


def due_trials(trials: Sequence[TrialFolder], looks: Looks | None) -> Sequence[TrialFolder]:
    """Of all of a run's trials, in order, those up to the look that it has reached."""
    if not looks:
        return trials
    tasks_so_far = looks.tasks[looks.reached - 1]
    return trials[: len(trials) * tasks_so_far // looks.tasks[-1]]


def run_missing_trials(
    prepared: Preparation,
    store: RunStore,
    trials: Sequence[TrialFolder],
    *,
    wanted: Sequence[TrialFolder],
    answerer: Answerer,
    takes_looks: bool = True,
    stopped_earlier: Stop | None = None,
) -> Results:
    """Bring the `wanted` ones among a run's `trials` to a grade.

    The results cover all of `trials`, and are saved however this ends. Without `takes_looks`, a
    run that may stop early stays at the look that it has reached. `stopped_earlier` is why the
    run stopped before, if nothing is now done about that.
    """
    # Damaged work cannot be graded, and is never paid for again.
    missing = {trial for trial in missing_trials(wanted) if not trial.damage}
    return _Loop(prepared, store, trials, answerer, stopped_earlier).run(missing, takes_looks)


class _Loop:
    """One pass over a run: a batch of trials for each look, with the results kept up to date."""

    def __init__(
        self,
        prepared: Preparation,
        store: RunStore,
        trials: Sequence[TrialFolder],
        answerer: Answerer,
        stopped_earlier: Stop | None,
    ) -> None:
        self._prepared = prepared
        self._store = store
        self._trials = trials
        self._stopped_earlier = stopped_earlier
        self._journal = Journal.of_run(store.folder)
        settings = _gateway_settings(prepared, store, trials)
        model = store.manifest.answering_model
        self._asker = RuleAsker(prepared, model, answerer, settings.budget, self._journal)
        runner = TrialRunner(
            prepared.workbench, prepared.cluster, settings, self._journal, self._asker
        )
        workbench = prepared.workbench
        if prepared.cluster:
            workbench = replace(workbench, jobs=prepared.cluster.jobs)
        self._scheduler = Scheduler(
            workbench,
            settings,
            prepared.progress,
            runner.run,
            subscription=prepared.is_subscription,
            fits_budget=store.manifest.fits_budget,
        )
        self._writer = ResultsWriter(prepared, store, trials)

    def run(self, missing: set[TrialFolder], takes_looks: bool) -> Results:
        workbench = self._prepared.workbench
        with signals_cancel(workbench.cancel), self._journal.writing():
            try:
                self._save()
                self._run_due_trials(missing)
                while takes_looks and self._take_look():
                    self._run_due_trials(missing)
                if self._scheduler.is_full and not self._scheduler.stopped:
                    self._shrink_to_budget()
            finally:
                final = self._save(with_analysis=True)
                self._writer.save_predictions(self._trials)
                self._asker.close()
                if self._prepared.providers:
                    workbench.gateway.wait_for(self._prepared.providers.close())
        return final

    def _due(self) -> Sequence[TrialFolder]:
        return due_trials(self._trials, self._store.manifest.looks)

    def _run_due_trials(self, missing: set[TrialFolder]) -> None:
        batch = [trial for trial in self._due() if trial in missing]
        missing.difference_update(batch)
        self._prepared.progress.begin(self._describe_batch(batch), len(batch))
        self._scheduler.run(self._trials, batch, self._trial_ended)

    def _describe_batch(self, batch: Sequence[TrialFolder]) -> str:
        manifest = self._store.manifest
        if all(trial.has_work for trial in batch):
            stage = "Trials to grade"
        elif manifest.rehearsal:
            stage = "Trials to rehearse"
        else:
            stage = "Trials to run"
        if manifest.looks:
            stage += f" before look {manifest.looks.reached} of {len(manifest.looks.tasks)}"
        return stage

    def _trial_ended(self, record: TrialRecord) -> None:
        self._writer.add(record)
        self._prepared.progress.trial_ended(record)
        if self._writer.is_time_to_save:
            self._save()

    def _save(self, with_analysis: bool = False) -> Results:
        stopped = self._scheduler.stopped or self._stopped_earlier
        return self._writer.save(self._due(), stopped, with_analysis)

    def _take_look(self) -> bool:
        """Whether a run that may stop early goes on to its next look."""
        looks = self._store.manifest.looks
        if not looks or looks.ended or self._scheduler.stopped:
            return False
        so_far = self._save(with_analysis=True)
        comparisons = [each for each in so_far.primary if each.arm not in so_far.generated]
        looks.ended = Look.of(looks).reason_to_stop(comparisons)
        if not looks.ended:
            looks.reached += 1
        self._store.save_manifest()
        return not looks.ended

    def _shrink_to_budget(self) -> None:
        """What the budget covered becomes the whole run, with any trials that it lost."""
        afforded = {block_of(trial) for trial in self._trials if trial.attempts}
        afforded |= self._scheduler.begun
        self._trials = [trial for trial in self._trials if block_of(trial) in afforded]
        self._writer.set_repeats(max(block.repeat for block in afforded))
        self._store.manifest.order = [trial.spec.names for trial in self._trials]
        self._store.manifest.fits_budget = False
        self._store.save_manifest()


def _gateway_settings(
    prepared: Preparation, store: RunStore, trials: Sequence[TrialFolder]
) -> GatewaySettings:
    """What was spent before counts against the budget."""
    config = prepared.study.config
    spent = sum(trial.usage.charged_usd for trial in trials)
    spent += rule_costs(store.manifest, trials).within_budget.charged_usd
    if not prepared.providers:
        return GatewaySettings(budget=Budget(None, spent), outages=config.outages)
    return GatewaySettings(
        upstream=prepared.providers,
        prices=config.prices,
        budget=Budget(store.manifest.budget_usd, spent),
        outages=config.outages,
    )
