"""A whole run: check, prepare, validate, prove, ask, run the trials, store the results."""

from datetime import UTC, datetime
from pathlib import Path

from armslength.audit import screening
from armslength.errors import InputError
from armslength.results.design import Hashes, Looks
from armslength.results.manifest import (
    Manifest,
    RunManifest,
    agent_visible_inputs,
    read_preregistration,
    refuse_drift,
)
from armslength.results.records import Results
from armslength.run.checks.agent_check import prepare_agent
from armslength.run.checks.delivery_check import Layers, prove_delivery
from armslength.run.checks.layer_warnings import warn_of_layers
from armslength.run.checks.secret_check import without_values
from armslength.run.cluster.client import open_cluster
from armslength.run.execution import Execution, is_subscription, open_trials
from armslength.run.planning.plan import Choices, make_plan
from armslength.run.preparation import Preparation, find_providers
from armslength.run.progress import Progress
from armslength.run.stored.reading import earlier_runs, unfinished_twin
from armslength.run.stored.store import RunStore, new_run_name
from armslength.study.model import Study
from armslength.workbench.opening import EngineChoice, open_bench, require_git


def run_study(
    root: Path,
    study: Study,
    chosen: Choices,
    choice: EngineChoice,
    progress: Progress,
    layers: Layers | None = None,
) -> tuple[Results, Path]:
    """`layers` is how they arrived, if the caller has already seen that."""
    require_git()
    is_the_users = not chosen.name  # a search's run is of a study that the search made
    frozen = is_the_users and refuse_drift(root, study.inputs)
    promised = read_preregistration(root) if is_the_users else None
    study, plan = make_plan(study, chosen, promised)
    hashes = Hashes.of(plan.agent, study.agent_files, plan.arms, plan.tasks)
    earlier = [] if plan.rehearsal else list(earlier_runs(root, hashes))
    providers = find_providers(study, plan, progress, needs_key=not choice.scheduler)
    screening.refuse_oracle_text(study, plan.tasks, plan.arms)
    with (
        open_bench(root, study.trees, choice, progress.notify) as bench,
        open_cluster(choice, bench, study, plan, progress) as cluster,
    ):
        prepared = Preparation(bench, study, plan, progress)
        prepare_agent(bench, plan.agent, study.agent_files, prepared.environments)
        screening.screen_images(bench, study, plan.tasks, prepared.environments)
        specs = prepared.validated_specs(must_be_sound=bool(plan.model))
        setup = prepared.setup()
        layer_warnings = warn_of_layers(bench, specs, progress)
        if plan.model and setup.agent_build:
            layers = prove_delivery(bench, specs, progress)
        if plan.model and is_the_users and (twin := unfinished_twin(root, hashes, plan.model)):
            progress.warn(f"to pay only for what is missing: armslength run --resume {twin}")
        if plan.model and not progress.confirm(plan, plan.size):
            raise InputError("Nothing was run.")
        manifest = RunManifest(
            **Manifest.of(study.inputs).model_dump(exclude={"preregistration"}),
            preregistration=promised,
            run=chosen.name or new_run_name(plan.rehearsal),
            rehearsal=plan.rehearsal,
            frozen=frozen,
            started=datetime.now(UTC),
            setup=setup,
            agent=without_values(plan.agent),
            image=choice.named_image,
            budget_usd=plan.budget_usd,
            trial_budget_usd=plan.trial_budget_usd,
            largest_share=plan.largest_share,
            notional=is_subscription(providers, cluster),
            layers=layers or {},
            layer_warnings=layer_warnings,
            generated=list(plan.generated),
            earlier_runs=earlier,
            looks=Looks(tasks=list(plan.looks)) if plan.looks else None,
            fits_budget=plan.fits_budget,
            search=chosen.ledger.search if chosen.ledger else None,
            attempts=chosen.ledger.attempts if chosen.ledger else [],
            order=[spec.key for spec in specs],
        )
        inputs = agent_visible_inputs(study, list(prepared.environments))
        with RunStore.create(root, manifest, inputs) as store:
            trials = open_trials(store, specs)
            execution = Execution(prepared, store, trials, providers, cluster)
            return execution.finish(trials), store.folder
