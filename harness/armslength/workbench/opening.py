"""Choosing an engine, and opening a workbench on it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from armslength.errors import SetupError
from armslength.gateway.gateway_server import Gateway
from armslength.sandbox.choose import open_engine
from armslength.sandbox.engine import Engine, Notify
from armslength.storage import scratch_directory
from armslength.study.model import TreeStore
from armslength.workbench.repositories import Repositories
from armslength.workbench.workbench import Workbench

MEMORY_OF_A_TRIAL = 2 << 30
MAX_DEFAULT_JOBS = 16


@dataclass(frozen=True)
class EngineChoice:
    """Which engine to run sandboxes on, as the flags chose it."""

    sandbox: str | None = None
    image: str | None = None
    jobs: int | None = None
    scheduler: str | None = None  # a Dask cluster's, whose workers run the trials

    @property
    def named_image(self) -> str | None:
        return self.image or os.environ.get("ARMSLENGTH_IMAGE")


def require_git() -> str:
    git = shutil.which("git")
    if not git:
        raise SetupError("git is not on PATH. Install it with your system's package manager.")
    return git


def usual_jobs(engine: Engine) -> int:
    """A trial mostly waits for the model, but its tests should not wait for a core."""
    fit_in_memory = engine.memory_bytes // MEMORY_OF_A_TRIAL
    jobs = min(engine.cores + 1, fit_in_memory, MAX_DEFAULT_JOBS)
    return max(jobs, 1)


@contextmanager
def open_workbench(
    root: Path, trees: TreeStore, choice: EngineChoice, notify: Notify
) -> Iterator[Workbench]:
    with (
        closing(open_engine(choice.sandbox, choice.image, root, notify)) as engine,
        closing(Gateway()) as gateway,
        scratch_directory() as scratch,
    ):
        jobs = choice.jobs or usual_jobs(engine)
        yield Workbench(engine, trees, jobs, gateway, Repositories(scratch))
