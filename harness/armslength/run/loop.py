"""The one loop behind `run`, `run --resume`, `regrade` and `search`.

Each of them makes its own checks and says which trials it wants. The loop leaves out those whose
record is already stored, and takes each of the rest through the steps that it still lacks.
"""

from collections.abc import Sequence
from dataclasses import replace

from armslength.analysis.looks import Look
from armslength.errors import Abort
from armslength.gateway.channel import GatewaySettings
from armslength.gateway.money import Budget
from armslength.results.design import Looks
from armslength.results.records import Results, Stop
from armslength.results.trial_records import TrialRecord
from armslength.results.usage import Usage
from armslength.run.focused_rounds import add_focused_rounds
from armslength.run.planning.solvers import Solver
from armslength.run.preparation import Preparation
from armslength.run.questions.answerer import Answerer
from armslength.run.questions.asker import RuleAsker
from armslength.run.questions.open_questions import awaits_answers
from armslength.run.results_writer import ResultsWriter
from armslength.run.reuse.reuser import Reuser
from armslength.run.schedule import Scheduler, TrialBlock, block_of
from armslength.run.stored.integrity import find_damage
from armslength.run.stored.journal import Journal
from armslength.run.stored.recovery import rule_costs
from armslength.run.stored.store import RunStore, trial_folder
from armslength.run.trial_runner import TrialRunner
from armslength.trial.rehearsal import choose_fix
from armslength.trial.spec import TrialSpec
from armslength.trial.trial_folder import TrialFolder
from armslength.workbench.parallel import signals_cancel


def open_trials(store: RunStore, specs: Sequence[TrialSpec]) -> list[TrialFolder]:
    """These of a run's trials, in order, each with what is stored of it."""
    regrade = len(store.manifest.regrades)
    focused = store.manifest.focused_rounds
    trials = []
    for spec in specs:
        if (spec.task.name, spec.repeat) in focused:  # answers cost money, and would not count
            spec = replace(spec, rules=tuple(rule for rule in spec.rules if not rule.ask))
        trials.append(TrialFolder(spec, trial_folder(store.folder, *spec.names), regrade))
    check_stored_work(store, missing_trials(trials))
    return trials


def check_stored_work(store: RunStore, trials: Sequence[TrialFolder]) -> None:
    """Mark the trials whose stored attempt is too damaged to grade."""
    worked = [trial for trial in trials if trial.has_work]
    if not worked:
        return
    journal = Journal.of_run(store.folder)
    for trial in worked:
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
    reuser: Reuser | None = None,
    may_grow: bool = True,
    stopped_earlier: Stop | None = None,
) -> Results:
    """Bring the `wanted` ones among a run's `trials` to a grade.

    The results cover all of `trials`, and are saved however this ends. Without `may_grow`, a run
    takes no further look and adds no focused round. `stopped_earlier` is why the run stopped
    before, if nothing is now done about that.
    """
    # Damaged work cannot be graded, and is never paid for again.
    missing = {trial for trial in missing_trials(wanted) if not trial.damage}
    loop = _Loop(prepared, store, trials, answerer, reuser or Reuser(prepared), stopped_earlier)
    return loop.run(missing, may_grow)


class _Loop:
    """One pass over a run: batches of trials, with the results kept up to date."""

    def __init__(
        self,
        prepared: Preparation,
        store: RunStore,
        trials: Sequence[TrialFolder],
        answerer: Answerer,
        reuser: Reuser,
        stopped_earlier: Stop | None,
    ) -> None:
        self._prepared = prepared
        self._store = store
        self._trials = list(trials)
        self._reuser = reuser
        self._stopped_earlier = stopped_earlier
        self._journal = Journal.of_run(store.folder)
        settings = _gateway_settings(prepared, store, trials)
        model = store.manifest.answering_model
        self._asker = RuleAsker(prepared, model, answerer, settings.budget, self._journal)
        runner = TrialRunner(
            prepared.workbench, prepared.cluster, settings, self._journal, self._asker, reuser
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
            is_optional=self._is_optional,
            is_free=reuser.has_offer,
        )
        self._writer = ResultsWriter(prepared, store, self._trials)
        self._first_requests = prepared.first_requests(settings.budget, self._add_first_request)
        self._tried: list[Solver] = []
        self._miscounted_arms: set[str] = set()

    def run(self, missing: set[TrialFolder], may_grow: bool) -> Results:
        workbench = self._prepared.workbench
        with signals_cancel(workbench.cancel), self._journal.writing():
            try:
                self._save()
                self._run_due_trials(missing)
                while may_grow and (self._take_look() or self._focus(missing)):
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

    def _is_optional(self, block: TrialBlock) -> bool:
        manifest = self._store.manifest
        return manifest.fits_budget or block in manifest.focused_rounds

    def _run_due_trials(self, missing: set[TrialFolder]) -> None:
        batch = [trial for trial in self._due() if trial in missing]
        missing.difference_update(batch)
        if not batch and self._store.manifest.focus:
            return
        self._try_models(batch)
        self._prepared.progress.begin(self._describe_batch(batch), len(batch))
        batch = self._find_out_who_answers(batch)
        self._scheduler.run(self._trials, batch, self._trial_ended)

    def _try_models(self, batch: list[TrialFolder]) -> None:
        """Before anything is bought. A model whose attempts are all reused must be the same too."""
        plan = self._prepared.plan
        if not (plan.model and any(map(self._scheduler.must_pay, batch))):
            return
        answers = []
        try:
            for trial in batch:
                solver = plan.solver(trial.spec.arm)
                if not trial.has_work and solver not in self._tried:
                    self._tried.append(solver)
                    answers.append(self._first_requests.check(solver, trial.spec.environment))
        except Abort as abort:
            self._scheduler.stop(str(abort))
            return
        self._note_withdrawn(self._reuser.learn_from_first_requests(answers))

    def _add_first_request(self, usage: Usage) -> None:
        self._store.manifest.first_requests += usage
        self._store.save_manifest()

    def _find_out_who_answers(self, batch: list[TrialFolder]) -> list[TrialFolder]:
        """Where no first request has shown that, buy one round before any attempt is reused.

        It returns the rest of the batch.
        """
        reuser = self._reuser
        while reuser.offers and not (reuser.knows_who_answers or self._scheduler.is_ending):
            to_buy = [trial for trial in batch if self._scheduler.must_pay(trial)]
            if not to_buy:
                break
            first = [trial for trial in to_buy if block_of(trial) == block_of(to_buy[0])]
            self._scheduler.run(self._trials, first, self._trial_ended)
            batch = [trial for trial in batch if trial not in first]
            withdrawn = sum(reuser.learn_from(t.attempts[-1]) for t in first if t.attempts)
            self._note_withdrawn(withdrawn)
        return batch

    def _note_withdrawn(self, trials: int) -> None:
        if not trials:
            return
        progress = self._prepared.progress
        progress.warn(
            f"{self._prepared.plan.model} is answered by another model than it was in {trials} of "
            "the stored trials, so those are not reused"
        )
        if not progress.ask("Buy them again?"):
            self._scheduler.stop("another model answers than the one in the stored trials")

    def _focus(self, missing: set[TrialFolder]) -> bool:
        """Whether it has added rounds."""
        if not self._store.manifest.focus or self._scheduler.is_ending:
            return False
        specs = add_focused_rounds(self._prepared, self._store, self._trials, self._save())
        self._reuser.offer_to(specs)
        added = open_trials(self._store, specs)
        self._trials += added
        missing.update(added)
        return bool(added)

    def _describe_batch(self, batch: Sequence[TrialFolder]) -> str:
        manifest = self._store.manifest
        if all(trial.has_work for trial in batch):
            stage = "Trials to grade"
        elif manifest.rehearsal:
            stage = "Trials to rehearse"
        else:
            stage = "Trials to run"
        if batch and {block_of(trial) for trial in batch} <= manifest.focused_rounds:
            stage += " on tasks whose outcomes vary"
        if manifest.looks:
            stage += f" before look {manifest.looks.reached} of {len(manifest.looks.tasks)}"
        return stage

    def _trial_ended(self, record: TrialRecord) -> None:
        self._writer.add(record)
        self._prepared.progress.trial_ended(record)
        self._warn_of_miscount(record)
        self._warn_of_failed_reference(record)
        if self._writer.is_time_to_save:
            self._save()

    def _warn_of_miscount(self, record: TrialRecord) -> None:
        """Once for each arm, and at once, while most of the budget is still unspent."""
        if record.miscounts and record.arm not in self._miscounted_arms:
            self._miscounted_arms.add(record.arm)
            self._prepared.progress.warn(
                f"the token counts of {record.task}, {record.arm} disagree: {record.miscounts[0]}. "
                "Costs and the budget go by the ledger, so compare it with the provider's bill. "
                "Ctrl-C stops the run, and --resume goes on"
            )

    def _warn_of_failed_reference(self, record: TrialRecord) -> None:
        """The one failure of a rehearsal that the script did not choose."""
        if not record.rehearsal or record.oracle_pass is not False:
            return
        [task] = [task for task in self._prepared.plan.tasks if task.name == record.task]
        has_solution = bool(self._prepared.workbench.trees[task.solution])
        if has_solution and choose_fix(task, record.repeat) == task.solution:
            self._prepared.progress.warn(
                f"{record.task}, {record.arm} failed, though the script applied the reference "
                "solution. The layer may block or undo edits, or the tests may be flaky. "
                "Open the trial in `armslength report` before you pay for a run"
            )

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
        self._store.manifest.cut_to(afforded)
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
