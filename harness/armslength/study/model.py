"""A loaded study. Arms and tasks name their trees by hash, so they can travel to any executor."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from armslength import trees
from armslength.study.config import Receipt, StudyConfig, TaskConfig
from armslength.trees import Tree

TreeHash = str
OracleKind = Literal["tests", "script", "verifier", "official", "bugs"]


class TreeStore(dict[TreeHash, Tree]):
    def add(self, tree: Tree) -> TreeHash:
        key = trees.digest(tree)
        self.setdefault(key, tree)
        return key


@dataclass(frozen=True)
class Arm:
    name: str
    description: str
    preamble: str
    preflight: str
    receipts: tuple[Receipt, ...]
    files: TreeHash
    home: TreeHash
    accept_cuts: tuple[str, ...] = ()
    setup: str = ""
    former_names: tuple[str, ...] = ()
    invoke: str = ""
    by_task: Mapping[str, tuple[TreeHash, TreeHash]] = field(default_factory=dict)

    def on(self, task: str) -> Self:
        """With the files and home that it has in this task."""
        files, home = self.by_task.get(task, (self.files, self.home))
        return replace(self, files=files, home=home, by_task={}) if self.by_task else self


@dataclass(frozen=True)
class Task:
    name: str
    config: TaskConfig
    issue: str
    base: TreeHash
    service_files: Mapping[str, TreeHash]
    image_files: TreeHash | None  # a Dockerfile and what it copies
    oracle_kind: OracleKind
    oracle: TreeHash  # hidden tests are where they go in the tree
    solution: TreeHash
    wrong: Mapping[str, TreeHash]
    suites: Mapping[str, TreeHash]  # written beforehand, and scored beside the agents'

    @property
    def script(self) -> str | None:
        return f"{self.name}.py" if self.oracle_kind == "script" else None

    @property
    def is_scored(self) -> bool:
        """Its oracle gives a score by itself, with no reference to compare with."""
        return self.oracle_kind in ("verifier", "official", "bugs")


@dataclass(frozen=True)
class Checks:
    commands: Mapping[str, str]
    files: TreeHash  # laid over each tree that they check


@dataclass(frozen=True)
class Study:
    config: StudyConfig
    control: str
    arms: Mapping[str, Arm]
    tasks: Mapping[str, Task]
    agent_files: TreeHash
    inputs: Tree
    trees: TreeStore
    checks: Checks

    @property
    def setup(self) -> list[str]:
        """Of all arms, chosen or not, so that they share one image."""
        commands = (self.config.setup, *(arm.setup for arm in self.arms.values()))
        return list(dict.fromkeys(filter(None, commands)))
