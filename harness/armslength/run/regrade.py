"""Regrading a stored run: a new grade is wanted for each trial whose work is stored."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from armslength import trees
from armslength.errors import InputError
from armslength.loading.load import load_study
from armslength.results.manifest import Manifest, RunManifest, refuse_drift
from armslength.results.records import Results
from armslength.results.rule_records import RuleFinding
from armslength.run.checks.pattern_check import warn_of_patterns
from armslength.run.loop import check_stored_work, open_trials, run_missing_trials
from armslength.run.preparation import prepare_run
from armslength.run.progress import Progress
from armslength.run.questions.answerer import Answerer, answerer_for_regrade
from armslength.run.regraded_rules import RulesOnOffer, late_rules, unchanged_rules
from armslength.run.stored.recovery import recover
from armslength.run.stored.store import INPUTS, RunStore, read_results
from armslength.run.stored_plan import MAX_CHANGES_SHOWN, stored_engine, stored_plan
from armslength.study.model import Study
from armslength.study.rules_file import is_rule_input, with_rule_inputs
from armslength.trees import Tree
from armslength.trial.kept_grade import KeptGrade
from armslength.trial.trial_folder import TrialFolder
from armslength.workbench.opening import EngineChoice


def regrade_run(
    root: Path,
    today: Study,
    name: Path | None,
    engine: EngineChoice,
    progress: Progress,
    rules: RulesOnOffer,
    model: str | None = None,
    budget_usd: float | None = None,
) -> tuple[Results, Path]:
    """Grade the stored fixtures, layers and trees by today's oracles, checks, rules and weights.

    It is free unless there is a `model`, which answers what `ask` rules have not been asked yet.
    """
    refuse_drift(root, today.inputs, ignores_rules=True)  # new ones are marked as late
    with RunStore.open(root, name) as store:
        tasks = {task for task, _, _ in store.manifest.order}
        today = _study_with_tasks(today, store, tasks)
        rule_inputs = rules.choose(store)
        grading_inputs = with_rule_inputs(_grading_inputs(today, tasks), rule_inputs)
        study = _study_to_grade_by(today, grading_inputs, store, tasks)
        study, plan = stored_plan(study, store.manifest)
        has_new_rules = trees.digest(rule_inputs) != trees.digest(store.rule_inputs)
        is_for_rules = bool(rules.given or has_new_rules) and not (engine.sandbox or engine.image)
        engine = stored_engine(engine, store.manifest)
        with prepare_run(root, study, plan, engine, progress) as prepared:
            specs = prepared.validated_specs(must_be_sound=False)
            warn_of_patterns(study, progress)
            for warning in recover(store):
                progress.warn(warning)
            trials = open_trials(store, specs)
            check_stored_work(store, trials)
            _refuse_if_all_damaged(store, trials)
            answerer = Answerer()
            if model:
                answerer = answerer_for_regrade(prepared, trials, model, budget_usd)

            earlier = read_results(store.folder)
            store.keep_results()
            before = store.manifest.model_copy()
            _update_hashes(store.manifest, grading_inputs, tasks)
            unchanged_tasks = _tasks_graded_alike(study, before, store.manifest, earlier)
            same_rules = unchanged_rules(study, with_rule_inputs(study.inputs, store.rule_inputs))
            if answerer.client and model != store.manifest.answering_model:
                store.manifest.asked_model = model
                same_rules.difference_update(study.rules.asked)
            kept = {}
            if is_for_rules and tasks <= unchanged_tasks:
                progress.notify("Only rules are checked again: the tests' verdicts are kept.")
                kept = _kept_grades(trials, same_rules)
            store.manifest.late_rules = late_rules(study, store)
            if has_new_rules:
                store.save_rule_inputs(rule_inputs)
            _begin_regrade(store, before, unchanged_tasks, same_rules, trials, progress)
            for trial, grade in kept.items():
                grade.store_in(trial)
            results = run_missing_trials(
                prepared,
                store,
                trials,
                wanted=[trial for trial in trials if trial.has_work],
                answerer=answerer,
                may_grow=False,
                stopped_earlier=earlier.stop if earlier else None,
            )
            return results, store.folder


def _study_with_tasks(today: Study, store: RunStore, tasks: set[str]) -> Study:
    """Today's study, or the one that it replaced if it lacks some of the run's tasks."""
    if tasks - today.tasks.keys():
        today = store.replaced_study or today
    missing = sorted(tasks - today.tasks.keys())
    if missing:
        raise InputError(
            f"benchmarks/{missing[0]} is missing, but the run has trials of that task. Put it back."
        )
    return today


def _is_for_grading(path: str, tasks: Collection[str]) -> bool:
    match path.split("/"):
        case ["oracles" | "checks", *_]:
            return True
        case ["benchmarks", task, "task.toml"]:
            return task in tasks
    return is_rule_input(path)


def _grading_inputs(study: Study, tasks: Collection[str]) -> Tree:
    return {path: entry for path, entry in study.inputs.items() if _is_for_grading(path, tasks)}


def _study_to_grade_by(
    today: Study, grading_inputs: Tree, store: RunStore, tasks: Collection[str]
) -> Study:
    """What the agents met comes from the run, and what grades them from today's study."""
    kept = {path: entry for path, entry in store.inputs.items() if not _is_for_grading(path, tasks)}
    _refuse_damaged_inputs(store, kept)
    study = load_study(trees.overlay(kept, grading_inputs))
    config = study.config.model_copy(
        update={
            "robustness": today.config.robustness,
            "exclude": today.config.exclude,
            "prices": study.config.prices | today.config.prices,
        }
    )
    checks = replace(study.checks, commands={**study.config.checks, **today.config.checks})
    return replace(study, config=config, checks=checks)


def _refuse_damaged_inputs(store: RunStore, inputs: Tree) -> None:
    for path, entry in trees.files(inputs).items():
        if not path.startswith(("arms/", "benchmarks/")):
            continue
        if store.manifest.files.get(path, entry.sha256) != entry.sha256:
            raise InputError(
                f"{store.folder / INPUTS} is damaged: its copy of {path} is not the one that the "
                "run used. Restore the archive."
            )


def _refuse_if_all_damaged(store: RunStore, trials: Sequence[TrialFolder]) -> None:
    worked = [trial for trial in trials if trial.has_work]
    if worked and all(trial.damage for trial in worked):
        raise InputError(
            f"No trial of run {store.manifest.run} can be graded again, so its grades are "
            f"unchanged. In {worked[0].last_folder}, {worked[0].damage}. "
            "Restore the run's trials/ folder."
        )


def _update_hashes(manifest: RunManifest, grading_inputs: Tree, tasks: Collection[str]) -> None:
    """From now on the manifest names the files that this regrade grades by."""
    new = Manifest.of(grading_inputs)
    kept = {path: sha for path, sha in manifest.files.items() if not _is_for_grading(path, tasks)}
    manifest.files = kept | new.files
    manifest.executable = [path for path in manifest.executable if path in kept] + new.executable


def _begin_regrade(
    store: RunStore,
    before: Manifest,
    unchanged_tasks: set[str],
    same_rules: set[str],
    trials: Sequence[TrialFolder],
    progress: Progress,
) -> None:
    """Note the regrade in the manifest, which puts the stored grades out of date."""
    manifest = store.manifest
    changes = "; ".join(before.drift(manifest)[:MAX_CHANGES_SHOWN]) or "no oracle changed"
    note = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC, {changes}"
    standing = [trial for trial in trials if _grade_stands(trial, unchanged_tasks)]
    if standing:
        warning = _describe_standing(standing)
        progress.warn(warning)
        note += f"; {warning}"
    manifest.regrades.append(note)
    store.save_manifest()
    for trial in trials:
        trial.begin_regrade(len(manifest.regrades), keeps_grade=trial in standing)
    for trial in standing:
        _drop_outdated_findings(trial, same_rules)


def _drop_outdated_findings(trial: TrialFolder, same_rules: set[str]) -> None:
    """Of a trial that keeps its record, since its stored work is damaged."""
    record = trial.record()
    if record.status != "graded":
        return
    unknown = RuleFinding(state="unknown", reason=f"Its {trial.damage}.")
    findings = {rule.name: unknown for rule in trial.spec.rules}
    for name in same_rules & record.rule_findings.keys():
        findings[name] = record.rule_findings[name]
    record.set_rule_findings(findings)
    record.asked = {name: how for name, how in record.asked.items() if name in same_rules}
    trial.save(record)


def _kept_grades(
    trials: Sequence[TrialFolder], same_rules: set[str]
) -> dict[TrialFolder, KeptGrade]:
    kept = {}
    for trial in trials:
        if trial.is_settled and not trial.damage and trial.record().status == "graded":
            kept[trial] = KeptGrade.of(trial, same_rules)
    return kept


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
    changed = {path for path in changed if not is_rule_input(path)}
    if any(path.startswith("checks/") for path in changed):
        return set()
    # oracles/TASK/..., oracles/TASK.py or benchmarks/TASK/task.toml
    changed_tasks = {path.split("/")[1].removesuffix(".py") for path in changed}
    return study.tasks.keys() - changed_tasks


def _grade_stands(trial: TrialFolder, unchanged_tasks: set[str]) -> bool:
    """Of a trial that cannot be graded again. Beside new grades, an outdated one would mislead."""
    if not (trial.damage and trial.is_settled):
        return False
    return trial.record().status == "void" or trial.spec.task.name in unchanged_tasks


def _describe_standing(trials: Sequence[TrialFolder]) -> str:
    task, arm, repeat = trials[0].spec.names
    return (
        f"{len(trials)} of the trials could not be graded again, and kept the earlier grade "
        f"(in {task}/{arm}/{repeat}, {trials[0].damage})"
    )
