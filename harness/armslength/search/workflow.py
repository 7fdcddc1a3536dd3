"""A whole search: check, ask, score the starting layer, let the author work, evaluate once."""

import shutil
import time
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from armslength import trees
from armslength.audit import screening
from armslength.errors import InputError, Interrupted, SandboxError
from armslength.gateway.money import Budget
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
from armslength.search.allowance import ROOM, Allowance
from armslength.search.author import Author
from armslength.search.author_commands import AuthorCommands
from armslength.search.candidates import Candidates
from armslength.search.evaluation import Evaluator, outcome
from armslength.search.search_folder import SearchFolder, tuned_on
from armslength.search.split import split_tasks
from armslength.storage import remove_abandoned_scratch
from armslength.study.config import AgentConfig, AgentKind, Limits
from armslength.study.model import Study
from armslength.study.parsing import choices
from armslength.trees import Tree
from armslength.trial.git_repository import patch_between
from armslength.workbench.environment import Environment
from armslength.workbench.opening import EngineChoice, open_workbench, require_git
from armslength.workbench.parallel import signals_cancel
from armslength.workbench.workbench import Workbench

PATCH = "layer.patch"
USUAL_MINUTES = 240


@dataclass(frozen=True)
class Wanted:
    """What the user asked for, beside the choices of any run."""

    author: AgentKind | None = None
    author_model: str | None = None
    author_command: str | None = None
    reference: Path | None = None
    held_out: int | None = None
    seed: int | None = None
    patience: int = 2


def _author(plan: Plan, wanted: Wanted) -> tuple[AgentConfig, Tree]:
    """Its settings, and the files that it finds at /agent."""
    if wanted.author == "command" and not wanted.author_command:
        raise InputError("--author command needs its command. Add --author-command 'bash run.sh'.")
    usual = plan.agent.kind if plan.agent.kind != "command" else "claude"
    settings, own = agent_of(wanted.author or usual, wanted.author_command)
    files = trees.subtree(own, "agent")
    if wanted.reference:
        if not wanted.reference.is_dir():
            raise InputError(f"--reference: {wanted.reference} is no folder. Name one.")
        files |= trees.under("reference", trees.read_directory(wanted.reference))
    return AgentConfig(**settings["agent"]), files


def _author_account(
    study: Study, state: SearchState, plan: Plan, progress: TerminalProgress
) -> Providers | None:
    paying = replace(plan, agent=state.author, model=state.search.author_model)
    return find_providers(study, paying, progress)


def _candidates(study: Study, search: Search, agent: AgentKind | None) -> Candidates:
    tasks = [*search.development, *search.held_out]
    return Candidates(study, search.start, tasks, agent or study.config.agent.kind)


def _planned(study: Study, state: SearchState, *tasks: str) -> tuple[Study, Plan]:
    search = state.search
    chosen = Choices(
        tasks=tasks,
        repeats=state.repeats,
        agent=state.agent,
        model=state.model,
        budget_usd=search.budget_usd,
    )
    return make_plan(_candidates(study, search, state.agent).study(), chosen, None)


def start_search(
    root: Path,
    study: Study,
    chosen: Choices,
    wanted: Wanted,
    minutes: float | None,
    choice: EngineChoice,
    progress: TerminalProgress,
) -> tuple[Results, Path]:
    require_git()
    [start] = chosen.arms or [study.control]
    if start not in study.arms:
        raise InputError(f"--arm: arms/ has no arm '{start}'. {choices(start, study.arms)}")
    if study.arms[start].by_task:
        raise InputError(f"arms/{start} differs by task, and a search has one layer. Name another.")
    seed = study.config.seed if wanted.seed is None else wanted.seed
    development, held_out = split_tasks(study, chosen.suites, wanted.held_out, seed)
    plan = make_plan(study, chosen, None)[1]
    author, files = _author(plan, wanted)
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
        deadline=datetime.now(UTC),
        patience=wanted.patience,
        seen_before=tuned_on(root, held_out),
    )
    leaking = _candidates(study, search, chosen.agent).copier
    if path := leaking(trees.subtree(files, "reference"), (study.tasks[t] for t in held_out)):
        raise InputError(f"--reference: {path} has the text of a held-out task. Take it out.")
    with open_workbench(root, study.trees, choice, progress.notify) as workbench:
        state = SearchState(
            search=search,
            author=author,
            agent=chosen.agent,
            model=chosen.model,
            repeats=plan.repeats,
            sandbox=workbench.engine.name,
            image=choice.named_image,
        )
        providers = _check(study, state, files, workbench, progress)
        minutes = minutes or USUAL_MINUTES
        if author_model and not _confirm(study, state, minutes, progress):
            raise InputError("Nothing was run.")
        search.deadline = datetime.now(UTC) + timedelta(minutes=minutes)
        folder = SearchFolder.create(root / "results" / _name(plan), state, study.inputs, files)
        with locked(folder.own):
            return _carry_on(folder, study, workbench, providers, progress), folder.run


def _name(plan: Plan) -> str:
    return new_run_name(False) + "-search" + ("-rehearsal" if plan.rehearsal else "")


def _check(
    study: Study, state: SearchState, files: Tree, workbench: Workbench, progress: TerminalProgress
) -> Providers | None:
    """All that could stop the final evaluation, before anything is spent."""
    own, plan = _planned(study, state, *state.search.development, *state.search.held_out)
    providers = _author_account(own, state, plan, progress)
    find_providers(own, plan, progress)
    if providers:
        screening.refuse_keys(replace(own, inputs=files), providers.accounts.values())
    screening.refuse_oracle_text(own, plan.tasks, plan.arms)
    workbench = replace(workbench, trees=own.trees)
    Preparation(workbench, own, plan, progress).check_for_new_run()
    usual = {"the author": Environment(workbench.engine.resolve_image(None), Limits())}
    prepare_agent(workbench, state.author, own.trees.add(files), usual)
    return providers


def _confirm(study: Study, state: SearchState, minutes: float, progress: TerminalProgress) -> bool:
    search = state.search
    plan = _planned(study, state, *state.search.held_out)[1]
    progress.notify(reach(replace(plan, arms=plan.arms * 2))[0])
    progress.notify(
        f"The author is {search.author} with {search.author_model}. Each attempt has "
        f"{len(search.development) * state.repeats} trials, and the final evaluation "
        f"{2 * len(search.held_out) * state.repeats}. The search may use all of "
        f"${search.budget_usd:g} and {minutes:g} minutes."
    )
    return progress.ask("Start it?")


def resume_search(
    root: Path,
    name: Path | None,
    chosen: Choices,
    wanted: Wanted,
    minutes: float | None,
    jobs: int | None,
    progress: TerminalProgress,
) -> tuple[Results, Path]:
    """With the study as it was. Only what is given replaces its budget or its deadline."""
    with locked(SearchFolder.find(root, name).own):
        folder = SearchFolder.find(root, name)
        state = folder.state
        search = folder.state.search
        study = load_study(folder.kept("study"))
        _refuse_changes(state, chosen, wanted)
        if search.author_model and not progress.ask(f"Go on paying for {folder.run.name}?"):
            raise InputError("Nothing was run.")
        search.budget_usd = search.budget_usd and (chosen.budget_usd or search.budget_usd)
        search.deadline = (
            datetime.now(UTC) + timedelta(minutes=minutes) if minutes else search.deadline
        )
        folder.save()
        choice = EngineChoice(state.sandbox, state.image, jobs)
        with open_workbench(root, study.trees, choice, progress.notify) as workbench:
            workbench.engine.remove_abandoned()
            remove_abandoned_scratch()
            providers = _check(study, state, folder.kept("author"), workbench, progress)
            return _carry_on(folder, study, workbench, providers, progress), folder.run


def _refuse_changes(state: SearchState, chosen: Choices, wanted: Wanted) -> None:
    search = state.search
    given_and_had: dict[str, tuple[object, object]] = {
        "arm": (next(iter(chosen.arms), None), search.start),
        "repeat": (chosen.repeats, state.repeats),
        "agent": (chosen.agent, state.agent),
        "model": (chosen.model, state.model),
        "author": (wanted.author, search.author),
        "author-model": (wanted.author_model, search.author_model),
        "seed": (wanted.seed, search.seed),
    }
    for flag, (given, had) in given_and_had.items():
        if given not in (None, had):
            raise InputError(f"--{flag} is {given}, and was {had or 'not given'}. Leave it out.")


def _carry_on(
    folder: SearchFolder,
    study: Study,
    workbench: Workbench,
    providers: Providers | None,
    progress: TerminalProgress,
) -> Results:
    """From wherever the state stands."""
    state, search = folder.state, folder.state.search
    evaluator = Evaluator(folder, _candidates(study, search, state.agent), workbench, progress)
    for attempt in folder.attempts:  # after a crash, the state's figure is too low
        attempt.cost_usd = folder.cost_of(attempt)
    allowance = Allowance(folder, Budget(None, folder.author_cost))
    progress.notify(
        f"Search {folder.run.name}: {len(search.development)} development tasks, "
        f"{len(search.held_out)} held out"
    )
    try:
        with (
            signals_cancel(workbench.cancel),
            closing(AuthorCommands(evaluator, allowance)) as commands,
        ):
            if search.chosen is None:
                _score_start(evaluator, allowance)
                for attempt in (each for each in state.attempts if each.status == "running"):
                    commands.evaluate(attempt)
                    progress.notify(outcome(attempt))
                allowance.lend(0)
                Author(evaluator, allowance, commands, study.config, providers).work()
            _choose(folder, allowance)
        _write_winner(folder, evaluator.candidates)
        progress.notify(f"Attempt {search.chosen} now meets the held-out tasks, once")
        return evaluator.final(allowance.unspent_usd if state.model else None)
    except (Interrupted, SandboxError) as error:
        search.author_cost_usd = folder.author_cost
        why = "it was interrupted" if isinstance(error, Interrupted) else str(error).rstrip(".")
        progress.warn(f"{why}. To go on: armslength search --resume {folder.run.name}")
        rehearsal = folder.run.name.endswith("-rehearsal")
        return Results(
            run=folder.run.name,
            rehearsal=rehearsal,
            stopped=why,
            search=search,
            trials=[],
            attempts=state.attempts,
        )
    finally:
        if providers:
            workbench.gateway.wait_for(providers.close())


def _score_start(evaluator: Evaluator, allowance: Allowance) -> None:
    """It is the first estimate of cost and time, and what the author first learns from."""
    folder, baseline = evaluator.folder, evaluator.folder.state.search.baseline
    if baseline.status == "scored":
        return
    search = folder.state.search
    # Past this share, no attempt could follow it and leave enough for the final evaluation.
    share = 1 / (1 + ROOM * (1 + 2 * len(search.held_out) / len(search.development)))
    dollars = share * (search.budget_usd or 0) - baseline.cost_usd if folder.state.model else None
    evaluator.attempt(baseline, dollars, search.deadline.timestamp() - time.time())
    folder.save()
    if baseline.score is None:
        raise SandboxError(
            f"{outcome(baseline)}. More --minutes or --budget may mend that. A task that fails "
            "every time needs [[exclude]] in study.toml, and a new search"
        )
    evaluator.progress.notify(outcome(baseline))


def _choose(folder: SearchFolder, allowance: Allowance) -> None:
    search = folder.state.search
    if search.chosen is None:
        if not folder.scored:
            more = (
                f": {allowance.shortage}. Raise --budget or --minutes" if allowance.shortage else ""
            )
            raise SandboxError(f"no attempt has a score{more}")
        search.chosen = max(folder.scored, key=lambda attempt: attempt.score or 0).attempt
    search.author_cost_usd = round(folder.author_cost, 10)
    folder.save()


def _write_winner(folder: SearchFolder, candidates: Candidates) -> None:
    layer = folder.kept(f"layer-{folder.state.search.chosen}")
    arms = folder.run / "arms"
    shutil.rmtree(arms, ignore_errors=True)
    arms.mkdir()
    trees.write_directory(trees.under(candidates.winner, candidates.arm(layer)), arms)
    before, after = (trees.subtree(each, "files") for each in (candidates.start, layer))
    if patch := patch_between(before, after):
        (folder.run / PATCH).write_bytes(patch)
