"""What a run stores. `schemas/results.schema.json` is generated from these models."""

from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from armslength.study.config import AgentKind, Limits

Status = Literal["graded", "error", "void"]


class Setup(BaseModel):
    """Everything that all arms of a run shared."""

    armslength: str = Field(description="The harness's version.")
    agent: AgentKind
    agent_build: str | None = Field(description="Null for a command agent.")
    agent_sha256: str | None = Field(description="Of the wheel that the build came from.")
    model: str | None = Field(description="Null where no model was named.")
    sandbox: str
    engine: str
    architecture: str
    images: dict[str, str] = Field(description="By task: an image id, or bubblewrap's toolchain.")
    limits: Limits
    seed: int


class Trial(BaseModel):
    """One arm on one task, once."""

    task: str
    arm: str
    repeat: int = Field(ge=1)
    suite: str | None = None
    status: Status = Field(description="`error` is an outage; `void`, a layer that did not arrive.")
    public_pass: bool | None = Field(description="Also null where the task has no public tests.")
    oracle_pass: bool | None
    score: float | None = Field(default=None, ge=0, le=1)
    flags: list[str] = []
    seconds: float | None = Field(default=None, description="Wall time of preflight and agent.")
    reason: str | None = Field(default=None, description="Why it has no grade, or was cut short.")

    @model_validator(mode="after")
    def _only_grades_count(self) -> Self:
        if self.status != "graded" and (self.public_pass, self.oracle_pass) != (None, None):
            raise ValueError("a trial that was not graded cannot have passed or failed")
        return self


class Attempt(BaseModel):
    """One start of the agent."""

    ending: str = Field(description="`exited`, `lingered`, a limit, `outage` or `no_layer`.")
    exit_code: int | None = None
    seconds: float | None = None
    requests: int = 0


class TrialRecord(Trial):
    """A trial's record.json."""

    format: Literal[1] = 1
    rehearsal: bool
    attempts: list[Attempt] = []
    failed_tests: list[str] = Field(default=[], description="Expected ids that did not pass.")
    deleted: list[str] = Field(default=[], description="With changes.tar, gives the final tree.")


class ArmSummary(BaseModel):
    """Rates are percentages of graded trials, and null where there are none."""

    arm: str
    graded: int
    errors: int = 0
    void: int = 0
    public_graded: int = 0
    public_passed: int = 0
    public_rate: float | None
    oracle_graded: int = 0
    oracle_passed: int = 0
    oracle_rate: float | None
    pass_k_tasks: int = Field(default=0, description="Tasks whose k repeats were all graded.")
    pass_k_passed: int = Field(default=0, description="Those that passed the oracle each time.")
    pass_k_rate: float | None = None
    median_seconds: float | None = None


class Results(BaseModel):
    """The results document of one run."""

    format: Literal[1] = 1
    run: str
    rehearsal: bool = Field(description="If true, the model was scripted: this is not evidence.")
    control: str | None = None
    repeats: int | None = Field(default=None, ge=1, description="The k of pass^k.")
    planned: int | None = Field(default=None, description="More than `trials` if it stopped early.")
    stopped: str | None = Field(default=None, description="Why the run stopped early.")
    warnings: list[str] = Field(default=[], description="What validation found in the tasks.")
    setup: Setup | None = None
    trials: list[Trial]
    arms: list[ArmSummary] = []

    @model_validator(mode="after")
    def _trials_differ(self) -> Self:
        if len({(t.task, t.arm, t.repeat) for t in self.trials}) < len(self.trials):
            raise ValueError("a trial is listed twice, and would count twice. Remove one")
        return self

    @property
    def complete(self) -> bool:
        graded = sum(trial.status == "graded" for trial in self.trials)
        return graded == (self.planned or len(self.trials))
