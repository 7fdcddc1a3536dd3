"""Keeping a run's results.json up to date while its trials end."""

import time
from collections.abc import Sequence

from armslength.analysis.analyse import analysed
from armslength.analysis.tallies import tallied
from armslength.errors import Abort
from armslength.layers.age import newer_arms
from armslength.layers.hooked_rules import hooked_rules
from armslength.layers.stated_rules import stated_rules
from armslength.oracles.official import write_predictions
from armslength.results.design import Hashes, RunEntry
from armslength.results.figures import ArmSummary
from armslength.results.habit_records import NamedInLayers
from armslength.results.manifest import RunManifest
from armslength.results.records import Results, Stop
from armslength.results.trial_records import Trial, TrialRecord
from armslength.run.checks.delivery_check import instruction_files
from armslength.run.checks.pattern_check import pattern_warnings
from armslength.run.preparation import Preparation
from armslength.run.schedule import block_of
from armslength.run.stored.recovery import rule_costs
from armslength.run.stored.store import RunStore
from armslength.run.task_exceptions import task_exceptions
from armslength.study.model import Task
from armslength.study.rules_file import RulesFile
from armslength.trial.attempt_files import CHANGES
from armslength.trial.trial_folder import TrialFolder

SHARE_OF_TIME_TO_SAVE = 0.02  # so a small run is saved after each trial
COPIED_FROM_MANIFEST = {
    "run",
    "rehearsal",
    "setup",
    "budget_usd",
    "trial_budget_usd",
    "notional",
    "layers",
    "layer_warnings",
    "regrades",
    "late_rules",
    "preregistration",
    "earlier_runs",
    "judging",
    "search",
    "attempts",
}


class ResultsWriter:
    """Collects the records of a run's trials, and saves the results that they add up to."""

    def __init__(
        self, prepared: Preparation, store: RunStore, trials: Sequence[TrialFolder]
    ) -> None:
        self._store = store
        self._trials = trials  # focus adds to them
        self._results = _empty_results(prepared, store.manifest)
        self._listed: dict[tuple[str, str, int], Trial] = {}
        self._next_save = 0.0
        for trial in trials:
            if trial.belongs_in_results:
                self.add(trial.record())

    def add(self, record: TrialRecord) -> None:
        self._listed[record.task, record.arm, record.repeat] = Trial(**record.model_dump())

    @property
    def is_time_to_save(self) -> bool:
        return time.monotonic() > self._next_save

    def save(
        self, planned: Sequence[TrialFolder], stopped: Stop | None, with_analysis: bool
    ) -> Results:
        """`stopped` is reported only if the run is incomplete."""
        started = time.monotonic()
        results = self._results
        self._list_trials(planned)
        results.rule_costs = rule_costs(self._store.manifest, self._trials)
        results.set_stop(None if results.complete else stopped)
        whole = analysed(results) if with_analysis else tallied(results)
        try:
            self._store.save_results(whole)
        except OSError as error:  # the records are enough to write it again
            whole.set_stop(Stop("other", f"results.json could not be written: {Abort.of(error)}"))
        self._next_save = started + (time.monotonic() - started) / SHARE_OF_TIME_TO_SAVE
        return whole

    def _list_trials(self, planned: Sequence[TrialFolder]) -> None:
        """Those that have ended, each marked as the manifest has it, and those still to come."""
        manifest = self._store.manifest
        results = self._results
        focused = manifest.focused_rounds
        added_later = set(manifest.added_later)
        results.trials = list(self._listed.values())
        for trial in results.trials:
            trial.focused = (trial.task, trial.repeat) in focused
            trial.added_later = (trial.task, trial.repeat) in added_later

        to_come = sorted(t.spec.names for t in planned if t.spec.names not in self._listed)
        unplaced = manifest.focus.rounds_left * len(results.arms) if manifest.focus else 0
        excluded = {entry.task for entry in results.excluded}
        results.pending = [names for names in to_come if (names[0], names[2]) not in focused]
        placed = [task for task, _, repeat in to_come if (task, repeat) in focused]
        results.focused_to_run = unplaced + sum(task not in excluded for task in placed)
        results.planned = len(planned) + unplaced
        results.repeats = max(manifest.even_rounds.values(), default=1)
        results.sized_by_budget = manifest.is_sized_by_budget

    def save_predictions(self, trials: Sequence[TrialFolder]) -> None:
        """For official judges. An arm and repeat that has lost some work is left out whole."""
        worked = [trial for trial in trials if trial.has_work]
        focused = self._store.manifest.focused_rounds
        even = [trial for trial in worked if block_of(trial) not in focused]
        judged = [trial for trial in even if trial.spec.task.rules.writes_predictions]
        incomplete = set()
        for trial in judged:
            if _has_lost_work(trial):
                incomplete.add((trial.spec.arm.name, trial.spec.repeat))
        outputs = []
        for trial in judged:
            task, arm, repeat = trial.spec.names
            if (arm, repeat) not in incomplete:
                outputs.append((task, arm, repeat, trial.output_folder))
        write_predictions(outputs, self._store.folder)


def _has_lost_work(trial: TrialFolder) -> bool:
    if trial.damage:
        return True
    has_tree = trial.attempts[-1].ending != "tree_limit"
    return has_tree and not (trial.last_folder / CHANGES).exists()


def _empty_results(prepared: Preparation, manifest: RunManifest) -> Results:
    """All that the results say before any trial has run."""
    study = prepared.study
    plan = prepared.plan
    arms = {arm.name for arm in plan.arms}
    has_every_arm = len(plan.arms) == len(study.arms)
    results = Results(
        **manifest.model_dump(include=COPIED_FROM_MANIFEST),
        control=study.control,
        analysis=study.config.analysis,
        hashes=Hashes.of(plan.agent, study.agent_files, plan.arms, plan.tasks),
        generated={kind: kind for kind in plan.generated},
        labels={arm: label for arm, label in study.config.labels.items() if arm in arms},
        looks=manifest.looks,
        runs=[RunEntry(run=manifest.run, started=manifest.started, frozen=manifest.frozen)],
        checks=dict(study.checks.commands),
        rules_file=study.rules if study.rules != RulesFile() else None,
        stated_rules=stated_rules(study),
        hooked_rules=hooked_rules(study, plan.agent.kind),
        rule_warnings=pattern_warnings(study),
        named=prepared.named if prepared.named != NamedInLayers() else None,
        asked_model=manifest.answering_model if study.rules.asked else None,
        written_suites=prepared.written_suites,
        parts=study.config.parts if has_every_arm else {},
        warnings=prepared.warnings,
        excluded=study.config.exclude,
        weights=study.config.robustness,
        trials=[],
        arms=[ArmSummary(arm=arm.name) for arm in plan.arms],
    )
    for task in plan.tasks:
        _describe_task(results, prepared, task)
    return results


def _describe_task(results: Results, prepared: Preparation, task: Task) -> None:
    """Enter a task in each of the results' tables that has something to say of it."""
    study = prepared.study
    plan = prepared.plan
    config = task.config
    environment = prepared.environments[task.name]
    if config.should_trigger is not None:
        results.triggers[task.name] = config.should_trigger
    if config.commit:
        results.mined[task.name] = config.commit
        written = [arm.on(task.name) for arm in plan.arms if arm.name not in plan.generated]
        results.newer_layers[task.name] = newer_arms(written, study.trees, config.layer_then)
    if config.commit and not task.has_oracle:
        results.without_oracle[task.name] = config.why_no_oracle or "they have no oracle."
    if config.benchmark:
        results.benchmarks[task.name] = config.benchmark
    if config.unit:
        results.units[task.name] = config.unit
    if config.prompt_by:
        results.prompts_by[task.name] = config.prompt_by
    if environment.allowed_hosts:
        results.allowed_hosts[task.name] = list(environment.allowed_hosts)
    exceptions = list(task_exceptions(study, task, environment))
    if exceptions:
        results.exceptions[task.name] = exceptions
    own_instructions = list(instruction_files(study.trees[task.base]))
    if own_instructions:
        results.fixture_instructions[task.name] = own_instructions
