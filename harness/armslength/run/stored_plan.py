"""The plan and the engine that a stored run had, and how today's differ from them."""

from dataclasses import replace

from armslength import trees
from armslength.results.design import Focus
from armslength.results.manifest import Manifest, RunManifest
from armslength.results.run_setup import Setup
from armslength.run.planning.controls import with_controls
from armslength.run.planning.plan import Choices, Plan, triggered_arms
from armslength.run.planning.selection import select_tasks
from armslength.run.stored.store import RunStore
from armslength.sandbox.engine import has_images
from armslength.study.config import StudyConfig
from armslength.study.fixtures import STORE_NAME
from armslength.study.model import Study
from armslength.study.parsing import parse_toml
from armslength.trees import Tree
from armslength.workbench.opening import EngineChoice

# They change nothing that an agent meets or a grade rests on.
FREE_TO_CHANGE = {"exclude", "outages", "prices"}
REPLACED_BY_A_REGRADE = {"robustness", "checks"}
MAX_CHANGES_SHOWN = 20


def stored_plan(study: Study, manifest: RunManifest) -> tuple[Study, Plan]:
    """The study with the run's generated arms, and the run's plan."""
    tasks = {task for task, _, _ in manifest.order}
    arms = {arm for _, arm, _ in manifest.order}
    study = with_controls(study, manifest.generated, sorted(arms), manifest.agent.kind)
    plan = Plan(
        arms=[arm for arm in study.arms.values() if arm.name in arms],
        tasks=[task for task in study.tasks.values() if task.name in tasks],
        repeats=max(manifest.even_rounds.values(), default=1),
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
        focused_rounds=manifest.focus.rounds_left if manifest.focus else 0,
        stored_order=tuple(manifest.order),
    )
    return study, plan


def stored_engine(given: EngineChoice, manifest: RunManifest) -> EngineChoice:
    """The run's sandbox and image, wherever the user names none."""
    sandbox = given.sandbox or manifest.setup.sandbox
    run_image = manifest.image if has_images(sandbox) else None
    return replace(given, sandbox=sandbox, image=given.image or run_image)


def changed_inputs(study: Study, store: RunStore) -> list[str]:
    """One line for each setting or file that is not as the run had it."""
    before = parse_toml("study.toml", store.inputs["study.toml"].read(), StudyConfig)
    may_differ = set(FREE_TO_CHANGE)
    if store.manifest.regrades:
        may_differ |= REPLACED_BY_A_REGRADE
    changes = []
    for key, value in before:
        if key not in may_differ and value != getattr(study.config, key):
            changes.append(f"changed: '{key}' in study.toml")
    inputs = study.inputs
    if store.manifest.is_sized_by_budget:  # a top-up may use tasks that were added since
        added = inputs_of_new_tasks(study, store.manifest, new_tasks(study, store.manifest))
        inputs = {path: entry for path, entry in inputs.items() if path not in added}
    for line in store.manifest.drift(Manifest.of(inputs)):
        if line != "changed: study.toml":
            changes.append(line)
    return changes


def new_tasks(study: Study, manifest: RunManifest) -> set[str]:
    """Those that the study lacked when the run last looked."""
    known = {path.split("/")[1] for path in manifest.files if path.startswith("benchmarks/")}
    return study.tasks.keys() - known


def inputs_of_new_tasks(study: Study, manifest: RunManifest, tasks: set[str]) -> Tree:
    names = {*tasks, *(f"{task}.py" for task in tasks), STORE_NAME} if tasks else set()
    inputs = {}
    for path, entry in trees.files(study.inputs).items():
        match path.split("/"):
            case ["benchmarks" | "oracles", name, *_] if name in names:
                inputs[path] = entry
    return {path: entry for path, entry in inputs.items() if path not in manifest.files}


def changed_setup(before: Setup, now: Setup) -> list[str]:
    changes = []
    if now.sandbox != before.sandbox:
        changes.append("changed: the sandbox")
    if now.architecture != before.architecture:
        changes.append("changed: the architecture")
    arms = before.arms.keys() | now.arms.keys()
    builds = [(before.solver(arm).agent_build, now.solver(arm).agent_build) for arm in arms]
    if any(old != new for old, new in [*builds, (before.agent_build, now.agent_build)]):
        changes.append("changed: the agent build")
    shared = before.images.keys() & now.images.keys()  # a budget leaves tasks out, or adds some
    if any(before.images[task] != now.images[task] for task in shared):
        changes.append("changed: the images")
    return changes


def changed_flags(study: Study, plan: Plan, chosen: Choices, focus: Focus | None) -> list[str]:
    """One line for each flag that is given, and is not as the run had it."""
    given_tasks = []
    if chosen.tasks or chosen.suites:
        given_tasks = [task.name for task in select_tasks(study, chosen.tasks, chosen.suites)]
    run_tasks = [task.name for task in plan.tasks]
    run_arms = [arm.name for arm in plan.arms if arm.name not in plan.generated]
    now_and_before: dict[str, tuple[object, object]] = {
        "model": (chosen.model, plan.model),
        "agent": (chosen.agent, plan.agent.kind),
        "repeat": (chosen.repeats, focus.repeats if focus else plan.repeats),
        "trial-budget": (chosen.trial_budget_usd, plan.trial_budget_usd),
        "arm": (sorted(set(chosen.arms)), sorted(run_arms)),
        "task": (sorted(given_tasks), sorted(run_tasks)),
    }
    changes = []
    for flag, (now, before) in now_and_before.items():
        if now and now != before:
            changes.append(f"--{flag} is {now}, and was {before or 'not given'}")
    if chosen.until_decided and not plan.looks:
        changes.append("--until-decided is given, and was not given")
    for kind in chosen.generated:
        if kind not in plan.generated:
            changes.append(f"--{kind} is given, and was not given")
    return changes
