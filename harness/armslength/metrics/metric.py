"""What a metric is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from armslength.metrics.evidence import TrialEvidence
from armslength.results.trial_records import Trial
from armslength.study.config import CHECK

Scale = Literal["share", "ratio", "count"]
Better = Literal["higher", "lower", "neither"]


@dataclass(frozen=True)
class Metric:
    """One number for each trial, on which arms are compared.

    The scale says how:

    - A `share` is from 0 to 1. Arms differ by percentage points.
    - A `ratio` metric is above 0, as a cost is. One arm is a multiple of the other.
    - A `count` is any other number. Arms differ in its own units, and no margin applies.

    Give `read` to compute it from the stored trial, which also works on old runs. Give `measure`
    to compute it when the trial is graded, and store it in `Trial.metrics`. Either returns None
    where the metric does not apply. A metric with neither comes from the judges.
    """

    name: str
    label: str  # for people, as it would stand inside a sentence
    scale: Scale
    better: Better
    read: Callable[[Trial], float | None] | None = None
    measure: Callable[[TrialEvidence], float | None] | None = None
    is_evidence: bool = False  # it also scores the process, so it does not show correctness
    rewards_failed_work: bool = False  # a trial may earn some of it by doing nothing
    needs_receipts: bool = False  # it says nothing new where no arm asks for receipts
    is_secondary: bool = False  # it cannot be a study's primary outcome
    is_habit: bool = False  # it is compared among the habits, and shown only with them
    has_own_fields: bool = False  # in the stored formats, in place of an entry in `metrics`
    is_column: bool = False  # the user chose it from a table that was made elsewhere

    @property
    def is_judged(self) -> bool:
        return self.read is None and self.measure is None

    @property
    def is_check(self) -> bool:
        return self.name.startswith(CHECK)

    @property
    def needs_a_column(self) -> bool:
        """Whether a list of a trial's fields would leave it out."""
        return self.is_check or not (self.has_own_fields or self.is_judged)

    @property
    def can_be_primary(self) -> bool:
        """A study's question needs a direction, and a margin by which to size the run."""
        return not self.is_secondary and self.better != "neither" and self.scale != "count"

    @property
    def unit(self) -> str:
        """The words that follow a difference between two arms."""
        return {"share": "points", "ratio": "on average", "count": "per trial"}[self.scale]

    def value(self, trial: Trial) -> float | None:
        if self.read:
            return self.read(trial)
        return trial.metrics.get(self.name)
