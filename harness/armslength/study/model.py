"""A loaded study. Arms and tasks name their trees by hash, so they can travel to any executor."""

from collections.abc import Mapping
from dataclasses import dataclass

from armslength import trees
from armslength.study.config import Receipt, StudyConfig, TaskConfig
from armslength.trees import Tree

TreeHash = str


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


@dataclass(frozen=True)
class Task:
    name: str
    config: TaskConfig
    issue: str
    base: TreeHash
    service_files: Mapping[str, TreeHash]
    oracle: TreeHash  # the hidden files, where they go in the tree, or the script alone
    script: str | None  # the script's name, if the oracle is one
    solution: TreeHash
    wrong: Mapping[str, TreeHash]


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
