"""The tasks of `compare`: with tests if the repository gives any, and otherwise with no oracle."""

from pathlib import Path

from armslength.compare import repository_setup
from armslength.compare.pull_request import FailConditions
from armslength.compare.repository_setup import CompareOptions
from armslength.errors import InputError
from armslength.mining.add_tasks import with_any_task
from armslength.mining.history import History
from armslength.mining.mining_result import MiningResult
from armslength.mining.no_oracle_miner import NoOracleMiner
from armslength.mining.no_tasks import NoTaskCause, NoTasks
from armslength.mining.pins import wants_no_oracle
from armslength.run.progress import Progress
from armslength.trees import Tree
from armslength.workbench.opening import open_workbench


def mine_or_fall_back(
    history: History,
    root: Path,
    inputs: Tree,
    options: CompareOptions,
    fail_on: FailConditions | None,
    progress: Progress,
) -> MiningResult:
    def without_oracle(why: NoTaskCause | None) -> MiningResult:
        study = with_any_task(inputs)
        with open_workbench(root, study.trees, options.engine, progress.notify) as workbench:
            return NoOracleMiner(history, options.mining, study, workbench, progress, why).mine()

    if wants_no_oracle(options.mining, history):
        return without_oracle(None)
    try:
        return repository_setup.mine_for(history, root, inputs, options, progress)
    except NoTasks as error:
        refusal = _refusal(error.why, options, fail_on)
        if refusal:
            raise InputError(f"{error}\n\nNo trial was run. {refusal}") from None
        progress.warn(f"no commit can be used as a task with tests: {error.why.text}")
        progress.notify("Going on with no oracle: rules and cost, but nothing on correctness.")
        mined = without_oracle(error.why)
        mined.tried_with_tests = error.result
        return mined


def _refusal(why: NoTaskCause, options: CompareOptions, fail_on: FailConditions | None) -> str:
    """Why not to go on unasked. A fault that can be mended must not change what money buys."""
    if fail_on and fail_on.hurts:
        return "With no tests, --fail-on hurts could not tell whether the work gets worse."
    asks_for_tests = options.mining.test_command or options.mining.whole_suite
    counts = options.choices.model or fail_on
    if asks_for_tests or (counts and not why.is_lasting):
        return "To compare rules and cost alone, with nothing on correctness, give --no-oracle."
    return ""
