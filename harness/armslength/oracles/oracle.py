"""The interface of every oracle."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from armslength.oracles.grading import Grade, Reference, Work
from armslength.oracles.validation import TaskValidator, Validation
from armslength.sandbox.engine import Notify
from armslength.sandbox.interface import ImageSandbox, Sandbox
from armslength.sandbox.sandbox_spec import SandboxSpec
from armslength.study.config import TaskConfig
from armslength.study.input_folder import Folder
from armslength.study.model import GradingRules, Task, TreeStore
from armslength.trees import Tree
from armslength.workbench.environment import Environment
from armslength.workbench.workbench import Workbench


@dataclass(frozen=True)
class TaskSource:
    """A task as the user wrote it, in which the loader looks for an oracle."""

    name: str
    config: TaskConfig
    folder: Folder  # benchmarks/NAME/
    all_oracles: Folder  # oracles/
    oracle: Folder  # oracles/NAME/
    services: Mapping[str, Tree]

    @property
    def settings_path(self) -> str:
        return self.folder.name("task.toml")


@dataclass(frozen=True)
class Oracle(ABC):
    """The hidden judge of one task. A kind must have `find` and `grade`; the rest has defaults."""

    workbench: Workbench
    task: Task
    environment: Environment

    entries: ClassVar[tuple[str, ...]] = ()  # its files and folders in oracles/NAME/
    needs_fixture: ClassVar[bool] = False
    grades_containers: ClassVar[bool] = False
    accepts_suites: ClassVar[bool] = False  # oracles/NAME/suites/, scored in validation
    reference_runs: ClassVar[int] = 3  # in validation, to find an oracle that is flaky

    @classmethod
    @abstractmethod
    def find(cls, source: TaskSource) -> Tree:
        """Its hidden files, or none if the task is of another kind. It may raise InputError."""

    @classmethod
    def rules(cls, config: TaskConfig) -> GradingRules:
        """What the rest of the harness has to know about a task of this kind."""
        return GradingRules()

    @classmethod
    def special_cases(cls, task: Task, store: TreeStore) -> list[str]:
        """How it departs from the usual grading. Every report names these."""
        if store[task.solution]:
            return []
        return ["no reference solution shows that it can be passed"]

    @property
    def files(self) -> Tree:
        """What `find` returned."""
        return self.workbench.trees[self.task.oracle]

    def install(self, notify: Notify) -> None:  # noqa: B027 (most kinds need nothing)
        """Get what it needs on this machine, before validation."""

    def validate(self, thorough: bool, scratch: Path) -> Validation:
        """Unless `thorough`, only the reference solution runs, once: enough to grade by."""
        return TaskValidator(self, scratch).run(thorough)

    def with_slow_checks(self, reference: Reference, at_once: bool) -> Reference:
        """For real trials: with the checks that validation and rehearsals go without.

        Unless `at_once`, what they need may be found when a trial on this machine first needs it.
        """
        return reference

    @property
    def reference_may_fail(self) -> bool:
        """Whether even the reference solution may get less than full marks."""
        return False

    def validation_hints(self) -> list[str]:
        """Likely causes of a reference solution's failure, as sentences for the user."""
        return []

    @abstractmethod
    def grade(self, work: Work, reference: Reference, folder: Path) -> Grade:
        """Its output goes to `folder`. If it cannot decide, it raises Abort("no_verdict")."""

    def grade_lost_work(self, reference: Reference) -> Grade:
        """For an agent that left more files than can be captured."""
        return Grade(passed=False, score=0.0)

    @contextmanager
    def sandbox_with(
        self,
        work: Work,
        environment: Environment,
        folder: Path,
        is_wanted: Callable[[str], bool] = lambda path: True,
    ) -> Iterator[Sandbox]:
        """A fresh sandbox with the work in it. `is_wanted` chooses among a container's paths."""

        def is_restored(path: str) -> bool:
            return path not in work.layer and is_wanted(path)

        workspace = {} if work.container else work.tree
        spec = SandboxSpec(environment.image, environment.limits, workspace)
        with self.workbench.sandbox(environment, spec, folder) as sandbox:
            if work.container:
                sandbox.put({environment.login.workdir: self.workbench.trees[self.task.base]})
                ImageSandbox.of(sandbox).put_changes(work.container, is_restored)
            yield sandbox
