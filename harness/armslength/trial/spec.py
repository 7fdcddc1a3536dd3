"""What one trial is to be, in a form that any machine can run."""

from dataclasses import dataclass

from armslength import trees
from armslength.audit.leaks import Secret
from armslength.gateway.money import NO_CAPS, TrialCaps
from armslength.oracles.tests.hidden_tests import Showing
from armslength.study.config import AgentConfig, Weights
from armslength.study.model import Arm, Checks, Task, TreeHash, TreeStore
from armslength.trees import Tree
from armslength.workbench.environment import Environment


@dataclass(frozen=True)
class TrialSpec:
    """Hashes and settings alone: no key and no host path."""

    task: Task
    arm: Arm
    repeat: int
    environment: Environment
    agent: AgentConfig
    agent_files: TreeHash
    model: str | None
    # For grading and audits:
    reference: Showing
    secrets: tuple[Secret, ...]
    other_arms: tuple[Arm, ...]
    weights: Weights
    checks: Checks
    caps: TrialCaps = NO_CAPS
    must_ask_model: bool = True  # if it has one. A script that authors a search need not

    @property
    def names(self) -> tuple[str, str, int]:
        return self.task.name, self.arm.name, self.repeat

    def start(self, store: TreeStore) -> Tree:
        return trees.overlay(store[self.task.base], store[self.arm.files])
