"""A search's steps: score the starting layer, let the author work, evaluate its choice once."""

import shutil
import time
from contextlib import closing

from armslength import trees
from armslength.errors import Abort, Interrupted, SandboxError
from armslength.gateway.money import Budget
from armslength.gateway.providers import Providers
from armslength.results.records import Results
from armslength.results.usage import Usage
from armslength.run.checks.first_requests import FirstRequests
from armslength.run.planning.solvers import Solver
from armslength.search.allowance import MARGIN, Allowance
from armslength.search.author import Author
from armslength.search.author_commands import AuthorCommands
from armslength.search.candidates import Candidates
from armslength.search.evaluation import Evaluator
from armslength.search.feedback import describe_attempt
from armslength.search.search_folder import SearchFolder
from armslength.study.config import Limits, StudyConfig
from armslength.trees import Tree
from armslength.workbench.environment import Environment
from armslength.workbench.git_repository import patch_between
from armslength.workbench.parallel import signals_cancel

LAYER_PATCH = "layer.patch"


def run_search(evaluator: Evaluator, config: StudyConfig, providers: Providers | None) -> Results:
    """Take the steps that the stored state still lacks. `providers` pay for the author."""
    folder = evaluator.folder
    search = folder.state.search
    progress = evaluator.progress
    for attempt in folder.attempts:  # after a crash, the state's figure is too low
        attempt.cost_usd = folder.cost_of(attempt)
    allowance = Allowance(folder, Budget(None, folder.author_cost))
    progress.notify(
        f"Search {folder.run.name}: {len(search.development)} development tasks, "
        f"{len(search.held_out)} held out"
    )
    try:
        with signals_cancel(evaluator.workbench.cancel):
            if search.chosen is None:
                if providers:
                    _try_authors_model(evaluator, allowance, config, providers)
                _score_starting_layer(evaluator)
                _let_author_work(evaluator, allowance, config, providers)
            chosen = _choose(folder, allowance)
        layer = folder.layer(chosen)
        _write_layer(folder, evaluator.candidates, layer)
        progress.notify(f"Comparing attempt {chosen} with the starting layer on the held-out tasks")
        dollars = allowance.unspent_usd if folder.state.model else None
        return evaluator.compare_on_held_out(layer, dollars)
    except Interrupted:
        return _stopped(evaluator, "it was interrupted")
    except SandboxError as error:
        return _stopped(evaluator, str(error).rstrip("."))
    finally:
        if providers:
            evaluator.workbench.gateway.wait_for(providers.close())


def _try_authors_model(
    evaluator: Evaluator, allowance: Allowance, config: StudyConfig, providers: Providers
) -> None:
    """Before the starting layer is paid for. Each attempt's run tries its own model."""
    state = evaluator.folder.state
    author = Solver(state.author, state.search.author_model)
    tested_agent = state.agent or config.agent.kind
    is_as_tested = author.agent.kind == tested_agent and author.model == state.model
    if is_as_tested or not author.program.is_known:  # a user's program may ask no model
        return

    def add(usage: Usage) -> None:
        state.search.first_requests_usd += usage.charged_usd
        evaluator.folder.save()

    workbench = evaluator.workbench
    first_requests = FirstRequests(
        workbench,
        config,
        evaluator.progress,
        allowance.author_budget,
        is_capped=True,
        on_usage=add,
        agent_variables=providers.agent_variables,
    )
    try:
        first_requests.check(author, Environment(workbench.engine.resolve_image(None), Limits()))
    except Abort as abort:
        raise SandboxError(str(abort)) from None


def _score_starting_layer(evaluator: Evaluator) -> None:
    """It is the first estimate of cost and time, and what the author first learns from."""
    folder = evaluator.folder
    search = folder.state.search
    baseline = folder.baseline
    if baseline.status == "scored":
        return
    dollars = None
    if folder.state.model:
        # Past this share, no attempt could follow it and leave enough for the final evaluation.
        final_size = 2 * len(search.held_out) / len(search.development)
        share = 1 / (1 + MARGIN * (1 + final_size))
        dollars = share * (search.budget_usd or 0) - baseline.cost_usd
    evaluator.score(baseline, dollars, search.deadline.timestamp() - time.time())
    folder.save()
    if baseline.score is None:
        raise SandboxError(
            f"{describe_attempt(baseline)}. More --minutes or --budget may fix that. If a task "
            "fails every time, list it under [[exclude]] in study.toml and start a new search"
        )
    evaluator.progress.notify(describe_attempt(baseline))


def _let_author_work(
    evaluator: Evaluator, allowance: Allowance, config: StudyConfig, providers: Providers | None
) -> None:
    with closing(AuthorCommands(evaluator, allowance)) as commands:
        for attempt in evaluator.folder.state.attempts:
            if attempt.status == "running":  # when the search was stopped
                commands.evaluate(attempt)
                evaluator.progress.notify(describe_attempt(attempt))
        allowance.hold(0)
        Author(evaluator, allowance, commands, config, providers).work()


def _choose(folder: SearchFolder, allowance: Allowance) -> int:
    """The number of the attempt that the author submitted, or else of its best."""
    search = folder.state.search
    if search.chosen is None:
        if not folder.scored:
            message = "no attempt has a score"
            if allowance.shortage:
                message += f": {allowance.shortage}. Raise --budget or --minutes"
            raise SandboxError(message)
        search.chosen = max(folder.scored, key=lambda attempt: attempt.score or 0).attempt
    search.author_cost_usd = round(folder.author_cost, 10)
    folder.save()
    return search.chosen


def _write_layer(folder: SearchFolder, candidates: Candidates, layer: Tree) -> None:
    """For the user to take: as an arm's folder, and as a patch to a repository."""
    arms = folder.run / "arms"
    shutil.rmtree(arms, ignore_errors=True)
    arms.mkdir()
    trees.write_directory(trees.under(candidates.arm_name, candidates.arm(layer)), arms)
    patch = patch_between(trees.subtree(candidates.start, "files"), trees.subtree(layer, "files"))
    if patch:
        (folder.run / LAYER_PATCH).write_bytes(patch)


def _stopped(evaluator: Evaluator, reason: str) -> Results:
    """The results of a search that ended before its final evaluation."""
    folder = evaluator.folder
    name = folder.run.name
    folder.state.search.author_cost_usd = folder.author_cost
    evaluator.progress.warn(f"{reason}. To go on: armslength search --resume {name}")
    return Results(
        run=name,
        rehearsal=name.endswith("-rehearsal"),
        stopped=reason,
        search=folder.state.search,
        trials=[],
        attempts=folder.state.attempts,
    )
