"""A task with no oracle. People or models judge its outputs after the run."""

from pathlib import Path

from armslength.oracles.grading import Grade, Reference, Work
from armslength.oracles.oracle import Oracle, TaskSource
from armslength.oracles.validation import Validation
from armslength.study.config import TaskConfig
from armslength.study.model import GradingRules, Task, TreeStore
from armslength.trees import Tree


class NoOracle(Oracle):
    """It neither passes nor fails any work. The loader chooses it when `judged` is set."""

    @classmethod
    def find(cls, source: TaskSource) -> Tree:
        return {}

    @classmethod
    def rules(cls, config: TaskConfig) -> GradingRules:
        return GradingRules(leak_check="never")  # it has no text that could leak

    @classmethod
    def special_cases(cls, task: Task, store: TreeStore) -> list[str]:
        return []

    def validate(self, thorough: bool, scratch: Path) -> Validation:
        return Validation(task=self.task.name, thorough=True)

    def grade(self, work: Work, reference: Reference, folder: Path) -> Grade:
        return Grade(passed=None, score=None)

    def grade_lost_work(self, reference: Reference) -> Grade:
        return Grade(passed=None, score=None)
