"""What is computed from a run's trials. Every reader computes it again, and trusts no copy."""

from typing import Literal

from pydantic import BaseModel, Field

from armslength.study.config import Weights

Verdict = Literal["helps", "hurts", "higher", "lower", "equivalent", "inconclusive"]
NarrowVerdict = Literal["helps", "hurts", "inconclusive"]
DECIDED = ("helps", "hurts")
DIFFERENT = (*DECIDED, "higher", "lower")  # the last two, where neither direction is better
Interval = tuple[float, float]


class Rate(BaseModel):
    """A percentage in which each task has one vote, with its 95% interval."""

    tasks: int
    rate: float
    ci: Interval


class PassK(BaseModel):
    """Percentages, over the tasks that have at least k graded repeats. Null if none has."""

    k: int
    tasks: int
    pass_at_k: float | None = Field(description="At least one of k repeats passes.")
    pass_all_k: float | None = Field(description="pass^k: all k pass.")


class ArmSummary(BaseModel):
    """Rates are percentages of graded trials, and null where there are none."""

    arm: str
    graded: int = 0
    errors: int = 0
    void: int = 0
    absent: int = Field(default=0, description="Tasks that it lacks, and is compared on.")
    missing: int = Field(default=0, description="Errors, void, absent and not yet run trials.")
    public_graded: int = 0
    public_passed: int = 0
    public_rate: float | None = None
    oracle_graded: int = 0
    oracle_passed: int = 0
    oracle_rate: float | None = None
    oracle_bounds: Interval | None = Field(
        default=None, description="The rate if all missing trials failed, and if all passed."
    )
    score: float | None = Field(default=None, description="Mean partial credit, out of 100.")
    pass_k: list[PassK] = []
    micro: Rate | None = Field(default=None, description="The mean over tasks.")
    macro: Rate | None = Field(default=None, description="The mean over suites.")
    suites: dict[str, Rate] = {}
    checks: dict[str, float] = Field(default={}, description="The rate at which each passed.")
    metrics: dict[str, float] = Field(
        default={},
        exclude_if=lambda means: not means,
        description="The mean over tasks of each metric that has no field here. Shares in percent.",
    )
    robustness: float | None = None
    neutral_robustness: float | None = None
    leak_free: int | None = Field(default=None, description="Null where leaks were not audited.")
    median_seconds: float | None = None
    cost_usd: float | None = Field(default=None, description="Of its trials, graded or not.")
    trial_cost_usd: float | None = Field(
        default=None, description="The mean of a graded trial, without attempts lost to outages."
    )
    cost_per_pass_usd: float | None = Field(
        default=None,
        exclude_if=lambda cost: cost is None,
        description="A trial's compared cost over its chance of passing, as means over tasks.",
    )


class TheseTasks(BaseModel):
    """Whether an arm did better on these very tasks. It says nothing of other work."""

    p: float = Field(description="Two-sided, with the arms' labels shuffled inside each task.")
    verdict: NarrowVerdict | None = Field(description="After Holm. Null in a rehearsal.")
    p_holm: float
    same_question: bool = Field(
        default=False, description="With one trial an arm, it only repeats the comparison's own."
    )
    exact: bool = Field(default=True, description="If false, `p` is an approximation.")
    withheld: NarrowVerdict | None = Field(
        default=None, description="The verdict that missing trials could overturn."
    )


class Comparison(BaseModel):
    """An arm against another, paired by task. With no task in common, its figures are null."""

    arm: str
    control: str
    outcome: str = "oracle"
    primary: bool = False
    tasks: int
    delta: float | None = Field(
        description="Arm minus control in points; for a ratio, percent; for a count, its units."
    )
    ci: Interval | None
    p: float | None = Field(description="Two-sided: by sign flips, and a ratio's interval.")
    p_holm: float | None
    verdict: Verdict | None = Field(
        description="Null in a rehearsal. `higher` or `lower` where neither direction is better."
    )
    these_tasks: TheseTasks | None = Field(
        default=None, description="`verdict` is about work like these tasks. This is about them."
    )
    ratio: float | None = Field(default=None, description="Of the arms' means over tasks.")
    sd: float | None = Field(
        default=None, description="Of the tasks' differences, in points; for a ratio, percent."
    )
    exact: bool = Field(default=True, description="If false, `p` is from seeded Monte Carlo.")
    higher: int = Field(default=0, description="Tasks on which the arm has the higher value.")
    lower: int = 0
    p_sign: float | None = Field(default=None, description="Two-sided sign test.")
    missing: int = Field(default=0, description="Trials of either arm that have no value.")
    unpaired: list[str] = Field(default=[], description="Tasks left out for want of a value.")
    bounds: Interval | None = Field(
        default=None, description="The least and most that missing trials could make `delta`."
    )
    withheld: Verdict | None = Field(
        default=None, description="The verdict that missing trials could overturn."
    )
    at_floor: int = Field(default=0, description="Tasks that both arms fail, and so show no loss.")
    rests_on_floor: bool = Field(
        default=False, description="Only those tasks bring `ci` inside the margin."
    )

    @property
    def has_two_questions(self) -> bool:
        return self.these_tasks is not None and not self.these_tasks.same_question

    @property
    def verdict_on_these_tasks(self) -> NarrowVerdict | None:
        return self.these_tasks.verdict if self.these_tasks else None


class ClaimTest(BaseModel):
    """The claimed order of arms, under one way of scoring."""

    measure: str
    weights: Weights
    about_correctness: bool = Field(description="If false, it also scores process evidence.")
    means: dict[str, float | None]
    pairs: list[Comparison]
    holds: bool | None = Field(description="Every pair `helps`. Null in a rehearsal.")


class Firing(BaseModel):
    """Whether an arm's skill was used, apart from whether it helped."""

    arm: str
    trials: int
    listed: int = Field(description="The model was told of it.")
    opened: int = Field(description="The model got its text.")
    unknown: int = Field(description="Not graded, or cut short before it was opened.")
    hits: Rate | None = Field(default=None, description="Opened, of queries that should trigger.")
    false_alarms: Rate | None = Field(default=None, description="Of those that should not.")
    unknown_triggers: int = 0


class Preference(BaseModel):
    """One judge's pairs of an arm and its control, after the validator's say."""

    judge: str
    model_labelled: bool
    wins: int
    ties: int
    losses: int
    overruled: int = Field(description="Choices that the validator's problems changed.")
    comparison: Comparison


class Agreement(BaseModel):
    """How often two judges chose alike, on the pairs that both judged."""

    judges: tuple[str, str]
    pairs: int
    agreed: int
    opposed: int = Field(description="One chose A, and the other B.")


class Tier(BaseModel):
    """The same study under one agent and model."""

    run: str
    agent: str
    model: str | None
    is_blind: bool
    judge: str | None = Field(default=None, description="Whose choices gave its verdict.")
    comparisons: list[Comparison] = Field(description="On the primary outcome, and on cost.")
    firing: list[Firing]
