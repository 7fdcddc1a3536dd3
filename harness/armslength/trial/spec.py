"""What one trial is to be, in a form that any machine can run."""

from dataclasses import dataclass

from armslength.audit.leaks import Secret
from armslength.oracles.grading import Reference
from armslength.results.habit_records import NamedInLayers
from armslength.study.config import Weights
from armslength.study.model import Arm, Checks, Task
from armslength.study.rules_file import Rule
from armslength.trial.attempt_spec import AttemptSpec
from armslength.workbench.environment import Environment


@dataclass(frozen=True)
class TrialSpec:
    """An attempt, and what grades and measures it. It has no API key and no path on the host."""

    task: Task
    arm: Arm
    attempt: AttemptSpec
    reference: Reference
    secrets: tuple[Secret, ...]
    other_arms: tuple[Arm, ...]
    weights: Weights
    checks: Checks
    rules: tuple[Rule, ...]
    rule_checks: Checks
    named: NamedInLayers  # by any arm's layer

    @property
    def environment(self) -> Environment:
        return self.attempt.environment

    @property
    def repeat(self) -> int:
        return self.attempt.repeat

    @property
    def names(self) -> tuple[str, str, int]:
        return self.task.name, self.arm.name, self.repeat
