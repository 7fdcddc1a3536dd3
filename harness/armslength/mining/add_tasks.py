"""Mined tasks, added to a study."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from armslength import trees
from armslength.errors import InputError
from armslength.generated_study import new_study, toml
from armslength.layers.in_repository import AT_THE_ROOT, find_layer
from armslength.loading.inputs import read_inputs
from armslength.loading.load import load_study
from armslength.loading.secret_rule import without_secrets
from armslength.mining.history import History
from armslength.mining.miner import Miner, MiningOptions, MiningResult
from armslength.mining.rewriting import Rewriter
from armslength.report.live_progress import TerminalProgress
from armslength.report.numbers import dollars
from armslength.run.progress import Progress
from armslength.storage import scratch_directory, write_atomically
from armslength.study.ignored import ignored_files
from armslength.study.model import Study
from armslength.trees import Entry, Tree
from armslength.workbench.opening import EngineChoice, open_workbench

# A study needs a task to load, and a layer needs one to be rehearsed on.
ANY_TASK = {
    "benchmarks/any/task.toml": toml({"judged": True}),
    "benchmarks/any/issue.md": Entry.of(b"Write one file.\n"),
}


def with_any_task(inputs: Tree) -> Study:
    return load_study(trees.overlay(inputs, ANY_TASK))


@contextmanager
def open_history(path: Path) -> Iterator[History]:
    with scratch_directory() as scratch, closing(History(path, scratch)) as history:
        yield history


def working_layer(history: History, progress: Progress) -> Tree:
    layer, notes = find_layer(history.work_tree(*AT_THE_ROOT))
    for note in notes:
        progress.warn(note)
    return without_secrets(layer, ignored_files(history.root, layer), progress.warn)


def write_notes(mined: MiningResult, root: Path) -> None:
    write_atomically(root / "pins.txt", mined.pins)
    write_atomically(root / "dropped.txt", mined.log())


def mine_into(
    root: Path,
    repository: Path,
    wanted: MiningOptions,
    setup: str | None,
    model: str | None,
    budget: float | None,
    choice: EngineChoice,
    progress: TerminalProgress,
) -> MiningResult:
    with open_history(repository) as history:
        present = read_inputs(root) if (root / "study.toml").exists() else {}
        inputs = dict(present or new_study(root, setup))
        if not present and (layer := working_layer(history, progress)):
            inputs |= trees.under("arms/layer/files", layer)
        study = with_any_task(inputs)
        if setup and setup not in study.setup:
            raise InputError(
                f"{root} is a study already. Put --setup in its study.toml, as 'setup'."
            )
        rewriter = Rewriter(model, budget, study.config) if model else None
        if rewriter:
            progress.notify(f"Upstream: {rewriter.account.describe()}")
            if not progress.ask(f"Pay {model} for one request for each valid task?"):
                raise InputError("Nothing was mined.")
        known = {task.config.commit or "" for task in study.tasks.values()}
        with open_workbench(root, study.trees, choice, progress.notify) as workbench:
            try:
                mined = Miner(history, wanted, study, workbench, progress).mine(known, rewriter)
            finally:
                if rewriter:
                    progress.notify(
                        f"The model-written prompts cost {dollars(rewriter.usage.cost_usd)}."
                    )
        new = {p: e for p, e in trees.files({**inputs, **mined.inputs}).items() if p not in present}
        root.mkdir(parents=True, exist_ok=True)
        trees.write_directory(new, root)
        write_notes(mined, root)
    return mined
