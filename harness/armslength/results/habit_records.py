"""What a run stores of its agents' habits."""

from typing import Literal

from pydantic import BaseModel, Field

from armslength.results.figures import Interval
from armslength.study.config import is_empty

HabitKind = Literal["metric", "ran", "succeeded", "read", "changed", "came_up"]
TOGETHER = " + "


class Habits(BaseModel):
    """What one trial ran and touched. A list is null if that could not be seen."""

    ran: list[str] | None = Field(default=None, description="Programs, and the named commands.")
    succeeded: list[str] | None = Field(default=None, description="Of the named commands.")
    unsure: list[str] = Field(
        default_factory=list,
        exclude_if=is_empty,
        description="Named commands that it ran where their success did not show, as in a pipe.",
    )
    maybe_ran: list[str] = Field(
        default_factory=list,
        exclude_if=is_empty,
        description="Not in `ran`, but in a script that failed and may have stopped before them.",
    )
    not_found: dict[str, int] = Field(
        default_factory=dict,
        exclude_if=is_empty,
        description="The tries of each program that a rule or a layer asks for, if none found it.",
    )
    read: list[str] | None = Field(default=None, description="Of the named paths.")
    changed: list[str] | None = Field(default=None, description="Of the named paths.")
    turns_after: dict[str, int] | None = Field(
        default=None, description="By command: the turns that ran it, or led to its next try."
    )
    seconds_in: dict[str, float] | None = Field(
        default=None,
        description="By the commands of one step, joined with ' + '. All others are under ''.",
    )
    unwatched: list[str] = Field(
        default_factory=list,
        exclude_if=is_empty,
        description="In pooled runs: the commands and paths that only another run's layers name.",
    )


class NamedInLayers(BaseModel):
    """The commands and paths that the study's layers name. Every arm is watched for all."""

    commands: list[str] = []
    paths: list[str] = []


class HabitResult(BaseModel):
    """One habit in an arm and in its control, paired by task."""

    kind: HabitKind
    subject: str = Field(description="The metric, command, path or rule.")
    arm: str
    control: str
    is_count: bool = Field(default=False, description="If not, it is a share of trials.")
    seen: int | None = Field(default=None, description="For a share: in how many of `trials`.")
    trials: int
    control_seen: int | None = None
    control_trials: int
    mean: float = Field(description="Over tasks. A share is in percent.")
    control_mean: float
    tasks: int
    delta: float
    ci: Interval = Field(description="For this habit alone, with no correction.")
    p_corrected: float = Field(description="For the number of habits.")
    differs: bool | None = Field(description="Null in a rehearsal.")
