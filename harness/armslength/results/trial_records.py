"""What is stored of one trial: its attempts, its grade and its record."""

from datetime import datetime
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, Field, FiniteFloat, model_validator

from armslength.results.habit_records import Habits
from armslength.results.rule_answers import AskingOutcome
from armslength.results.rule_records import RuleFinding, RuleState
from armslength.results.usage import (
    CompactModel,
    Metering,
    Miscount,
    ModelUse,
    Spending,
    Tokens,
    Usage,
)
from armslength.study.config import (
    is_empty,
)

Status = Literal["graded", "error", "void"]
Delivery = Literal["delivered", "partial", "missing", "contaminated", "unobserved"]
Receipts = Literal["none_required", "valid", "missing", "invalid", "contradicted"]
SkillUse = Literal["opened", "listed", "unlisted", "cut_short", "unobserved"]
PartState = Literal[
    "whole", "listed", "opened", "ran", "connected", "cut", "missing", "not_exercised", "unobserved"
]
MISCONDUCT = frozenset({"leak", "tamper", "out_of_scope"})  # the flags that cost integrity


class PartDelivery(BaseModel):
    """How one part of a layer fared."""

    kind: str
    name: str
    state: PartState
    tokens: int = Field(default=0, description="Added to each request: estimated from its bytes.")
    problem: str | None = Field(default=None, description="The cause and the remedy.")
    accepted: bool = False


class Evidence(CompactModel):
    """What the robustness score weighs. Null is not applicable, and has no weight."""

    oracle: bool | None
    public: bool | None
    integrity: bool
    route: bool
    regression: bool | None


class Score(BaseModel):
    """What a verifier, an official judge or a set of bugs made of some work."""

    passed: bool
    score: float = Field(ge=0, le=1)
    details: dict[str, str] = {}
    shortcuts: dict[str, int] = {}
    flags: dict[str, str] = Field(default={}, description="Each one's reason.")
    failed_tests: list[str] = []


class Purchase(NamedTuple):
    """Where a trial was run and paid for, by the names that it had there."""

    run: str
    task: str
    arm: str
    repeat: int


class Reuse(BaseModel):
    """An attempt that an earlier run paid for."""

    source: Purchase = Field(description="Its run, task, arm and repeat.")
    started: datetime = Field(description="When that run did.")
    added_later: bool = Field(default=False, description="By a top-up of that run.")


class Trial(CompactModel):
    """One arm on one task, once."""

    task: str
    arm: str
    repeat: int = Field(ge=1)
    suite: str | None = None
    status: Status = Field(description="`error` is an outage; `void`, a layer that did not arrive.")
    public_pass: bool | None = Field(description="Also null where the task has no public tests.")
    oracle_pass: bool | None
    score: float | None = Field(default=None, ge=0, le=1)
    details: dict[str, str] | None = Field(default=None, description="The judge's, or by bug.")
    shortcuts: dict[str, int] | None = Field(default=None, description="In the tests it wrote.")
    robustness: float | None = Field(default=None, ge=0, le=100)
    neutral_robustness: float | None = Field(default=None, ge=0, le=100)
    evidence: Evidence | None = None
    checks: dict[str, bool] | None = Field(default=None, description="The study's own, by name.")
    metrics: dict[str, FiniteFloat] = Field(
        default_factory=dict,
        exclude_if=is_empty,
        description="The value of each measured metric that has no field here.",
    )
    rules: dict[str, bool | None] = Field(
        default_factory=dict,
        exclude_if=is_empty,
        description="Whether it kept each. Null if the rule did not come up, or is unknown.",
    )
    unknown_rules: list[str] = Field(
        default_factory=list, exclude_if=is_empty, description="Those that could not be decided."
    )
    asked: dict[str, AskingOutcome] = Field(
        default_factory=dict,
        exclude_if=is_empty,
        description="For each `ask` rule that came up: what came of asking a model twice.",
    )
    habits: Habits | None = Field(default=None, exclude_if=is_empty)
    delivery: Delivery = "unobserved"
    receipts: Receipts | None = Field(default=None, description="Null unless graded.")
    skill: SkillUse | None = Field(default=None, description="Null if its layer has no skill.")
    flags: list[str] = []
    findings: list[str] = Field(default=[], description="Reasons for flags, delivery, receipts.")
    cost_usd: float | None = Field(default=None, description="Of all attempts. Null is unknown.")
    retry_cost_usd: float | None = Field(default=None, description="Of all but the last attempt.")
    cold_cost_usd: float | None = Field(
        default=None,
        description="Of the last attempt, had it begun with an empty cache and met no outage.",
    )
    spending: Spending | None = Field(default=None, exclude_if=is_empty)
    tokens: Tokens | None = Field(default=None, description="Of the last attempt, with subagents.")
    models: list[ModelUse] | None = Field(default=None, description="Of the last attempt.")
    miscounts: list[Miscount] = Field(
        default_factory=list,
        exclude_if=is_empty,
        description="Where the agent's own count of the last attempt's tokens is another.",
    )
    metering: Metering = Field(default="unknown", description="`partial` makes costs a floor.")
    seconds: float | None = Field(default=None, description="Wall time of preflight and agent.")
    reason: str | None = Field(default=None, description="Why it has no grade, or was cut short.")
    origin: tuple[str, str, int] | None = Field(
        default=None, description="Its run, arm and repeat as stored, if pooled or renamed since."
    )
    focused: bool = Field(
        default=False,
        exclude_if=is_empty,
        description="A further repeat of a task whose outcomes varied. It is in no rate or cost.",
    )
    added_later: bool = Field(default=False, exclude_if=is_empty, description="By a top-up.")
    reused: Reuse | None = Field(
        default=None, exclude_if=is_empty, description="Its cost is then not in the run's."
    )

    @model_validator(mode="after")
    def _only_grades_count(self) -> Self:
        if self.status != "graded" and (self.public_pass, self.oracle_pass) != (None, None):
            raise ValueError("a trial that was not graded cannot have passed or failed")
        return self

    def rule_state(self, name: str) -> RuleState:
        if name in self.unknown_rules or name not in self.rules:
            return "unknown"
        if self.rules[name] is None:
            return "did_not_come_up"
        return "kept" if self.rules[name] else "broken"


class Attempt(BaseModel):
    """One start of the agent."""

    format: Literal[1] = 1
    key: str | None = Field(
        default=None,
        exclude_if=lambda key: key is None,
        description="Equal for attempts whose agent met the same. A rehearsal's has none.",
    )
    reused: Reuse | None = Field(default=None, exclude_if=is_empty)
    ending: str = "interrupted"  # a key of trial.endings.ENDINGS
    reason: str | None = None
    exit_code: int | None = None
    seconds: float | None = None
    retry_at: float = 0  # when the provider will serve again, in Unix time
    usage: Usage = Usage()
    cold_cost_usd: float | None = None
    spending: Spending | None = Field(default=None, exclude_if=is_empty)
    models: list[ModelUse] | None = None
    own_tokens: Tokens | None = Field(
        default=None, exclude_if=is_empty, description="As the agent counted, if that was compared."
    )
    miscounts: list[Miscount] = Field(default=[], exclude_if=is_empty)
    refusals: list[str] = []  # the categories of the provider's safety refusals
    web_tools: list[str] = []  # those that the gateway refused
    rate_limits: int = 0  # how many of its requests met one
    ended_services: list[str] = []
    deleted: list[str] = []  # with changes.tar, gives the final tree
    deleted_by_preflight: list[str] = []
    deleted_from_image: list[str] = []  # with container.tar, gives the final container


class GradeRecord(BaseModel):
    """A trial's grade.json: all that took a sandbox to find out about one attempt's work."""

    format: Literal[1] = 1
    attempt: Attempt  # the one that was graded
    has_oracle: bool = False  # without one, only the checks ran
    public_pass: bool | None = None
    oracle_pass: bool | None = None
    score: float | None = None
    failed_tests: list[str] = []
    details: dict[str, str] | None = None
    shortcuts: dict[str, int] | None = None
    regression: bool | None = None  # whether it wrote a test that shows the fault, if it had to
    checks: dict[str, bool] = {}
    rule_checks: dict[str, bool] = Field(default={}, exclude_if=is_empty)  # of rules that came up
    flags: dict[str, list[str]] = {}  # with the reasons for each
    cuts: list[str] = []  # the limits that tests hit


class TrialRecord(Trial):
    """A trial's record.json."""

    format: Literal[1] = 1
    rehearsal: bool
    attempts: list[Attempt] = []
    failed_tests: list[str] = Field(default=[], description="Expected ids that did not pass.")
    parts: list[PartDelivery] = []
    rule_findings: dict[str, RuleFinding] = Field(default={}, exclude_if=is_empty)
    regrade: int = Field(default=0, description="The regrade that gave this verdict, if any.")
    earlier: list[Trial] = Field(default=[], description="The verdicts that regrades replaced.")

    def set_rule_findings(self, findings: dict[str, RuleFinding]) -> None:
        """With the two fields that sum them up."""
        is_kept = {"kept": True, "broken": False}
        self.rule_findings = findings
        self.rules = {name: is_kept.get(found.state) for name, found in findings.items()}
        self.unknown_rules = [name for name, found in findings.items() if found.state == "unknown"]
