"""Oracles that give a score by themselves: verifiers, official judges and planted bugs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from armslength import trees
from armslength.results.records import Score
from armslength.sandbox.execution import Command
from armslength.sandbox.interface import ImageChanges, ImageSandbox, Sandbox
from armslength.sandbox.sandbox_spec import Login, SandboxSpec
from armslength.study.config import MEGABYTE
from armslength.study.load_task import SOLVE
from armslength.study.model import Task
from armslength.trees import Tree
from armslength.workbench.environment import Environment
from armslength.workbench.workbench import Workbench

SOLUTION = "/solution"
SOLUTION_OUTPUT = "solution.txt"
CONTAINER = "container.tar"
AGENTS_STATE = (".claude", ".claude.json", ".codex", ".agents")  # in a HOME


@dataclass(frozen=True)
class Work:
    """What an agent, or a solution, left."""

    tree: Tree
    container: ImageChanges | None = None  # if the task is in its image
    layer: Collection[str] = ()  # the paths in `container` that are only the arm's


def is_agents_state(login: Login, path: str) -> bool:
    return within(path.lstrip("/"), *(f"{login.home}/{name}" for name in AGENTS_STATE))


def capture_container(sandbox: Sandbox, archive: Path) -> ImageChanges:
    login = sandbox.spec.login
    room = sandbox.spec.limits.tree_mb * MEGABYTE
    state = [f"{login.home}/{name}" for name in AGENTS_STATE]
    return ImageSandbox.of(sandbox).get_changes(archive, room, [*state, SOLUTION])


@dataclass(frozen=True)
class Scorer(ABC):
    workbench: Workbench
    task: Task
    environment: Environment

    @abstractmethod
    def score(self, work: Work, folder: Path) -> Score:
        """Its output goes to `folder`. If it fails, it raises Abort("no_verdict")."""

    @property
    def reference_may_fall_short(self) -> bool:
        return False

    def work_of(self, solution: Tree, folder: Path) -> Work:
        """In an image, a solution is a script, and takes the same way as an agent's work."""
        environment = self.environment
        base = self.workbench.trees[self.task.base]
        if not (own := self.task.config.container):
            return Work(trees.overlay(base, solution))
        spec = SandboxSpec(environment.image, environment.limits, base)
        with self.workbench.sandbox(environment, spec, folder) as sandbox:
            (folder / SOLUTION_OUTPUT).write_bytes(b"")
            if solution:
                env = {"DEBIAN_FRONTEND": "noninteractive", **environment.variables}
                argv = put_script(sandbox, SOLUTION, solution, SOLVE)
                timeout_s = environment.limits.timeout_s
                output = folder / SOLUTION_OUTPUT
                sandbox.exec(Command(argv, timeout_s, output, env=env | own.solution_env))
                sandbox.stop()
            return Work({}, capture_container(sandbox, folder / CONTAINER))

    @contextmanager
    def restored(
        self,
        work: Work,
        environment: Environment,
        folder: Path,
        is_wanted: Callable[[str], bool] = lambda path: True,
    ) -> Iterator[Sandbox]:
        """A fresh sandbox with the work in it."""
        spec = SandboxSpec(
            environment.image, environment.limits, {} if work.container else work.tree
        )
        with self.workbench.sandbox(environment, spec, folder) as sandbox:
            if work.container:
                sandbox.put({environment.login.workdir: self.workbench.trees[self.task.base]})
                ImageSandbox.of(sandbox).put_changes(
                    work.container, lambda p: p not in work.layer and is_wanted(p)
                )
            yield sandbox


def put_script(sandbox: Sandbox, place: str, files: Tree, name: str) -> list[str]:
    """The command that runs it, by its first line or else in bash."""
    sandbox.put({place: {**files, name: replace(files[name], mode=0o755)}})
    return ["bash", "-c", '"$0"', f"{place}/{name}"]


def within(path: str, *places: str) -> bool:
    """`path` is from a container's root, and `places` are absolute."""
    return any(f"/{path}/".startswith(f"{place.rstrip('/')}/") for place in places)
