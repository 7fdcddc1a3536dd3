"""Grading a stored run's work again."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from armslength import trees
from armslength.errors import InputError
from armslength.loading.load import load_study
from armslength.results.manifest import Manifest, refuse_drift
from armslength.results.records import Results
from armslength.run.execution import Execution, check_stored_work, open_trials
from armslength.run.preparation import Preparation
from armslength.run.progress import Progress
from armslength.run.resume import MAX_CHANGES_SHOWN, stored_choice, stored_plan
from armslength.run.stored.recovery import recover
from armslength.run.stored.store import INPUTS, RunStore, read_results
from armslength.study.model import Study
from armslength.trees import Tree
from armslength.trial.trial_folder import TrialFolder
from armslength.workbench.opening import EngineChoice, open_bench


def regrade_run(
    root: Path, today: Study, name: Path | None, choice: EngineChoice, progress: Progress
) -> tuple[Results, Path]:
    """The stored fixtures, layers and trees, under today's oracles, checks and weights."""
    refuse_drift(root, today.inputs)
    with RunStore.open(root, name) as store:
        manifest = store.manifest
        tasks = {task for task, _, _ in manifest.order}
        if tasks - today.tasks.keys():
            today = store.replaced_study or today
        if gone := sorted(tasks - today.tasks.keys()):
            raise InputError(f"benchmarks/{gone[0]} is missing, and the run has it. Put it back.")

        def is_for_grading(path: str) -> bool:
            parts = path.split("/")
            is_settings = parts[0] == "benchmarks" and parts[2:] == ["task.toml"]
            return parts[0] in ("oracles", "checks") or (is_settings and parts[1] in tasks)

        kept = {path: entry for path, entry in store.inputs.items() if not is_for_grading(path)}
        _refuse_damaged_inputs(store, kept)
        new = {path: entry for path, entry in today.inputs.items() if is_for_grading(path)}
        study = load_study(trees.overlay(kept, new))
        current = {key: getattr(today.config, key) for key in ("robustness", "exclude")}
        checks = replace(study.checks, commands={**study.config.checks, **today.config.checks})
        study = replace(study, config=study.config.model_copy(update=current), checks=checks)
        with open_bench(
            root, study.trees, stored_choice(choice, manifest), progress.notify
        ) as bench:
            prepared = Preparation(bench, *stored_plan(study, manifest), progress)
            specs = prepared.validated_specs(must_be_sound=False)
            for warning in recover(store):
                progress.warn(warning)
            trials = open_trials(store, specs)
            check_stored_work(store, trials)
            _refuse_if_all_damaged(store, trials)
            earlier = read_results(store.folder)
            store.keep_results()
            before, now = manifest.model_copy(), Manifest.of(new)
            same = {path: sha for path, sha in before.files.items() if not is_for_grading(path)}
            manifest.files = same | now.files
            manifest.executable = [p for p in before.executable if p in same] + now.executable
            changes = "; ".join(before.drift(manifest)[:MAX_CHANGES_SHOWN]) or "no oracle changed"
            note = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC, {changes}"
            alike = _tasks_graded_alike(study, before, manifest, earlier)
            if standing := [trial for trial in trials if _verdict_stands(trial, alike)]:
                progress.warn(_describe_standing(standing))
                note += f"; {_describe_standing(standing)}"
            manifest.regrades.append(note)
            store.save_manifest()
            for trial in trials:
                trial.begin_regrade(len(manifest.regrades), keeps_verdict=trial in standing)
            wanted = [trial for trial in trials if trial.has_work]
            stopped = earlier.stopped if earlier else None
            execution = Execution(prepared, store, trials, stopped=stopped)
            return execution.finish(wanted, may_look_on=False), store.folder


def _refuse_damaged_inputs(store: RunStore, inputs: Tree) -> None:
    for path, entry in trees.files(inputs).items():
        is_in_trees = path.startswith(("arms/", "benchmarks/"))
        if is_in_trees and store.manifest.files.get(path, entry.sha256) != entry.sha256:
            raise InputError(
                f"{store.folder / INPUTS} is damaged: its {path} is not what the run had. "
                "Restore the archive."
            )


def _refuse_if_all_damaged(store: RunStore, trials: Sequence[TrialFolder]) -> None:
    worked = [trial for trial in trials if trial.has_work]
    if worked and all(trial.damage for trial in worked):
        raise InputError(
            f"No trial of run {store.manifest.run} can be graded again, so its verdicts stay. "
            f"In {worked[0].last_folder}, {worked[0].damage}. Restore the run's trials/ folder."
        )


def _tasks_graded_alike(
    study: Study, before: Manifest, now: Manifest, earlier: Results | None
) -> set[str]:
    """Those for which nothing that grades them has changed since the earlier results."""
    if not earlier or earlier.weights != study.config.robustness:
        return set()
    if earlier.checks != dict(study.checks.commands):
        return set()
    changed = {path for path, _ in before.files.items() ^ now.files.items()}
    changed |= set(before.executable) ^ set(now.executable)
    if any(path.startswith("checks/") for path in changed):
        return set()
    # oracles/TASK/..., oracles/TASK.py or benchmarks/TASK/task.toml
    return study.tasks.keys() - {path.split("/")[1].removesuffix(".py") for path in changed}


def _verdict_stands(trial: TrialFolder, graded_alike: set[str]) -> bool:
    """Of a trial that cannot be graded again. Beside new grades, an outdated one would mislead."""
    if not (trial.damage and trial.is_settled):
        return False
    return trial.record().status == "void" or trial.spec.task.name in graded_alike


def _describe_standing(trials: Sequence[TrialFolder]) -> str:
    task, arm, repeat = trials[0].spec.key
    return (
        f"{len(trials)} of the trials could not be graded again, and kept the earlier verdict "
        f"(in {task}/{arm}/{repeat}, {trials[0].damage})"
    )
