"""Resuming a stored run: nothing may have changed, and its planned trials are wanted.

A top-up first adds to those.
"""

from collections.abc import Sequence
from pathlib import Path

from armslength import trees
from armslength.audit import screening
from armslength.errors import InputError
from armslength.loading.load import load_study
from armslength.results.manifest import RunManifest
from armslength.results.records import Results
from armslength.results.search_records import SearchState
from armslength.run.checks.provider_check import find_providers
from armslength.run.checks.secret_check import as_it_began, without_values
from armslength.run.loop import due_trials, missing_trials, open_trials, run_missing_trials
from armslength.run.planning.plan import Choices
from armslength.run.preparation import Preparation, prepare_run
from armslength.run.progress import Progress
from armslength.run.questions.answerer import Answerer, answerer_for_run, confirm_questions
from armslength.run.reuse.reuse_plan import describe_reuse, find_stored
from armslength.run.reuse.reuser import Reuser
from armslength.run.stored.recovery import recover
from armslength.run.stored.store import RunStore
from armslength.run.stored_plan import (
    MAX_CHANGES_SHOWN,
    changed_flags,
    changed_inputs,
    changed_setup,
    stored_engine,
    stored_plan,
)
from armslength.run.top_up import MineMore, wanted_top_up
from armslength.study.model import Study
from armslength.study.rules_file import rule_inputs_in, with_rule_inputs
from armslength.trial.spec import TrialSpec
from armslength.trial.trial_folder import TrialFolder
from armslength.workbench.opening import EngineChoice, require_git
from armslength.workbench.workbench import Workbench


def resume_run(
    root: Path,
    study: Study,
    name: Path | None,
    chosen: Choices,
    engine: EngineChoice,
    progress: Progress,
    *,
    search: SearchState | None = None,
    workbench: Workbench | None = None,
    mine_more: MineMore | None = None,
) -> tuple[Results, Path]:
    """Each choice but the budget, focus and reuse must be empty, or agree with the run.

    `search` and `workbench` are as for `run_study`. Only with `mine_more` may the run be extended.
    """
    require_git()
    with RunStore.open(root, name) as store:
        manifest = store.manifest
        study = store.replaced_study or study
        if manifest.search and not search:  # its budget is the whole search's
            raise InputError(
                "That run is the final evaluation of a search. "
                f"Use `armslength search --resume {manifest.run}`."
            )
        manifest.search = search.search if search else None
        study = as_it_began(root, study, manifest, progress)
        study = _with_own_rules(study, store, progress)
        manifest.agent = without_values(manifest.agent)
        _refuse_changes(manifest, changed_inputs(study, store))
        for warning in recover(store):  # under the budget that it had so far
            progress.warn(warning)
        top_up = wanted_top_up(store, chosen, progress) if mine_more else None
        manifest.budget_usd = chosen.budget_usd or manifest.budget_usd
        manifest.reuses |= chosen.reuse
        with_controls, plan = stored_plan(study, manifest)
        _refuse_changes(manifest, changed_flags(with_controls, plan, chosen, manifest.focus))
        progress.notify(f"{'Extending' if top_up else 'Resuming'} {manifest.run}")
        providers = find_providers(with_controls, plan, progress, needs_key=not engine.scheduler)
        if top_up and mine_more:
            study = top_up.with_more_tasks(study, mine_more)
            top_up.add_to_manifest(study, plan)
        study, plan = stored_plan(study, manifest)

        with prepare_run(
            root,
            study,
            plan,
            stored_engine(engine, manifest),
            progress,
            providers=providers,
            workbench=workbench,
            remove_abandoned=True,
        ) as prepared:
            _refuse_changes(manifest, changed_setup(manifest.setup, prepared.setup()))
            trials = open_trials(store, _checked_specs(prepared, manifest))
            wanted = _wanted_trials(study, manifest, trials)
            reuser = _reuser(root, prepared, manifest, trials)
            answerer = _confirm_spending(prepared, manifest, missing_trials(wanted), reuser)
            if top_up:
                top_up.store_new_tasks(study)
                manifest.setup.images |= prepared.setup().images
            store.save_manifest()
            results = run_missing_trials(
                prepared, store, trials, wanted=wanted, answerer=answerer, reuser=reuser
            )
            return results, store.folder


def _checked_specs(prepared: Preparation, manifest: RunManifest) -> list[TrialSpec]:
    """A task that is new to the run gets all the checks of a new run."""
    if prepared.environments.keys() <= manifest.setup.images.keys():
        prepared.check_agent()
        return prepared.validated_specs(must_be_sound=False)
    screening.refuse_oracle_text(prepared.study, prepared.plan.tasks, prepared.plan.arms)
    return prepared.check_for_new_run()


def _reuser(
    root: Path, prepared: Preparation, manifest: RunManifest, trials: Sequence[TrialFolder]
) -> Reuser:
    reuser = Reuser(prepared, find_stored(root, prepared) if manifest.reuses else ())
    reuser.note_stored(manifest.run, trials)
    reuser.offer_to([trial.spec for trial in trials if not trial.attempts])
    if reuser.offers:
        prepared.progress.notify(describe_reuse(reuser))
    return reuser


def _with_own_rules(study: Study, store: RunStore, progress: Progress) -> Study:
    """No agent meets the rules, so an edit need not stop a run. But all its trials share them."""
    own = store.rule_inputs
    if trees.digest(own) == trees.digest(rule_inputs_in(study.inputs)):
        return study
    progress.warn(
        "the study's rules are not this run's, and it goes on with its own. Afterwards, "
        "`armslength regrade` applies new rules to all its trials"
    )
    return load_study(with_rule_inputs(study.inputs, own))


def _refuse_changes(manifest: RunManifest, changes: list[str]) -> None:
    if not changes:
        return
    lines = "".join(f"\n  {line}" for line in changes[:MAX_CHANGES_SHOWN])
    raise InputError(
        f"Run {manifest.run} cannot be resumed, because new trials would not be comparable with "
        f"its earlier ones:{lines}\n"
        "Undo that, or start a new run. If you fixed an oracle, run `armslength regrade` first."
    )


def _wanted_trials(
    study: Study, manifest: RunManifest, trials: Sequence[TrialFolder]
) -> list[TrialFolder]:
    """All but those of excluded tasks, and those after the look at which the run stopped."""
    if manifest.looks and manifest.looks.ended:
        trials = due_trials(trials, manifest.looks)
    excluded = {exclusion.task for exclusion in study.config.exclude}
    return [trial for trial in trials if trial.spec.task.name not in excluded]


def _confirm_spending(
    prepared: Preparation, manifest: RunManifest, missing: Sequence[TrialFolder], reuser: Reuser
) -> Answerer:
    focused = prepared.plan.focused_trials
    unpaid = focused + sum(not (trial.has_work or reuser.has_offer(trial)) for trial in missing)
    answerer = Answerer()
    if prepared.plan.model and (missing or focused):
        answerer = answerer_for_run(prepared, manifest.answering_model, len(missing) + focused)
    if not unpaid:
        if answerer.client:
            model = manifest.answering_model or ""
            confirm_questions(prepared, missing, model, answerer.client, manifest.budget_usd)
        return answerer
    if manifest.judging:
        prepared.progress.warn("this run is already unblinded, so new trials can never be judged")
    if prepared.plan.model and not prepared.progress.confirm(prepared.plan, unpaid):
        raise InputError("Nothing was run.")
    if prepared.is_subscription:
        manifest.notional = True
    return answerer
