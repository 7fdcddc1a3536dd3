"""Starting a new run: every check comes first, and then all of its trials are wanted."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from armslength.audit import screening
from armslength.errors import InputError
from armslength.results.design import Focus, Hashes, Looks
from armslength.results.manifest import (
    Manifest,
    RunManifest,
    agent_visible_inputs,
    read_preregistration,
    refuse_drift,
)
from armslength.results.records import Results
from armslength.results.run_format import run_format
from armslength.results.search_records import SearchState
from armslength.results.usage import Usage
from armslength.run.checks.delivery_check import Layers, prove_delivery
from armslength.run.checks.layer_warnings import warn_of_layers
from armslength.run.checks.pattern_check import warn_of_patterns
from armslength.run.checks.provider_check import find_providers
from armslength.run.checks.quote_check import warn_of_lost_quotes
from armslength.run.checks.secret_check import without_values
from armslength.run.loop import open_trials, run_missing_trials
from armslength.run.planning.plan import Choices, make_plan
from armslength.run.preparation import Preparation, prepare_run
from armslength.run.progress import Progress
from armslength.run.questions.answerer import Answerer, answerer_for_run
from armslength.run.reuse.reuse_plan import describe_reuse, describe_saving, plan_reuse
from armslength.run.reuse.reuser import Reuser
from armslength.run.stored.earlier_runs import earlier_runs, unfinished_twin
from armslength.run.stored.store import RunStore, new_run_name
from armslength.study.model import Study
from armslength.trial.spec import TrialSpec
from armslength.workbench.opening import EngineChoice, require_git
from armslength.workbench.workbench import Workbench

# It gets the study's folder, and gives the study with drafted rules, and what they cost.
AddRules = Callable[[Path, Preparation], tuple[Study, Usage]]


def run_study(
    root: Path,
    study: Study,
    chosen: Choices,
    engine: EngineChoice,
    progress: Progress,
    layers: Layers | None = None,
    *,
    run_name: str | None = None,
    check_frozen_manifest: bool = True,
    suggest_savings: bool = True,
    search: SearchState | None = None,
    workbench: Workbench | None = None,
    add_rules: AddRules | None = None,
    prompts_cost: Usage | None = None,
) -> tuple[Results, Path]:
    """Run a study, and return its results and its folder.

    layers: how each arm's layer arrives, if the caller has already seen that.
    run_name: in place of one made from the time.
    check_frozen_manifest: hold the study to the manifest.json in `root` and its preregistration.
    suggest_savings: before paying, point out an unfinished run or attempts that could be reused.
    search: the search that this run ends, for its results to describe.
    workbench: one that is open already.
    add_rules: called in a paid run, once the free checks have passed.
    prompts_cost: what was paid for the tasks' prompts, which counts against the budget.
    """
    require_git()
    frozen = False
    preregistration = None
    if check_frozen_manifest:
        frozen = refuse_drift(root, study.inputs)
        preregistration = read_preregistration(root)
    study, plan = make_plan(study, chosen, preregistration)
    hashes = Hashes.of(plan.agent, study.agent_files, plan.arms, plan.tasks)
    earlier = [] if plan.rehearsal else list(earlier_runs(root, hashes))
    providers = find_providers(study, plan, progress, needs_key=not engine.scheduler)
    screening.refuse_oracle_text(study, plan.tasks, plan.arms)

    with prepare_run(
        root, study, plan, engine, progress, providers=providers, workbench=workbench
    ) as prepared:
        specs = prepared.check_for_new_run()
        setup = prepared.setup()
        layer_warnings = warn_of_layers(prepared)
        warn_of_lost_quotes(study, progress)
        warn_of_patterns(study, progress)
        drafting = Usage()
        answerer = Answerer()
        if plan.model:
            if any(solver.program.build for solver in plan.solvers):
                layers = prove_delivery(prepared)
            if suggest_savings:
                _suggest_resuming(root, hashes, plan.model, progress)
            if add_rules:
                study, drafting = add_rules(root, prepared)
                prepared.study = study
                specs = [replace(spec, rules=tuple(study.rules.rule)) for spec in specs]

        reuser = Reuser(prepared)
        if not plan.rehearsal and (chosen.reuse or (plan.model and suggest_savings)):
            specs, reuser = _with_reuse(root, prepared, specs, chosen.reuse)
        plan = prepared.plan
        if plan.model:
            trials_in_all = len(specs) + plan.focused_trials
            answerer = answerer_for_run(prepared, plan.model, trials_in_all)
            if not progress.confirm(plan, trials_in_all - len(reuser.offers)):
                raise InputError("Nothing was run.")

        manifest = RunManifest(
            **Manifest.of(study.inputs).model_dump(exclude={"format", "preregistration"}),
            format=run_format(setup, is_focused=False),
            preregistration=preregistration,
            run=run_name or new_run_name(plan.rehearsal),
            rehearsal=plan.rehearsal,
            frozen=frozen,
            started=datetime.now(UTC),
            setup=setup,
            agent=without_values(plan.agent),
            image=engine.named_image,
            budget_usd=plan.budget_usd,
            trial_budget_usd=plan.trial_budget_usd,
            largest_share=plan.largest_share,
            notional=prepared.is_subscription,
            layers=layers or {},
            layer_warnings=layer_warnings,
            generated=list(plan.generated),
            earlier_runs=earlier,
            looks=Looks(tasks=list(plan.looks)) if plan.looks else None,
            fits_budget=plan.fits_budget,
            reuses=chosen.reuse,
            search=search.search if search else None,
            attempts=search.attempts if search else [],
            drafting=drafting,
            prompts=prompts_cost or Usage(),
            order=[spec.names for spec in specs],
        )
        if plan.focused_rounds:
            manifest.set_focus(Focus(repeats=chosen.repeats, rounds_left=plan.focused_rounds))
        inputs = agent_visible_inputs(study, list(prepared.environments))
        with RunStore.create(root, manifest, inputs) as store:
            trials = open_trials(store, specs)
            results = run_missing_trials(
                prepared, store, trials, wanted=trials, answerer=answerer, reuser=reuser
            )
            return results, store.folder


def _with_reuse(
    root: Path, prepared: Preparation, specs: list[TrialSpec], is_wanted: bool
) -> tuple[list[TrialSpec], Reuser]:
    """The run's trials, and what they take from earlier runs."""
    reuse = plan_reuse(root, prepared, specs)
    if is_wanted:
        prepared.progress.notify(describe_reuse(reuse.reuser))
        prepared.plan = reuse.plan
        return reuse.specs, reuse.reuser
    if reuse.reuser.offers:
        prepared.progress.notify(describe_saving(reuse.reuser))
    return specs, Reuser(prepared)


def _suggest_resuming(root: Path, hashes: Hashes, model: str, progress: Progress) -> None:
    unfinished = unfinished_twin(root, hashes, model)
    if unfinished:
        progress.warn(
            "an earlier run of this study is unfinished. To pay only for what is missing: "
            f"armslength run --resume {unfinished}"
        )
