"""Going back to a stored run: its plan and engine as they were, and finishing it."""

from dataclasses import replace
from pathlib import Path

from armslength.errors import InputError
from armslength.results.manifest import Manifest, RunManifest
from armslength.results.records import Results
from armslength.run.checks.agent_check import prepare_agent
from armslength.run.checks.secret_check import as_it_began, without_values
from armslength.run.cluster.client import open_cluster
from armslength.run.execution import Execution, due, is_subscription, open_trials
from armslength.run.planning.controls import with_controls
from armslength.run.planning.plan import Choices, Plan, select_tasks, triggered_arms
from armslength.run.preparation import Preparation, find_providers
from armslength.run.progress import Progress
from armslength.run.stored.recovery import recover
from armslength.run.stored.store import RunStore
from armslength.storage import remove_abandoned_scratch
from armslength.study.config import StudyConfig
from armslength.study.model import Study
from armslength.study.parsing import parse_toml
from armslength.workbench.opening import EngineChoice, open_bench, require_git

# They change nothing that an agent meets or a verdict rests on.
FREE_TO_CHANGE = {"exclude", "outages", "prices"}
MAX_CHANGES_SHOWN = 20


def stored_plan(study: Study, manifest: RunManifest) -> tuple[Study, Plan]:
    tasks, arms, repeats = map(set, zip(*manifest.order, strict=True))
    study = with_controls(study, manifest.generated, sorted(arms), manifest.agent.kind)
    return study, Plan(
        arms=[arm for arm in study.arms.values() if arm.name in arms],
        tasks=[task for task in study.tasks.values() if task.name in tasks],
        repeats=len(repeats),
        seed=manifest.setup.seed,
        # A manifest gets published, so it leaves out the values of the agent's variables.
        agent=manifest.agent.model_copy(update={"env": study.config.agent.env}),
        model=manifest.setup.model,
        control=study.control,
        budget_usd=manifest.budget_usd,
        trial_budget_usd=manifest.trial_budget_usd,
        largest_share=manifest.largest_share,
        generated=manifest.generated,
        looks=manifest.looks.tasks if manifest.looks else (),
        triggered=triggered_arms(study, manifest.agent.kind),
        parts=len(study.config.parts),
        fits_budget=manifest.fits_budget,
    )


def stored_choice(given: EngineChoice, manifest: RunManifest) -> EngineChoice:
    sandbox = given.sandbox or manifest.setup.sandbox
    image = given.image or (manifest.image if sandbox == "docker" else None)
    return replace(given, sandbox=sandbox, image=image)


def _refuse_changes(manifest: RunManifest, changes: list[str]) -> None:
    if changes:
        lines = "".join(f"\n  {line}" for line in changes[:MAX_CHANGES_SHOWN])
        raise InputError(
            f"Run {manifest.run} cannot be resumed, since its trials would not be alike:{lines}\n"
            "Undo that, or start a new run. After mending an oracle, run `armslength regrade`."
        )


def _changed_inputs(study: Study, store: RunStore) -> list[str]:
    before = parse_toml("study.toml", store.inputs["study.toml"].read(), StudyConfig)
    if store.manifest.regrades:
        before = before.model_copy(
            update={key: getattr(study.config, key) for key in ("robustness", "checks")}
        )
    keys = [key for key, value in before if value != getattr(study.config, key)]
    files = store.manifest.drift(Manifest.of(study.inputs))
    return [
        *(f"changed: '{key}' in study.toml" for key in keys if key not in FREE_TO_CHANGE),
        *(line for line in files if line != "changed: study.toml"),
    ]


def resume_run(
    root: Path,
    study: Study,
    name: Path | None,
    chosen: Choices,
    choice: EngineChoice,
    progress: Progress,
) -> tuple[Results, Path]:
    """Each choice but the budget is empty, or agrees with the run."""
    require_git()
    with RunStore.open(root, name) as store:
        manifest, study = store.manifest, store.replaced_study or study
        if manifest.search and not chosen.ledger:  # its budget is the whole search's
            raise InputError(
                f"That run ends a search. Use `armslength search --resume {manifest.run}`."
            )
        manifest.search = chosen.ledger.search if chosen.ledger else None
        study = as_it_began(root, study, manifest, progress)
        manifest.agent = without_values(manifest.agent)
        _refuse_changes(manifest, _changed_inputs(study, store))
        for warning in recover(store):  # under the budget that it had so far
            progress.warn(warning)
        manifest.budget_usd = chosen.budget_usd or manifest.budget_usd
        study, plan = stored_plan(study, manifest)
        _refuse_changes(manifest, _conflicts(study, plan, chosen))
        progress.notify(f"Resuming {manifest.run}")
        providers = find_providers(study, plan, progress, needs_key=not choice.scheduler)
        choice = stored_choice(choice, manifest)
        with (
            open_bench(root, study.trees, choice, progress.notify) as bench,
            open_cluster(choice, bench, study, plan, progress) as cluster,
        ):
            bench.engine.remove_abandoned()
            remove_abandoned_scratch()
            prepared = Preparation(bench, study, plan, progress)
            now, then = prepared.setup(), manifest.setup
            now.images = then.images | now.images  # a budget may have left tasks out
            shared = ("sandbox", "architecture", "agent_build", "images")
            differing = [key for key in shared if getattr(now, key) != getattr(then, key)]
            _refuse_changes(
                manifest, [f"changed: the {key.replace('_', ' ')}" for key in differing]
            )
            prepare_agent(bench, plan.agent, study.agent_files, prepared.environments)
            trials = open_trials(store, prepared.validated_specs(must_be_sound=False))
            excluded = {exclusion.task for exclusion in study.config.exclude}
            within = (
                due(trials, manifest.looks) if manifest.looks and manifest.looks.ended else trials
            )
            wanted = [t for t in within if not (t.is_settled or t.spec.task.name in excluded)]
            unpaid = sum(not trial.has_work for trial in wanted)
            if manifest.judging and unpaid:
                progress.warn("this run is unblinded, so new trials can never be judged")
            if plan.model and unpaid and not progress.confirm(plan, unpaid):
                raise InputError("Nothing was run.")
            manifest.notional |= bool(unpaid and is_subscription(providers, cluster))
            store.save_manifest()
            execution = Execution(prepared, store, trials, providers, cluster)
            return execution.finish(wanted), store.folder


def _conflicts(study: Study, plan: Plan, chosen: Choices) -> list[str]:
    tasks = (
        select_tasks(study, chosen.tasks, chosen.suites) if chosen.tasks or chosen.suites else []
    )
    arms = sorted(arm.name for arm in plan.arms if arm.name not in plan.generated)
    given_and_had: dict[str, tuple[object, object]] = {
        "model": (chosen.model, plan.model),
        "agent": (chosen.agent, plan.agent.kind),
        "repeat": (chosen.repeats, plan.repeats),
        "trial-budget": (chosen.trial_budget_usd, plan.trial_budget_usd),
        "arm": (sorted(set(chosen.arms)), arms),
        "task": (sorted(task.name for task in tasks), sorted(task.name for task in plan.tasks)),
        "until-decided": (chosen.until_decided and "given", plan.looks and "given"),
        **{kind: ("given", kind in plan.generated and "given") for kind in chosen.generated},
    }
    return [
        f"--{flag} is {given}, and was {had or 'not given'}"
        for flag, (given, had) in given_and_had.items()
        if given and given != had
    ]
