"""Which trials a run has, and in what order."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from armslength.analysis.looks import FEWEST_TASKS_A_LOOK, plan_looks
from armslength.errors import InputError
from armslength.gateway.money import TrialCaps
from armslength.gateway.upstream import Provider
from armslength.layers.parts import skills_of
from armslength.loading.secret_rule import refuse_secret_checks, refuse_secret_settings
from armslength.results.design import Preregistration
from armslength.results.records import Generated
from armslength.run.planning.controls import with_controls
from armslength.run.planning.selection import refuse_unknown, select_agent, select_tasks
from armslength.run.planning.shuffling import shuffled
from armslength.run.planning.solvers import Solver
from armslength.run.planning.trial_budget import default_trial_budget, largest_share
from armslength.study.config import AgentConfig, AgentKind, StudyConfig
from armslength.study.model import Arm, Study, Task
from armslength.study.parsing import choices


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
    focus: bool = False
    reuse: bool = False
    fits_budget: bool = False  # run what the budget covers, and call that complete


@dataclass(frozen=True)
class Plan:
    """The arms, tasks and repeats of a run, with its agent, model and budget."""

    arms: list[Arm]
    tasks: list[Task]
    repeats: int
    seed: int
    agent: AgentConfig  # for the arms that name none
    model: str | None  # the same. Without it, nothing is spent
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
    focused_rounds: int = 0  # at most, after the even ones. Each is one task once in every arm
    stored_order: Sequence[tuple[str, str, int]] = ()  # of a run that has begun

    def solver(self, arm: Arm) -> Solver:
        return Solver(self.agent, self.model).of_arm(arm)

    @property
    def solvers(self) -> list[Solver]:
        """Each agent and model that some arm has, once."""
        return list({str(solver): solver for solver in map(self.solver, self.arms)}.values())

    @property
    def agents(self) -> list[AgentConfig]:
        """Each that some arm has, once."""
        return list({solver.agent.kind: solver.agent for solver in self.solvers}.values())

    @property
    def providers(self) -> list[Provider]:
        """Those that any arm's agent can ask."""
        names: list[Provider] = []
        for solver in self.solvers:
            names += solver.program.providers_with(solver.model)
        return list(dict.fromkeys(names))

    @property
    def rehearsal(self) -> bool:
        """Whether a script stands in for the model in any arm."""
        return self.model is None and any(solver.program.is_known for solver in self.solvers)

    @property
    def largest_share_usd(self) -> float | None:
        """None if a trial would meet its own cap first, or the budget."""
        if not (self.budget_usd and self.largest_share):
            return None
        share_usd = self.largest_share * self.budget_usd
        if share_usd < min(self.trial_budget_usd or math.inf, self.budget_usd):
            return share_usd
        return None

    @property
    def caps(self) -> TrialCaps:
        return TrialCaps(self.trial_budget_usd, self.largest_share_usd)

    @property
    def size(self) -> int:
        """With all the trials that focus may add."""
        return len(self.order()) + self.focused_trials

    @property
    def focused_trials(self) -> int:
        return self.focused_rounds * len(self.arms)

    @property
    def compared(self) -> list[Task]:
        return [task for task in self.tasks if task.config.should_trigger is None]

    @property
    def units(self) -> int:
        """Variants of one problem are one."""
        return len({task.config.unit or task.name for task in self.compared})

    @property
    def comparisons(self) -> int:
        if not any(arm.name == self.control for arm in self.arms):
            return 0
        return len(self.arms) - 1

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
        """Each trial's task, arm and repeat.

        All arms of a task run together, so that a change at the provider meets them alike.
        """
        if self.stored_order:
            return self._as_stored()
        tasks = shuffled(self.tasks, self.seed, "looks")
        trials = []
        for start, end in pairwise([0, *(self.looks or [len(tasks)])]):
            for repeat in range(1, self.repeats + 1):
                for task in shuffled(tasks[start:end], self.seed, repeat):
                    trials += [(task, arm, repeat) for arm in self.arms_in_round(task, repeat)]
        return trials

    def _as_stored(self) -> list[tuple[Task, Arm, int]]:
        tasks = {task.name: task for task in self.tasks}
        arms = {arm.name: arm for arm in self.arms}
        known = (names for names in self.stored_order if names[0] in tasks and names[1] in arms)
        return [(tasks[task], arms[arm], repeat) for task, arm, repeat in known]

    def arms_in_round(self, task: Task, repeat: int) -> list[Arm]:
        arms = self.arms
        if task.config.should_trigger is not None:
            arms = [arm for arm in arms if arm.name in self.triggered]
        return shuffled(arms, self.seed, repeat, task.name)


def make_plan(
    study: Study, chosen: Choices, preregistration: Preregistration | None
) -> tuple[Study, Plan]:
    """The study with any generated arms, and the plan. A preregistration gives the defaults."""
    if chosen.model is not None and not chosen.model.strip():
        raise InputError("--model is empty. Give a model's id, or leave it out to rehearse.")
    arm_names = _chosen_arms(study, chosen, preregistration)
    tasks = _chosen_tasks(study, chosen, preregistration)
    agent = select_agent(study, chosen.agent)
    refuse_secret_settings(agent)
    refuse_secret_checks(study.config.checks)
    study = with_controls(study, chosen.generated, arm_names, agent.kind)
    arms = list(study.arms.values())
    if arm_names:
        arms = [arm for arm in arms if arm.name in (*arm_names, *chosen.generated)]
    plan = Plan(
        arms=arms,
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
    plan = _with_default_caps(_without_unused(plan), study.config)
    has_promised_looks = preregistration and preregistration.until_decided and not chosen.tasks
    if chosen.until_decided or has_promised_looks:
        plan = replace(plan, looks=_plan_looks(plan))
    if plan.rehearsal and not chosen.repeats:
        plan = replace(plan, repeats=1)
    if chosen.focus:
        plan = _focused(plan, chosen)
    return study, plan


def _chosen_arms(
    study: Study, chosen: Choices, preregistration: Preregistration | None
) -> Sequence[str]:
    """No name means every arm."""
    refuse_unknown("arm", chosen.arms, study.arms, "arms/")
    if chosen.arms or not preregistration:
        return chosen.arms
    registered = preregistration.hashes.arms.keys()
    return [arm.name for arm in study.arms.values() if registered & {arm.name, *arm.former_names}]


def _chosen_tasks(
    study: Study, chosen: Choices, preregistration: Preregistration | None
) -> list[Task]:
    tasks = select_tasks(study, chosen.tasks, chosen.suites)
    if chosen.tasks or chosen.suites or not preregistration:
        return tasks
    registered = [task for task in tasks if task.name in preregistration.hashes.tasks]
    return registered or tasks


def _without_unused(plan: Plan) -> Plan:
    """Tasks that only ask whether a skill fires are not put to arms that have none."""
    used_tasks = set()
    used_arms = set()
    for task, arm, _ in plan.order():
        used_tasks.add(task.name)
        used_arms.add(arm.name)
    if not used_tasks:
        raise InputError("These tasks only ask whether a skill fires. Add an arm that has one.")
    return replace(
        plan,
        arms=[arm for arm in plan.arms if arm.name in used_arms],
        tasks=[task for task in plan.tasks if task.name in used_tasks],
    )


def _with_default_caps(plan: Plan, config: StudyConfig) -> Plan:
    """Under a budget each trial has a cap, even if the user set none."""
    if not (plan.model and plan.budget_usd) or plan.trial_budget_usd or config.limits.cost_usd:
        return plan
    trials = plan.size
    # All arms have one cap, so it must suit the dearest model.
    caps = [default_trial_budget(plan.budget_usd, trials, each, config) for each in plan.solvers]
    return replace(plan, trial_budget_usd=max(caps), largest_share=largest_share(trials))


def triggered_arms(study: Study, agent: str) -> list[str]:
    """The arms that have a skill for the agent to find by itself, if any task asks about that."""
    if all(task.config.should_trigger is None for task in study.tasks.values()):
        return []
    names = []
    for arm in study.arms.values():
        if skills_of(arm, study.trees, arm.agent or agent) and not arm.invoke:
            names.append(arm.name)
    return names


def _focused(plan: Plan, chosen: Choices) -> Plan:
    """One even round. The trials of the other repeats are left for focus to place."""
    refuse_focus(plan)
    if chosen.repeats == 1:
        raise InputError("--focus places the repeats after the first. Give --repeat 2 or more.")
    repeats = plan.repeats
    if not plan.rehearsal:
        repeats = max(repeats, 2)
    return replace(plan, repeats=1, focused_rounds=(repeats - 1) * len(plan.compared))


def refuse_focus(plan: Plan) -> None:
    """Raise InputError unless a run of this plan can be focused."""
    if plan.looks:
        raise InputError("--focus and --until-decided each choose the run's size. Give only one.")
    if not plan.compared or not all(task.has_oracle for task in plan.compared):
        raise InputError("--focus needs oracles, and some tasks have none. Leave it out.")
    if not plan.comparisons:
        raise InputError(f"--focus needs {plan.control} and another arm. Add them.")
    if plan.parts:
        raise InputError("--focus compares whole arms, and these are mixes of parts. Leave it out.")


def _plan_looks(plan: Plan) -> list[int]:
    if not all(task.has_oracle for task in plan.tasks):
        raise InputError("--until-decided needs oracles, and some tasks have none. Leave it out.")
    if plan.units < len(plan.compared):
        raise InputError("--until-decided needs tasks that share no 'unit'. Leave it out.")
    if not plan.comparisons:
        raise InputError(f"--until-decided needs {plan.control} and another arm. Add them.")
    looks = plan_looks(len(plan.tasks))
    if len(looks) < 2:
        raise InputError(
            f"--until-decided needs {2 * FEWEST_TASKS_A_LOOK} tasks for two looks, and this run "
            f"has {len(plan.tasks)}. Add tasks, or leave it out."
        )
    return looks
