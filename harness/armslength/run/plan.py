"""Which trials a run has, and in what order."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from armslength.errors import InputError
from armslength.sandbox.base import AGENT_FILES
from armslength.study.config import AgentConfig, AgentKind
from armslength.study.model import Arm, Study, Task
from armslength.study.parsing import choices


@dataclass(frozen=True)
class Plan:
    arms: list[Arm]
    tasks: list[Task]
    repeats: int
    seed: int
    agent: AgentConfig
    model: str | None
    budget_usd: float | None = None

    @property
    def rehearsal(self) -> bool:
        return self.model is None and self.agent.kind != "command"

    @property
    def size(self) -> int:
        return len(self.arms) * len(self.tasks) * self.repeats

    def order(self) -> list[tuple[Task, Arm, int]]:
        """All arms of a task run together, so that a provider's drift meets them alike."""

        def draw(*names: object) -> bytes:
            return hashlib.sha256(repr((self.seed, *names)).encode()).digest()

        return [
            (task, arm, repeat)
            for repeat in range(1, self.repeats + 1)
            for task in sorted(self.tasks, key=lambda task: draw(repeat, task.name))
            for arm in sorted(self.arms, key=lambda arm: draw(repeat, task.name, arm.name))
        ]


def make_plan(
    study: Study,
    arms: Sequence[str],
    tasks: Sequence[str],
    suites: Sequence[str],
    repeats: int | None,
    agent: AgentKind | None,
    model: str | None,
    budget_usd: float | None = None,
) -> Plan:
    if model is not None and not model.strip():
        raise InputError("--model is empty. Give a model's id, or leave it out to rehearse.")
    _check_known("arm", arms, study.arms, "arms/")
    plan = Plan(
        arms=[arm for arm in study.arms.values() if not arms or arm.name in arms],
        tasks=select_tasks(study, tasks, suites),
        repeats=repeats or study.config.repeats,
        seed=study.config.seed,
        agent=select_agent(study, agent),
        model=model,
        budget_usd=budget_usd,
    )
    return replace(plan, repeats=1) if plan.rehearsal and not repeats else plan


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
    if agent.kind == "command" and not agent.command:
        raise InputError(
            "study.toml: 'agent.command' is missing. Under [agent], add one such as "
            'command = ["bash", "/agent/run.sh"].'
        )
    for word in agent.command:
        inside = word.removeprefix("/")
        if word.startswith(f"{AGENT_FILES}/") and " " not in word and inside not in study.inputs:
            raise InputError(f"study.toml: 'agent.command' names {word}. Add the file {inside}.")
    if agent.command and not kind and agent.kind != "command":
        raise InputError(
            f"study.toml: 'agent.command' would be ignored, since 'agent.kind' is {agent.kind}. "
            'Set kind = "command", or remove it.'
        )
    return agent
