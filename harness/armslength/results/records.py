"""A run's results document, from which `schemas/results.schema.json` is generated."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BaseModel, Field, model_validator

from armslength.results.cause_records import Breakdown
from armslength.results.design import EarlierRun, Hashes, Looks, Preregistration, RunEntry
from armslength.results.figures import (
    Agreement,
    ArmSummary,
    ClaimTest,
    Comparison,
    Firing,
    Preference,
    Tier,
)
from armslength.results.habit_records import HabitResult, NamedInLayers
from armslength.results.judgements import Judging
from armslength.results.rule_answers import RuleCosts
from armslength.results.rule_records import RuleResult
from armslength.results.run_format import RunFormat
from armslength.results.run_setup import Setup, SolverSetup
from armslength.results.search_records import Search, SearchAttempt
from armslength.results.trial_records import PartDelivery, Purchase, Score, Trial
from armslength.study.config import (
    Analysis,
    Benchmark,
    Exclusion,
    PartConfig,
    Weights,
    is_empty,
)
from armslength.study.rules_file import RulesFile

Generated = Literal["placebo", "aa"]
StopCause = Literal["budget", "other"]


class Stop(NamedTuple):
    """Why a run stopped early."""

    cause: StopCause
    reason: str  # for people


class Results(BaseModel):
    """The results document of one run, or of several that were pooled."""

    format: RunFormat = Field(
        default=1, description="3 if an arm has its own agent or model; else 2 if it is focused."
    )
    run: str
    rehearsal: bool = Field(description="If true, the model was scripted: this is not evidence.")
    control: str | None = None
    repeats: int | None = Field(default=None, ge=1, description="The k of pass^k.")
    planned: int | None = Field(default=None, description="More than `trials` if it stopped early.")
    stopped: str | None = Field(default=None, description="Why the run stopped early.")
    stop_cause: StopCause | None = Field(
        default=None, exclude_if=lambda cause: cause is None, description="The same, for programs."
    )
    warnings: list[str] = Field(default=[], description="What validation found in the tasks.")
    excluded: list[Exclusion] = Field(default=[], description="In `trials`, but not in `arms`.")
    regrades: list[str] = Field(default=[], description="When, and what had changed.")
    allowed_hosts: dict[str, list[str]] = Field(default={}, description="By task.")
    fixture_instructions: dict[str, list[str]] = Field(default={}, description="By task.")
    layers: dict[str, list[PartDelivery]] = Field(default={}, description="By arm, as rehearsed.")
    layer_warnings: list[str] = Field(
        default=[], description="What in the layers will not work in a trial as it does at home."
    )
    weights: Weights | None = None
    budget_usd: float | None = None
    sized_by_budget: bool = Field(
        default=False, exclude_if=is_empty, description="A larger budget extends it."
    )
    trial_budget_usd: float | None = Field(default=None, description="The cap for each trial.")
    cost_usd: float | None = Field(
        default=None, description="Of all trials, even excluded ones, and `rule_costs`."
    )
    notional: bool = Field(default=False, description="A subscription paid, not these dollars.")
    setup: Setup | None = Field(default=None, description="Null for other people's results.")
    analysis: Analysis = Analysis()
    hashes: Hashes = Hashes()
    preregistration: Preregistration | None = None
    departures: list[str] = Field(default=[], description="From the preregistration.")
    earlier_runs: list[EarlierRun] = []
    generated: dict[str, Generated] = Field(default={}, description="Arms that the run made.")
    labels: dict[str, str] = Field(
        default={}, exclude_if=is_empty, description="By arm: its name in reports."
    )
    looks: Looks | None = Field(default=None, description="Null for a run of fixed size.")
    runs: list[RunEntry] = []
    triggers: dict[str, bool] = Field(
        default={}, description="Tasks that only ask whether a skill fires, and whether it should."
    )
    checks: dict[str, str] = Field(default={}, description="Each one's command.")
    rules_file: RulesFile | None = Field(default=None, exclude_if=is_empty)
    stated_rules: dict[str, list[str]] = Field(
        default={}, exclude_if=is_empty, description="By arm: those whose text is in its layer."
    )
    hooked_rules: dict[str, list[str]] = Field(
        default={}, exclude_if=is_empty, description="By arm: those whose command its hooks run."
    )
    rule_warnings: list[str] = Field(
        default=[], exclude_if=is_empty, description="Of file patterns that match no file."
    )
    asked_model: str | None = Field(
        default=None, exclude_if=is_empty, description="The model that answers `ask` rules."
    )
    rule_costs: RuleCosts = Field(default=RuleCosts(), exclude_if=is_empty)
    late_rules: list[str] = Field(
        default=[], exclude_if=is_empty, description="Those added or edited after the run."
    )
    named: NamedInLayers | None = Field(default=None, exclude_if=is_empty)
    mined: dict[str, str] = Field(default={}, description="By task: its commit.")
    without_oracle: dict[str, str] = Field(
        default={}, exclude_if=is_empty, description="By mined task that no tests grade: why."
    )
    newer_layers: dict[str, list[str]] = Field(
        default={}, description="By mined task: the arms whose layer is newer than its commit."
    )
    benchmarks: dict[str, Benchmark] = Field(default={}, description="By task: its source.")
    exceptions: dict[str, list[str]] = Field(default={}, description="By task, to the usual rules.")
    units: dict[str, str] = Field(default={}, description="By task: the problem that it varies.")
    setups: dict[str, str] = Field(
        default={},
        exclude_if=is_empty,
        description="By task: its set-up, where each is a table's task under one. See `units`.",
    )
    column_metrics: list[Annotated[str, Field(pattern="^(share|count):")]] = Field(
        default=[], exclude_if=is_empty, description="A table's columns: scale, colon and heading."
    )
    written_suites: dict[str, dict[str, Score]] = Field(default={}, description="By task and name.")
    prompts_by: dict[str, str] = Field(default={}, description="By task: the model that wrote it.")
    parts: dict[str, PartConfig] = Field(default={}, description="If the arms are mixes of them.")
    is_blind: bool = Field(default=False, description="Its pairs await `unblind`.")
    judging: Judging | None = None
    search: Search | None = Field(default=None, description="If this is a search's last step.")
    attempts: list[SearchAttempt] = Field(default=[], description="Of that search.")
    trials: list[Trial]
    pending: list[tuple[str, str, int]] = Field(
        default=[], description="Task, arm and repeat of each planned trial that has not ended."
    )
    focused_to_run: int = Field(
        default=0, ge=0, exclude_if=is_empty, description="At most. They are not in `pending`."
    )
    arms: list[ArmSummary] = []
    comparisons: list[Comparison] = Field(
        default=[], description="On the oracle's pass rate; with no oracle, on the primary outcome."
    )
    other_comparisons: list[Comparison] = Field(
        default=[], description="On the other outcomes, and against a placebo."
    )
    part_effects: list[Comparison] = Field(default=[], description="`arm` is one of `parts`.")
    rules: list[RuleResult] = Field(
        default=[], exclude_if=is_empty, description="With `parts`, `arm` is the rule's own part."
    )
    part_rules: list[RuleResult] = Field(
        default=[], exclude_if=is_empty, description="Each part, on the rules that are not in it."
    )
    habits: list[HabitResult] = Field(default=[], exclude_if=is_empty)
    breakdowns: list[Breakdown] = Field(default=[], exclude_if=is_empty)
    claim: list[ClaimTest] = Field(default=[], description="Tests of `analysis.claim`.")
    preferences: list[Preference] = []
    agreements: list[Agreement] = []
    firing: list[Firing] = []
    tiers: list[Tier] = Field(default=[], description="This study under each agent and model.")
    ceiling: list[str] = Field(default=[], description="Tasks that every arm always passed.")
    floor: list[str] = Field(default=[], description="Tasks that every arm always failed.")

    @model_validator(mode="after")
    def _trials_differ(self) -> Self:
        if len({(t.task, t.arm, t.repeat) for t in self.trials}) < len(self.trials):
            raise ValueError("a trial is listed twice, and would count twice. Remove one")
        return self

    @property
    def stop(self) -> Stop | None:
        if not self.stopped:
            return None
        if self.stop_cause:
            return Stop(self.stop_cause, self.stopped)
        # A run from before `stop_cause` has only its sentence, which then ended in fixed words.
        was_budget = "Raise --budget" in self.stopped
        return Stop("budget" if was_budget else "other", self.stopped)

    def set_stop(self, stop: Stop | None) -> None:
        self.stop_cause = stop.cause if stop else None
        self.stopped = stop.reason if stop else None

    def without_setup(self, task: str) -> str:
        """The task as its table names it. Count these wherever people are told of tasks."""
        return self.units.get(task, task) if task in self.setups else task

    def layer_tokens(self, arm: str) -> int:
        """About how many its layer adds to each request."""
        return sum(part.tokens for part in self.layers.get(arm, ()))

    def share_solver(self, arm: str, other: str) -> bool:
        """Whether they had one agent and one model, so that only their layers can differ."""
        return not self.setup or self.setup.solver(arm) == self.setup.solver(other)

    @property
    def solvers(self) -> list[SolverSetup]:
        """Each agent and model that some arm had. Other people's results record none."""
        return self.setup.solvers(arm.arm for arm in self.arms) if self.setup else []

    def arms_stating(self, rule: str) -> set[str]:
        return {arm for arm, rules in self.stated_rules.items() if rule in rules}

    def is_in_part(self, rule: str, part: str) -> bool:
        """Whether every arm with the part has the rule's text, and some other arm lacks it."""
        stating = self.arms_stating(rule)
        sides = self.parts[part]
        return stating.issuperset(sides.arms_with) and not stating.issuperset(sides.arms_without)

    @property
    def is_excluded(self) -> bool:
        return any(exclusion.run == self.run for exclusion in self.excluded) and len(self.runs) < 2

    @property
    def pooled(self) -> list[str]:
        """The runs that are not excluded."""
        excluded = {exclusion.run for exclusion in self.excluded}
        return [entry.run for entry in self.runs if entry.run not in excluded]

    @property
    def kept(self) -> list[Trial]:
        """The trials that are not excluded, nor reused from a run that is."""
        if not self.excluded:
            return self.trials
        if self.is_excluded:
            return []
        tasks = {exclusion.task for exclusion in self.excluded}
        runs = {exclusion.run for exclusion in self.excluded}
        in_tasks = (trial for trial in self.trials if trial.task not in tasks)
        return [t for t in in_tasks if not (t.reused and t.reused.source.run in runs)]

    @property
    def counted(self) -> list[Trial]:
        """Those on which arms are compared: the even rounds."""
        return [t for t in self.kept if not t.focused and t.task not in self.triggers]

    @property
    def focused(self) -> list[Trial]:
        """Further repeats, which count only in the test on these very tasks."""
        return [trial for trial in self.kept if trial.focused]

    @property
    def is_focused(self) -> bool:
        return bool(self.focused_to_run) or any(trial.focused for trial in self.trials)

    def bought_in(self, trial: Trial) -> Purchase:
        if trial.reused:
            return trial.reused.source
        run, arm, repeat = trial.origin or (self.run, trial.arm, trial.repeat)
        return Purchase(run, trial.task, arm, repeat)

    @property
    def partly_metered(self) -> set[str]:
        """The arms whose costs are only a floor."""
        return {trial.arm for trial in self.counted if trial.metering == "partial"}

    @property
    def awaited(self) -> list[tuple[str, str]]:
        """Task and arm of each pending trial that is not excluded."""
        excluded = {exclusion.task for exclusion in self.excluded}
        pending = [] if self.is_excluded else self.pending
        return [(task, arm) for task, arm, _ in pending if task not in excluded]

    @property
    def trials_to_run(self) -> int:
        return len(self.awaited) + (0 if self.is_excluded else self.focused_to_run)

    @property
    def complete(self) -> bool:
        return not self.trials_to_run and all(trial.status == "graded" for trial in self.kept)

    @property
    def primary(self) -> list[Comparison]:
        every = (*self.comparisons, *self.other_comparisons, *self.part_effects)
        return [each for each in every if each.primary]

    @property
    def lacks_oracle(self) -> bool:
        """Whether all its tasks were mined with none, so that it cannot speak of correctness."""
        tasks = {trial.task for trial in self.counted} | {task for task, _ in self.awaited}
        return bool(self.without_oracle) and tasks <= self.without_oracle.keys()

    @property
    def is_calibration(self) -> bool:
        """A layer was edited after these tasks were tried, so they are not held out."""
        return any(earlier.edited for earlier in self.earlier_runs)
