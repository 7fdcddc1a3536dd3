"""A loaded study. Arms and tasks name their trees by hash, so they can travel to any executor."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from armslength import trees
from armslength.study.config import Receipt, StudyConfig, TaskConfig
from armslength.study.rules_file import RulesFile
from armslength.trees import Tree

TreeHash = str
NO_ORACLE = "none"


class TreeStore(dict[TreeHash, Tree]):
    """File trees, by their hashes."""

    def add(self, tree: Tree) -> TreeHash:
        key = trees.digest(tree)
        self.setdefault(key, tree)
        return key


@dataclass(frozen=True)
class Arm:
    """One of the things that a study compares: a layer, and any agent or model of its own."""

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
    rehearsed_commands: tuple[str, ...] = ()
    by_task: Mapping[str, tuple[TreeHash, TreeHash]] = field(default_factory=dict)
    agent: str | None = None  # with none of its own, it has the run's
    model: str | None = None

    def on(self, task: str) -> Self:
        """With the files and home that it has in this task."""
        files, home = self.by_task.get(task, (self.files, self.home))
        return replace(self, files=files, home=home, by_task={}) if self.by_task else self


def bare_arm(store: TreeStore) -> Arm:
    """One with no name and no layer."""
    return Arm("", "", "", "", (), store.add({}), store.add({}))


@dataclass(frozen=True)
class GradingRules:
    """How a task is validated, graded and audited. The loader derives them, and none is stored."""

    # Whether the oracle's text in a trial shows a leak. "if_online": only if it could reach a host.
    leak_check: Literal["always", "if_online", "never"] = "always"
    screens_own_files: bool = True  # its fixture, image and skills must not hold the oracle's text
    has_public_tests: bool = False  # even with no 'test_command'
    oracle_is_online: bool = False  # it may reach the agent's hosts, and 'verifier_hosts'
    writes_predictions: bool = False  # a run stores its patches in SWE-bench's format
    test_ids_vary: bool = False  # between runs, as when they hold the time
    excuses_old_tests: bool = False  # those of the fixture that fail, or vary, with the solution
    checks_other_tests: bool = False  # work must not break the tests outside 'test_paths'
    repeats_in_place: bool = False  # validation runs the oracle again in the sandbox that it has
    stops_at_first_problem: bool = False  # in validation


@dataclass(frozen=True)
class Task:
    """A problem for the agent: its prompt, its starting files and its oracle."""

    name: str
    config: TaskConfig
    issue: str
    base: TreeHash
    service_files: Mapping[str, TreeHash]
    image_files: TreeHash | None  # a Dockerfile and what it copies
    oracle_kind: str  # a key of oracles.kinds.ORACLES
    oracle: TreeHash  # hidden tests are where they go in the tree
    solution: TreeHash
    wrong: Mapping[str, TreeHash]
    suites: Mapping[str, TreeHash]  # written beforehand, and scored beside the agents'
    rules: GradingRules = GradingRules()
    installed: TreeHash | None = None  # the version of the project that [install] is run on

    @property
    def has_oracle(self) -> bool:
        return self.oracle_kind != NO_ORACLE


@dataclass(frozen=True)
class Checks:
    """The study's own commands, which are run on each trial's work, and their files."""

    commands: Mapping[str, str]
    files: TreeHash  # laid over each tree that they check


@dataclass(frozen=True)
class Study:
    """A loaded study: its settings, arms and tasks."""

    config: StudyConfig
    control: str
    arms: Mapping[str, Arm]
    tasks: Mapping[str, Task]
    agent_files: TreeHash
    inputs: Tree
    trees: TreeStore
    checks: Checks
    rules: RulesFile
    rule_checks: Checks  # those of its `check` rules, which are no outcomes

    @property
    def setup(self) -> list[str]:
        """Of all arms, chosen or not, so that they share one image."""
        commands = (self.config.setup, *(arm.setup for arm in self.arms.values()))
        return list(dict.fromkeys(filter(None, commands)))
