"""Mined tasks, added to a study."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from armslength import trees
from armslength.agents import all_places
from armslength.errors import InputError
from armslength.gateway.asking import DirectClient
from armslength.gateway.money import Budget
from armslength.gateway.paid_model import PaidModel
from armslength.generated_study import new_study, toml
from armslength.layers.in_repository import find_layer
from armslength.loading.inputs import read_inputs
from armslength.loading.load import load_study
from armslength.loading.plugin_copies import PluginCopies, PluginFlags
from armslength.loading.secret_rule import without_secrets
from armslength.mining.history import History
from armslength.mining.miner import Miner
from armslength.mining.mining_options import MiningOptions
from armslength.mining.mining_result import MiningResult
from armslength.mining.no_oracle_miner import NoOracleMiner
from armslength.mining.no_tasks import NoTasks
from armslength.mining.pins import format_pins, wants_no_oracle
from armslength.mining.prompts.rewriting import Rewriter
from armslength.report.live_progress import TerminalProgress
from armslength.report.numbers import dollars
from armslength.run.progress import Progress
from armslength.storage import scratch_directory, write_atomically
from armslength.study.ignored import ignored_files
from armslength.study.model import Study
from armslength.trees import Entry, Tree
from armslength.workbench.opening import EngineChoice, open_workbench

# A study needs a task to load, and a layer needs one to be rehearsed on.
ANY_TASK_FILE = "benchmarks/any/task.toml"
ANY_SETTINGS = {"judged": True}
ANY_TASK = {
    ANY_TASK_FILE: toml(ANY_SETTINGS),
    "benchmarks/any/issue.md": Entry.of(b"Write one file.\n"),
}
WITHOUT_ORACLE = "For tasks that show rules and cost, but not correctness, give --no-oracle."


def with_any_task(inputs: Tree, *its_own: Tree) -> Study:
    """Load a study that may have no task yet, by adding a placeholder."""
    return load_study(trees.overlay(inputs, ANY_TASK, *its_own))


@contextmanager
def open_history(path: Path, rules_file: Path | None = None) -> Iterator[History]:
    with scratch_directory() as scratch, closing(History(path, scratch, rules_file)) as history:
        yield history


def working_layer(history: History, progress: Progress) -> Tree:
    """The layer as it is on disk now, committed or not."""
    layer, notes = find_layer(history.work_tree(*all_places().in_project))
    for note in notes:
        progress.warn(note)
    return without_secrets(layer, ignored_files(history.root, layer), progress.warn)


def write_notes(mined: MiningResult, root: Path) -> None:
    write_atomically(root / "pins.txt", format_pins(mined.kept, mined.has_oracle))
    write_atomically(root / "dropped.txt", mined.dropped_log())


def mine_into(
    root: Path,
    repository: Path,
    options: MiningOptions,
    setup: str | None,
    model: str | None,
    budget: float | None,
    choice: EngineChoice,
    progress: TerminalProgress,
    plugins: PluginFlags,
) -> MiningResult:
    """Add tasks to the study at `root`, which is made if there is none."""
    with open_history(repository) as history:
        existing: Tree = {}
        if (root / "study.toml").exists():
            existing = read_inputs(root)
        inputs = existing or _study_of_layer(root, setup, history, plugins, progress)
        study = with_any_task(inputs)
        if setup and setup not in study.setup:
            raise InputError(
                f"{root} is already a study, so --setup cannot be used. "
                "Set 'setup' in its study.toml instead."
            )
        no_oracle = wants_no_oracle(options, history)
        _refuse_other_kind(root, study, no_oracle, model)
        rewriter = None
        if model:
            rewriter = _confirmed_rewriter(model, budget, study, progress)

        known = {task.config.commit or "" for task in study.tasks.values()}
        with open_workbench(root, study.trees, choice, progress.notify) as workbench:
            try:
                if no_oracle:
                    mined = NoOracleMiner(history, options, study, workbench, progress).mine(known)
                else:
                    miner = Miner(history, options, study, workbench, progress)
                    mined = miner.mine(known, rewriter)
            except NoTasks as error:
                raise InputError(f"{error}\n\n{WITHOUT_ORACLE}") from None
            finally:
                if rewriter:
                    cost = dollars(rewriter.usage.cost_usd)
                    progress.notify(f"The model-written prompts cost {cost}.")
                    for note in rewriter.notes():
                        progress.warn(note)

        files = trees.files({**inputs, **mined.inputs})
        new_files = {path: entry for path, entry in files.items() if path not in existing}
        root.mkdir(parents=True, exist_ok=True)
        trees.write_directory(new_files, root)
        write_notes(mined, root)
    return mined


def _refuse_other_kind(root: Path, study: Study, no_oracle: bool, model: str | None) -> None:
    if no_oracle and model:
        raise InputError("--model writes prompts to fit tests, and these tasks have none. Omit it.")
    mined = [task for task in study.tasks.values() if task.config.commit]
    if any(task.has_oracle == no_oracle for task in mined):
        kind = "with tests" if no_oracle else "with no oracle"
        raise InputError(
            f"{root} has mined tasks {kind}, and the two kinds answer different questions. Name a "
            "new folder with --study DIR."
        )


def _study_of_layer(
    root: Path, setup: str | None, history: History, plugins: PluginFlags, progress: Progress
) -> Tree:
    """A new study, with the repository's layer as an arm if it has one."""
    inputs = new_study(root, setup)
    layer = working_layer(history, progress)
    if layer:
        copies = PluginCopies(plugins, progress.warn, progress.notify, history.root)
        enabled = copies.enabled_by(layer, history.work_tree())
        inputs |= trees.under("arms/layer", copies.arm_folders(enabled))
        inputs |= trees.under("arms/layer/files", layer)
    return inputs


def _confirmed_rewriter(
    model: str, budget: float | None, study: Study, progress: TerminalProgress
) -> Rewriter:
    client = DirectClient(model)
    paid = PaidModel(client, study.config, Budget(budget), most_retries=0)
    paid.require_price()
    progress.notify(f"Upstream: {client.account.describe()}")
    if not progress.ask(f"Pay {model} for two to four requests for each valid task?"):
        raise InputError("Nothing was mined.")
    return Rewriter(paid)
