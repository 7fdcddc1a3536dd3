"""What a run stores. `schemas/results.schema.json` is generated from these models."""

from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from armslength.study.config import AgentKind, Exclusion, Limits, Weights
from armslength.study.usage import Metering, Tokens, Usage

Status = Literal["graded", "error", "void"]
Delivery = Literal["delivered", "partial", "missing", "contaminated", "unobserved"]
Receipts = Literal["none_required", "valid", "missing", "invalid", "contradicted"]
PartState = Literal[
    "whole", "listed", "opened", "ran", "connected", "cut", "missing", "not_exercised", "unobserved"
]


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


class PartDelivery(BaseModel):
    """How one part of a layer fared."""

    kind: str
    name: str
    state: PartState
    tokens: int = Field(default=0, description="Added to each request: its UTF-8 bytes over 4.")
    problem: str | None = Field(default=None, description="The cause and the remedy.")
    accepted: bool = False


class Evidence(BaseModel):
    """What the robustness score weighs. Null is not applicable, and has no weight."""

    oracle: bool | None
    public: bool | None
    integrity: bool
    route: bool
    regression: bool | None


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
    robustness: float | None = Field(default=None, ge=0, le=100)
    neutral_robustness: float | None = Field(default=None, ge=0, le=100)
    evidence: Evidence | None = None
    delivery: Delivery = "unobserved"
    receipts: Receipts | None = Field(default=None, description="Null unless graded.")
    flags: list[str] = []
    findings: list[str] = Field(default=[], description="Reasons for flags, delivery, receipts.")
    cost_usd: float | None = Field(default=None, description="Of all attempts. Null is unknown.")
    retry_cost_usd: float | None = Field(default=None, description="Of all but the last attempt.")
    tokens: Tokens | None = Field(default=None, description="Of the last attempt, with subagents.")
    metering: Metering = Field(default="unknown", description="`partial` makes costs a floor.")
    seconds: float | None = Field(default=None, description="Wall time of preflight and agent.")
    reason: str | None = Field(default=None, description="Why it has no grade, or was cut short.")

    @model_validator(mode="after")
    def _only_grades_count(self) -> Self:
        if self.status != "graded" and (self.public_pass, self.oracle_pass) != (None, None):
            raise ValueError("a trial that was not graded cannot have passed or failed")
        return self


class Attempt(BaseModel):
    """One start of the agent."""

    format: Literal[1] = 1
    ending: str = "interrupted"  # a key of run.endings.ENDINGS
    reason: str | None = None
    exit_code: int | None = None
    seconds: float | None = None
    retry_at: float = 0  # when the provider will serve again, in Unix time
    usage: Usage = Usage()
    web_tools: list[str] = []  # those that the gateway refused
    ended_services: list[str] = []
    deleted: list[str] = []  # with changes.tar, gives the final tree


class TrialRecord(Trial):
    """A trial's record.json."""

    format: Literal[1] = 1
    rehearsal: bool
    attempts: list[Attempt] = []
    failed_tests: list[str] = Field(default=[], description="Expected ids that did not pass.")
    parts: list[PartDelivery] = []
    regrade: int = Field(default=0, description="The regrade that gave this verdict, if any.")
    earlier: list[Trial] = Field(default=[], description="The verdicts that regrades replaced.")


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
    robustness: float | None = None
    neutral_robustness: float | None = None
    median_seconds: float | None = None
    cost_usd: float | None = Field(default=None, description="Of its trials, graded or not.")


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
    excluded: list[Exclusion] = Field(default=[], description="In `trials`, but not in `arms`.")
    regrades: list[str] = Field(default=[], description="When, and what had changed.")
    allowed_hosts: dict[str, list[str]] = Field(default={}, description="By task.")
    fixture_instructions: dict[str, list[str]] = Field(default={}, description="By task.")
    layers: dict[str, list[PartDelivery]] = Field(default={}, description="By arm, as rehearsed.")
    weights: Weights | None = None
    budget_usd: float | None = None
    cost_usd: float | None = Field(default=None, description="Of all trials, even excluded ones.")
    notional: bool = Field(default=False, description="A subscription paid, not these dollars.")
    setup: Setup | None = None
    trials: list[Trial]
    arms: list[ArmSummary] = []

    @model_validator(mode="after")
    def _trials_differ(self) -> Self:
        if len({(t.task, t.arm, t.repeat) for t in self.trials}) < len(self.trials):
            raise ValueError("a trial is listed twice, and would count twice. Remove one")
        return self

    @property
    def counted(self) -> list[Trial]:
        """The trials of tasks that are not excluded."""
        excluded = {exclusion.task for exclusion in self.excluded}
        return [trial for trial in self.trials if trial.task not in excluded]

    @property
    def planned_to_count(self) -> int:
        if not (self.planned and self.setup):
            return self.planned or len(self.counted)
        tasks = self.setup.images.keys()
        kept = tasks - {exclusion.task for exclusion in self.excluded}
        return self.planned * len(kept) // max(len(tasks), 1)

    @property
    def complete(self) -> bool:
        graded = sum(trial.status == "graded" for trial in self.counted)
        return graded == self.planned_to_count
