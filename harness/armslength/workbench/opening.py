"""Opening a study and an engine, in the order that reports a mistake before anything starts."""

import os
import shutil
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from armslength.errors import Interrupted, SetupError
from armslength.gateway.server import Gateway
from armslength.loading.inputs import find_inputs, snapshot
from armslength.loading.load import load_study
from armslength.sandbox.choose import open_engine
from armslength.sandbox.interface import Engine, Notify
from armslength.storage import scratch_directory
from armslength.study.model import Study, TreeStore
from armslength.workbench.bench import Item, Result, Workbench

MEMORY_OF_A_TRIAL = 2 << 30
MOST_USUAL_JOBS = 16
_listening: list[threading.Event] = []  # a search's, and that of the run inside it


@dataclass(frozen=True)
class EngineChoice:
    sandbox: str | None = None
    image: str | None = None
    jobs: int | None = None
    scheduler: str | None = None  # a Dask cluster's, whose workers run the trials

    @property
    def named_image(self) -> str | None:
        return self.image or os.environ.get("ARMSLENGTH_IMAGE")


def require_git() -> str:
    if not (git := shutil.which("git")):
        raise SetupError("git is not on PATH. Install it with your system's package manager.")
    return git


@contextmanager
def open_study(folder: Path | None, notify: Notify) -> Iterator[tuple[Path, Study]]:
    root, inputs, bundled = find_inputs(folder, lambda note: notify(f"warning: {note}"))
    with scratch_directory() as scratch:
        study = load_study(snapshot(inputs, scratch / "inputs.tar"))
        if bundled:
            notify("No study.toml here, so this is the bundled study")
        yield root, study


def usual_jobs(engine: Engine) -> int:
    """A trial mostly waits for the model, but its tests should not wait for a core."""
    return max(min(engine.cores + 1, engine.memory_bytes // MEMORY_OF_A_TRIAL, MOST_USUAL_JOBS), 1)


@contextmanager
def open_bench(
    root: Path, trees: TreeStore, choice: EngineChoice, notify: Notify
) -> Iterator[Workbench]:
    with (
        closing(open_engine(choice.sandbox, choice.image, root, notify)) as engine,
        closing(Gateway()) as gateway,
    ):
        yield Workbench(engine, trees, choice.jobs or usual_jobs(engine), gateway)


def finish_each(
    bench: Workbench,
    work: Callable[[Item], Result],
    items: Iterable[Item],
    done: Callable[[Item, Result], None],
) -> None:
    """As Workbench.each, for work that is of no use in part: Ctrl-C raises Interrupted."""
    with signals_cancel(bench.cancel):
        bench.each(work, items, done)
    if bench.cancel.is_set():
        raise Interrupted


@contextmanager
def signals_cancel(cancel: threading.Event) -> Iterator[None]:
    """While sandboxes are open, Ctrl-C asks workers to stop, so that each can clean up."""
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    # Under nohup, a hang-up is ignored and has to stay so.
    wanted = [n for n in numbers if n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN]
    _listening.append(cancel)
    before = {number: signal.signal(number, _cancel_all) for number in wanted}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        _listening.pop()


def _cancel_all(*_: object) -> None:
    for cancel in _listening:
        cancel.set()
