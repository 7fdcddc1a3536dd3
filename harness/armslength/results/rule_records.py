"""What a run stores of its rules."""

from typing import Literal

from pydantic import BaseModel, Field

from armslength.results.figures import Interval

RuleVerdict = Literal["did_not_come_up", "works", "backfires", "kept_anyway", "ignored", "unclear"]
RuleState = Literal["kept", "broken", "did_not_come_up", "unknown"]


class RuleFinding(BaseModel):
    """What became of one rule in one trial, and how that is known."""

    state: RuleState
    reason: str = Field(default="", description="For people.")
    step: int | None = Field(default=None, description="The step that shows it, from 1.")
    path: str | None = Field(default=None, description="The changed file that shows it.")
    line: int | None = Field(default=None, description="In that file, as the agent left it.")


class RuleResult(BaseModel):
    """How often an arm and its control kept one rule."""

    name: str
    arm: str
    control: str
    kept: int
    applied: int = Field(description="The arm's trials in which it came up.")
    control_kept: int
    control_applied: int
    verdict: RuleVerdict | None = Field(description="Null in a rehearsal.")
    trials: int = Field(default=0, description="The arm's graded trials.")
    control_trials: int = 0
    unknown: int = Field(default=0, description="Of those, where it could not be decided.")
    control_unknown: int = 0
    rate: float | None = Field(default=None, description="Percent kept: the mean over tasks.")
    control_rate: float | None = None
    rate_ci: Interval | None = Field(default=None, description="One-sided 95% bounds.")
    control_rate_ci: Interval | None = None
    tasks: int = Field(default=0, description="Those in which it came up in both arms.")
    p: float | None = None
    p_holm: float | None = None
    withheld: RuleVerdict | None = Field(
        default=None, description="The change that undecided trials could overturn."
    )
    model_labelled: bool = False
