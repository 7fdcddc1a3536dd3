"""What every oracle is given to grade, and what it returns."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, Self

from armslength.results.trial_records import Score
from armslength.sandbox.interface import ImageChanges
from armslength.trees import Tree

# What an oracle learned in validation and needs for grading, as JSON. Only that oracle reads it.
Reference = dict[str, Any]


@dataclass(frozen=True)
class Work:
    """What an agent, or a solution, left to be graded."""

    tree: Tree
    container: ImageChanges | None = None  # if the task is in its image
    layer: Collection[str] = ()  # the paths in `container` that are only the arm's


@dataclass(frozen=True)
class Grade:
    """What an oracle made of some work. `passed` and `score` are None if the task has none."""

    passed: bool | None
    score: float | None
    failed_tests: list[str] = field(default_factory=list)
    public_pass: bool | None = None
    regression: bool | None = None  # whether the work has a test that shows the fault, if asked for
    flags: dict[str, list[str]] = field(default_factory=dict)  # with the reasons for each
    limits_hit: list[str] = field(default_factory=list)  # as phrases, for the trial's reason
    details: dict[str, str] = field(default_factory=dict)
    shortcuts: dict[str, int] = field(default_factory=dict)

    def failed(self) -> Self:
        """For work that does not count, whatever the oracle said."""
        return replace(self, passed=False, score=0.0)

    @classmethod
    def from_score(cls, score: Score) -> Self:
        """From the stored form, in which official judges' drivers also answer."""
        return cls(
            passed=score.passed,
            score=score.score,
            failed_tests=score.failed_tests,
            flags={flag: [reason] for flag, reason in score.flags.items()},
            details=score.details,
            shortcuts=score.shortcuts,
        )

    def to_score(self) -> Score:
        return Score(
            passed=bool(self.passed),
            score=self.score or 0.0,
            failed_tests=self.failed_tests,
            flags={flag: "; ".join(reasons) for flag, reasons in self.flags.items()},
            details=self.details,
            shortcuts=self.shortcuts,
        )
