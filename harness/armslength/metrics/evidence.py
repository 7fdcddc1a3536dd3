"""What a metric may look at while a trial is being recorded."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from armslength.agents.agent import Agent
from armslength.agents.steps import Step
from armslength.results.records import Trial
from armslength.results.usage import Usage
from armslength.trees import Tree


@dataclass(frozen=True)
class TrialEvidence:
    """What the agent did in a trial's last attempt."""

    trial: Trial  # with its grade, checks and flags
    before: Tree  # the files as the agent found them
    after: Tree | None  # as it left them, or None if they were too large to keep
    changed_paths: Sequence[str] | None  # without receipts, and files that the project ignores
    usage: Usage  # its requests to the model
    agent: Agent
    transcript: Path  # its standard output

    @cached_property
    def steps(self) -> list[Step]:
        """What it said and ran. A long transcript is slow to read, so this waits to be asked."""
        with self.transcript.open("rb") as lines:
            return self.agent.steps(lines)
