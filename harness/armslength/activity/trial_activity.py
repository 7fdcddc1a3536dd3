"""All that rules and habits are judged on."""

from collections.abc import Sequence
from dataclasses import dataclass

from armslength.activity.file_changes import FileChange
from armslength.activity.step import Step


@dataclass(frozen=True)
class Activity:
    """What the agent did in one attempt. It says nothing of the arm."""

    steps: Sequence[Step] | None  # None if no request shows them
    changes: Sequence[FileChange] | None  # None if its files were too large to keep
    answer: str = ""  # its last words to the user

    @property
    def whole_steps(self) -> Sequence[Step] | None:
        """Its steps, unless one may have done more than it shows."""
        if self.steps is None or any(step.is_unclear for step in self.steps):
            return None
        return self.steps
