"""What this machine has and lacks for a run, each lack with its remedy."""

import os
import platform
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from armslength.agents import AGENTS
from armslength.agents.accounts import accounts_of
from armslength.agents.agent import Agent
from armslength.errors import ArmslengthError, InputError, SetupError
from armslength.loading.inputs import find_inputs
from armslength.loading.load import load_study
from armslength.results.manifest import refuse_drift
from armslength.run.checks.agent_check import round_trip
from armslength.run.planning.selection import select_agent
from armslength.sandbox.docker import connection
from armslength.sandbox.engine import Notify
from armslength.sandbox.sandbox_spec import SandboxSpec
from armslength.storage import cache_root
from armslength.study.config import Limits
from armslength.study.model import TreeStore
from armslength.workbench.opening import EngineChoice, open_workbench, require_git


@dataclass(frozen=True)
class Diagnosis:
    """One line of `doctor`'s output."""

    subject: str
    state: Literal["ok", "note", "lack"]  # only a lack stops a rehearsal
    detail: str


def examine(folder: Path | None, choice: EngineChoice, notify: Notify) -> Iterator[Diagnosis]:
    yield Diagnosis("python", "ok", platform.python_version())
    yield diagnose("git", require_git)
    yield diagnose("cache", _cache)
    yield diagnose("study", partial(_study, folder))
    if choice.sandbox != "bubblewrap":
        yield diagnose("docker", _docker, needed=False)
    yield diagnose("sandbox", partial(_sandbox, folder or Path.cwd(), choice, notify))
    for kind, agent in AGENTS.items():
        if agent.build:
            yield diagnose(kind, partial(_key, agent), needed=False)


def diagnose(subject: str, check: Callable[[], str], needed: bool = True) -> Diagnosis:
    """`check` returns what it found, or raises with the remedy."""
    try:
        return Diagnosis(subject, "ok", check())
    except (ArmslengthError, OSError) as error:
        return Diagnosis(subject, "lack" if needed else "note", str(error))


def _cache() -> str:
    nearest = cache_root()
    while not nearest.exists():
        nearest = nearest.parent
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise SetupError(f"{nearest} is not writable. Set ARMSLENGTH_CACHE to a folder that is.")
    return str(cache_root())


def _study(folder: Path | None) -> str:
    root, inputs, bundled = find_inputs(folder)
    study = load_study(inputs)
    select_agent(study, None)
    frozen = "frozen" if refuse_drift(root, inputs) else "not frozen"
    where = "the bundled one" if bundled else root
    return f"{where}; arms: {len(study.arms)}; tasks: {len(study.tasks)}; {frozen}"


def _docker() -> str:
    with closing(connection.connect()) as client:
        return connection.endpoint(client)


def _sandbox(root: Path, choice: EngineChoice, notify: Notify) -> str:
    """The one that a run would use, tried for real."""
    with open_workbench(root, TreeStore(), choice, notify) as workbench:
        engine = workbench.engine
        spec = SandboxSpec(engine.resolve_image(None), Limits(), {})
        check = "need bash && need git && need python3 && python3 -m pytest --version"
        failure = round_trip(workbench, spec, check)
        if failure:
            where = "the image" if engine.has_images else "this machine"
            raise SetupError(f"{engine.description}: {failure}. Install it on {where}.")
        return f"{engine.description} ran bash, git and pytest, and returned a file"


def _key(agent: Agent) -> str:
    try:
        accounts = accounts_of(agent, None)
    except InputError as error:
        raise InputError(f"It can rehearse. {error}") from None
    return f"{'; '.join(account.describe() for account in accounts.values())} (not tried)"
