"""Starting a search, or resuming one: all that is checked and asked before it spends."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from armslength import trees
from armslength.agents import AGENTS
from armslength.agents.command import CommandAgent
from armslength.audit import screening
from armslength.errors import InputError
from armslength.gateway.providers import Providers
from armslength.generated_study import agent_of
from armslength.loading.load import load_study
from armslength.report.live_progress import TerminalProgress
from armslength.report.sizing import reach
from armslength.results.records import Results
from armslength.results.search_records import Search, SearchState
from armslength.run.checks.agent_check import prepare_agent
from armslength.run.checks.provider_check import find_providers
from armslength.run.planning.plan import Choices, Plan, make_plan
from armslength.run.preparation import Preparation
from armslength.run.stored.store import locked, new_run_name
from armslength.search.candidates import Candidates
from armslength.search.copied_text import find_copy
from armslength.search.evaluation import Evaluator
from armslength.search.search_folder import SearchFolder, tuned_on
from armslength.search.search_steps import run_search
from armslength.search.split import split_tasks
from armslength.storage import remove_abandoned_scratch
from armslength.study.config import DEFAULT_AGENT, AgentConfig, AgentKind, Limits
from armslength.study.model import Study
from armslength.study.parsing import choices
from armslength.trees import Tree
from armslength.workbench.environment import Environment
from armslength.workbench.opening import EngineChoice, open_workbench, require_git
from armslength.workbench.workbench import Workbench

USUAL_MINUTES = 240


@dataclass(frozen=True)
class SearchChoices:
    """What the user asked of a search, beside the choices of any run."""

    author: AgentKind | None = None
    author_model: str | None = None
    author_command: str | None = None
    reference: Path | None = None
    held_out: int | None = None
    seed: int | None = None
    patience: int = 2


def start_search(
    root: Path,
    study: Study,
    chosen: Choices,
    wanted: SearchChoices,
    minutes: float | None,
    engine: EngineChoice,
    progress: TerminalProgress,
) -> tuple[Results, Path]:
    """Run a new search, and return its results and its folder."""
    require_git()
    start = _starting_arm(study, chosen)
    seed = study.config.seed if wanted.seed is None else wanted.seed
    development, held_out = split_tasks(study, chosen.suites, wanted.held_out, seed)
    _, plan = make_plan(study, chosen, None)
    author, author_files = _author(plan, wanted)
    author_model = wanted.author_model or chosen.model
    if author_model and plan.rehearsal:
        raise InputError("--author-model would pay to tune a rehearsal. Add --model.")
    if author_model and not chosen.budget_usd:
        raise InputError("A search spends until it is stopped. Give it a --budget.")
    search = Search(
        start=start,
        development=development,
        held_out=held_out,
        seed=seed,
        author=author.kind,
        author_model=author_model,
        budget_usd=chosen.budget_usd if author_model else None,
        deadline=datetime.now(UTC),  # set again once the user has agreed
        patience=wanted.patience,
        seen_before=tuned_on(root, held_out),
    )
    candidates = _candidates(study, search, chosen.agent)
    _refuse_held_out_text(study, search, candidates, author_files)

    with open_workbench(root, study.trees, engine, progress.notify) as workbench:
        state = SearchState(
            search=search,
            author=author,
            agent=chosen.agent,
            model=chosen.model,
            repeats=plan.repeats,
            sandbox=workbench.engine.name,
            image=engine.named_image,
        )
        providers = _check_setup(candidates, state, author_files, workbench, progress)
        minutes = minutes or USUAL_MINUTES
        if author_model and not _confirm(candidates, state, minutes, progress):
            raise InputError("Nothing was run.")
        search.deadline = datetime.now(UTC) + timedelta(minutes=minutes)
        name = f"{new_run_name(rehearsal=False)}-search"
        if plan.rehearsal:
            name += "-rehearsal"
        folder = SearchFolder.create(root / "results" / name, state, study.inputs, author_files)
        with locked(folder.own):
            evaluator = Evaluator(folder, candidates, workbench, progress)
            return run_search(evaluator, study.config, providers), folder.run


def resume_search(
    root: Path,
    name: Path | None,
    chosen: Choices,
    wanted: SearchChoices,
    minutes: float | None,
    jobs: int | None,
    progress: TerminalProgress,
) -> tuple[Results, Path]:
    """With the study as it was. Only what is given replaces its budget or its deadline."""
    with locked(SearchFolder.find(root, name).own):
        folder = SearchFolder.find(root, name)  # again, since it may have changed before the lock
        state = folder.state
        search = state.search
        study = load_study(folder.study_inputs)
        _refuse_changes(state, chosen, wanted)
        if search.author_model and not progress.ask(f"Go on paying for {folder.run.name}?"):
            raise InputError("Nothing was run.")
        if search.budget_usd and chosen.budget_usd:
            search.budget_usd = chosen.budget_usd
        if minutes:
            search.deadline = datetime.now(UTC) + timedelta(minutes=minutes)
        folder.save()

        engine = EngineChoice(state.sandbox, state.image, jobs)
        with open_workbench(root, study.trees, engine, progress.notify) as workbench:
            workbench.engine.remove_abandoned()
            remove_abandoned_scratch()
            candidates = _candidates(study, search, state.agent)
            providers = _check_setup(candidates, state, folder.author_files, workbench, progress)
            evaluator = Evaluator(folder, candidates, workbench, progress)
            return run_search(evaluator, study.config, providers), folder.run


def _starting_arm(study: Study, chosen: Choices) -> str:
    [start] = chosen.arms or [study.control]
    if start not in study.arms:
        raise InputError(f"--arm: arms/ has no arm '{start}'. {choices(start, study.arms)}")
    if study.arms[start].by_task:
        raise InputError(f"arms/{start} differs by task, and a search has one layer. Name another.")
    if study.arms[start].agent or study.arms[start].model:
        raise InputError(
            f"arms/{start} has its own agent or model, and a search tests those of --agent and "
            "--model. Give them there, and start from an arm that names neither."
        )
    return start


def _author(plan: Plan, wanted: SearchChoices) -> tuple[AgentConfig, Tree]:
    """Its settings, and the files that it finds at /agent."""
    if wanted.author == CommandAgent.kind and not wanted.author_command:
        raise InputError("--author command needs its command. Add --author-command 'bash run.sh'.")
    # A user's own agent was written to solve tasks, and may be of no use as an author.
    usual = plan.agent.kind if AGENTS[plan.agent.kind].is_known else DEFAULT_AGENT
    settings, inputs = agent_of(wanted.author or usual, wanted.author_command)
    files = trees.subtree(inputs, "agent")
    if wanted.reference:
        if not wanted.reference.is_dir():
            raise InputError(f"--reference: {wanted.reference} is not a folder. Name a folder.")
        files |= trees.under("reference", trees.read_directory(wanted.reference))
    return AgentConfig(**settings["agent"]), files


def _candidates(study: Study, search: Search, agent: AgentKind | None) -> Candidates:
    tasks = [*search.development, *search.held_out]
    return Candidates(study, search.start, tasks, agent or study.config.agent.kind)


def _refuse_held_out_text(
    study: Study, search: Search, candidates: Candidates, author_files: Tree
) -> None:
    reference = trees.subtree(author_files, "reference")
    held_out = [study.tasks[name] for name in search.held_out]
    path = find_copy(reference, held_out, study.trees, candidates.start)
    if path:
        raise InputError(f"--reference: {path} has the text of a held-out task. Take it out.")


def _plan_of(candidates: Candidates, state: SearchState, tasks: list[str]) -> tuple[Study, Plan]:
    """A run of the starting layer on these tasks."""
    chosen = Choices(
        tasks=tasks,
        repeats=state.repeats,
        agent=state.agent,
        model=state.model,
        budget_usd=state.search.budget_usd,
    )
    return make_plan(candidates.study(), chosen, None)


def _check_setup(
    candidates: Candidates,
    state: SearchState,
    author_files: Tree,
    workbench: Workbench,
    progress: TerminalProgress,
) -> Providers | None:
    """Check all that could stop the final evaluation, and return who pays for the author."""
    search = state.search
    study, plan = _plan_of(candidates, state, [*search.development, *search.held_out])
    authors_plan = replace(plan, agent=state.author, model=search.author_model)
    providers = find_providers(study, authors_plan, progress)
    find_providers(study, plan, progress)
    if providers:
        screening.refuse_keys(replace(study, inputs=author_files), providers.accounts.values())
    screening.refuse_oracle_text(study, plan.tasks, plan.arms)

    workbench = replace(workbench, trees=study.trees)
    Preparation(workbench, study, plan, progress).check_for_new_run()
    environments = {"the author": Environment(workbench.engine.resolve_image(None), Limits())}
    prepare_agent(workbench, state.author, study.trees.add(author_files), environments)
    return providers


def _confirm(
    candidates: Candidates, state: SearchState, minutes: float, progress: TerminalProgress
) -> bool:
    search = state.search
    _, plan = _plan_of(candidates, state, search.held_out)
    final_evaluation = replace(plan, arms=plan.arms * 2)
    progress.notify(reach(final_evaluation).words)
    progress.notify(
        f"The author is {search.author} with {search.author_model}. Each attempt has "
        f"{len(search.development) * state.repeats} trials, and the final evaluation "
        f"{2 * len(search.held_out) * state.repeats}. The search may use all of "
        f"${search.budget_usd:g} and {minutes:g} minutes."
    )
    return progress.ask("Start it?")


def _refuse_changes(state: SearchState, chosen: Choices, wanted: SearchChoices) -> None:
    search = state.search
    now_and_before: dict[str, tuple[object, object]] = {
        "arm": (next(iter(chosen.arms), None), search.start),
        "repeat": (chosen.repeats, state.repeats),
        "agent": (chosen.agent, state.agent),
        "model": (chosen.model, state.model),
        "author": (wanted.author, search.author),
        "author-model": (wanted.author_model, search.author_model),
        "seed": (wanted.seed, search.seed),
    }
    for flag, (now, before) in now_and_before.items():
        if now not in (None, before):
            raise InputError(f"--{flag} is {now}, and was {before or 'not given'}. Leave it out.")
