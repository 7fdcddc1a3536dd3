"""Which trials a run has, and in what order."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeVar

from armslength.agents import AGENTS
from armslength.analysis.looks import FEWEST_TASKS_A_LOOK, plan_looks
from armslength.errors import InputError
from armslength.layers.parts import skills_of
from armslength.loading.secret_rule import refuse_secret_checks, refuse_secret_settings
from armslength.results.design import Preregistration
from armslength.results.records import Generated
from armslength.run.planning.controls import with_controls
from armslength.run.planning.trial_budget import default_trial_budget, largest_share
from armslength.sandbox.layout import AGENT_FILES
from armslength.study.config import AgentConfig, AgentKind
from armslength.study.model import Arm, Study, Task
from armslength.study.parsing import choices

Named = TypeVar("Named", Arm, Task)


def shuffled(items: Iterable[Named], *seed: object) -> list[Named]:
    """The same on every machine and in every release."""
    return sorted(
        items, key=lambda item: hashlib.sha256(repr((*seed, item.name)).encode()).digest()
    )


def drawn(names: Iterable[str], seed: int) -> list[str]:
    """The order from which a sample is taken. It too never changes."""
    return sorted(names, key=lambda name: hashlib.sha256(f"{seed} {name}".encode()).digest())


@dataclass(frozen=True, kw_only=True)
class Choices:
    """What the user asked for. What is empty is left to the study."""

    arms: Sequence[str] = ()
    tasks: Sequence[str] = ()
    suites: Sequence[str] = ()
    repeats: int | None = None
    agent: AgentKind | None = None
    model: str | None = None
    budget_usd: float | None = None
    trial_budget_usd: float | None = None
    generated: Sequence[Generated] = ()
    until_decided: bool = False
    fits_budget: bool = False  # run what the budget covers, and call that complete


@dataclass(frozen=True)
class Plan:
    arms: list[Arm]
    tasks: list[Task]
    repeats: int
    seed: int
    agent: AgentConfig
    model: str | None
    control: str
    claim: Sequence[str] = ()
    budget_usd: float | None = None
    trial_budget_usd: float | None = None  # a cap for each trial, beside any in the limits
    largest_share: float | None = None  # of the budget, for one trial
    generated: Sequence[Generated] = ()
    looks: Sequence[int] = ()  # how many tasks have run at each, if it may stop early
    triggered: Collection[str] = ()  # the arms that trigger queries are put to
    fits_budget: bool = False
    parts: int = 0  # if the arms are mixes of a layer's parts

    @property
    def rehearsal(self) -> bool:
        return self.model is None and AGENTS[self.agent.kind].is_known

    @property
    def largest_share_usd(self) -> float | None:
        """None if a trial would meet its own cap first, or the budget."""
        if not (self.budget_usd and self.largest_share and self.trial_budget_usd):
            return None
        share = self.largest_share * self.budget_usd
        return share if share < min(self.trial_budget_usd, self.budget_usd) else None

    @property
    def size(self) -> int:
        return len(self.order())

    @property
    def compared(self) -> list[Task]:
        return [task for task in self.tasks if task.config.should_trigger is None]

    @property
    def units(self) -> int:
        """Variants of one problem are one."""
        return len({task.config.unit or task.name for task in self.compared})

    @property
    def comparisons(self) -> int:
        return len(self.arms) - 1 if any(arm.name == self.control for arm in self.arms) else 0

    @property
    def untested_claim(self) -> str | None:
        names = [arm.name for arm in self.arms]
        for name in self.claim:
            if name not in names:
                return (
                    f"study.toml: 'analysis.claim' cannot be tested without the arm '{name}'. "
                    f"{choices(name, names, 'This run has')}"
                )
        return None

    def order(self) -> list[tuple[Task, Arm, int]]:
        """All arms of a task run together, so that a provider's drift meets them alike."""
        tasks = shuffled(self.tasks, self.seed, "looks")
        return [
            (task, arm, repeat)
            for start, end in pairwise([0, *(self.looks or [len(tasks)])])
            for repeat in range(1, self.repeats + 1)
            for task in shuffled(tasks[start:end], self.seed, repeat)
            for arm in shuffled(self.arms, self.seed, repeat, task.name)
            if task.config.should_trigger is None or arm.name in self.triggered
        ]


def make_plan(
    study: Study, chosen: Choices, promised: Preregistration | None
) -> tuple[Study, Plan]:
    """The study with any generated arms, and the plan. A preregistration gives the defaults."""
    if chosen.model is not None and not chosen.model.strip():
        raise InputError("--model is empty. Give a model's id, or leave it out to rehearse.")
    _check_known("arm", chosen.arms, study.arms, "arms/")
    arms = chosen.arms
    tasks = select_tasks(study, chosen.tasks, chosen.suites)
    if promised and not arms:
        known = promised.hashes.arms.keys()
        arms = [a.name for a in study.arms.values() if known & {a.name, *a.former_names}]
    if promised and not (chosen.tasks or chosen.suites):
        tasks = [task for task in tasks if task.name in promised.hashes.tasks] or tasks
    agent = select_agent(study, chosen.agent)
    refuse_secret_settings(agent)
    refuse_secret_checks(study.config.checks)
    study = with_controls(study, chosen.generated, arms, agent.kind)
    plan = Plan(
        arms=[a for a in study.arms.values() if not arms or a.name in (*arms, *chosen.generated)],
        tasks=tasks,
        repeats=chosen.repeats or study.config.repeats,
        seed=study.config.seed,
        agent=agent,
        model=chosen.model,
        control=study.control,
        claim=study.config.analysis.claim,
        budget_usd=chosen.budget_usd,
        trial_budget_usd=chosen.trial_budget_usd if chosen.model else None,
        generated=chosen.generated,
        triggered=triggered_arms(study, agent.kind),
        parts=len(study.config.parts),
        fits_budget=bool(chosen.fits_budget and chosen.model and chosen.budget_usd),
    )
    if not (order := plan.order()):
        raise InputError("These tasks only ask whether a skill fires. Add an arm that has one.")
    used = {(task.name, arm.name) for task, arm, _ in order}
    plan = replace(
        plan,
        arms=[arm for arm in plan.arms if any((task.name, arm.name) in used for task in tasks)],
        tasks=[task for task in tasks if any((task.name, arm.name) in used for arm in plan.arms)],
    )
    has_own_cap = plan.trial_budget_usd or study.config.limits.cost_usd
    if plan.model and plan.budget_usd and not has_own_cap:
        providers = AGENTS[agent.kind].providers
        cap = default_trial_budget(plan.budget_usd, len(order), providers, plan.model, study.config)
        plan = replace(plan, trial_budget_usd=cap, largest_share=largest_share(len(order)))
    if chosen.until_decided or (promised and promised.until_decided and not chosen.tasks):
        plan = replace(plan, looks=_plan_looks(plan))
    return study, replace(plan, repeats=1) if plan.rehearsal and not chosen.repeats else plan


def triggered_arms(study: Study, agent: str) -> list[str]:
    if all(task.config.should_trigger is None for task in study.tasks.values()):
        return []
    return [
        a.name for a in study.arms.values() if skills_of(a, study.trees, agent) and not a.invoke
    ]


def _plan_looks(plan: Plan) -> list[int]:
    if not all(task.has_oracle for task in plan.tasks):
        raise InputError("--until-decided needs oracles, and some tasks have none. Leave it out.")
    if plan.units < len(plan.compared):
        raise InputError("--until-decided needs tasks that share no 'unit'. Leave it out.")
    if not plan.comparisons:
        raise InputError(f"--until-decided needs {plan.control} and another arm. Add them.")
    if len(looks := plan_looks(len(plan.tasks))) < 2:
        raise InputError(
            f"--until-decided needs {2 * FEWEST_TASKS_A_LOOK} tasks for two looks, and this run "
            f"has {len(plan.tasks)}. Add tasks, or leave it out."
        )
    return looks


def _check_known(flag: str, wanted: Sequence[str], known: Iterable[str], where: str) -> None:
    names = list(dict.fromkeys(known))
    for name in wanted:
        if name not in names:
            raise InputError(f"--{flag}: {where} has no {flag} '{name}'. {choices(name, names)}")


def select_tasks(study: Study, names: Sequence[str], suites: Sequence[str]) -> list[Task]:
    """The named tasks, and those of the named suites. With neither, all that are not excluded."""
    excluded = {exclusion.task for exclusion in study.config.exclude}.difference(names)
    if not (tasks := [task for task in study.tasks.values() if task.name not in excluded]):
        raise InputError("study.toml: 'exclude' leaves no task. Remove an entry.")
    _check_known("task", names, study.tasks, "benchmarks/")
    _check_known("suite", suites, (task.config.suite for task in tasks), "benchmarks/*/task.toml")
    if not (names or suites):
        return tasks
    return [task for task in tasks if task.name in names or task.config.suite in suites]


def select_agent(study: Study, kind: AgentKind | None) -> AgentConfig:
    agent = study.config.agent
    if kind and kind != agent.kind:
        if agent.args:
            raise InputError(
                f"study.toml: 'agent.args' are for {agent.kind}, and --agent is {kind}. "
                "Change 'agent.kind' and 'agent.args' together instead."
            )
        agent = agent.model_copy(update={"kind": kind})
    is_known = AGENTS[agent.kind].is_known
    if not is_known and not agent.command:
        raise InputError(
            "study.toml: 'agent.command' is missing. Under [agent], add one such as "
            'command = ["bash", "/agent/run.sh"].'
        )
    for word in agent.command:
        inside = word.removeprefix("/")
        if word.startswith(f"{AGENT_FILES}/") and " " not in word and inside not in study.inputs:
            raise InputError(f"study.toml: 'agent.command' names {word}. Add the file {inside}.")
    if agent.command and not kind and is_known:
        raise InputError(
            f"study.toml: 'agent.command' would be ignored, since 'agent.kind' is {agent.kind}. "
            'Set kind = "command", or remove it.'
        )
    return agent
