"""The tasks and the agent that the user's flags choose from a study."""

from collections.abc import Iterable, Sequence

from armslength.agents import AGENTS
from armslength.errors import InputError
from armslength.sandbox.layout import AGENT_FILES
from armslength.study.config import AgentConfig, AgentKind
from armslength.study.model import Study, Task
from armslength.study.parsing import choices


def refuse_unknown(flag: str, wanted: Sequence[str], known: Iterable[str], where: str) -> None:
    names = list(dict.fromkeys(known))
    for name in wanted:
        if name not in names:
            raise InputError(f"--{flag}: {where} has no {flag} '{name}'. {choices(name, names)}")


def select_tasks(study: Study, names: Sequence[str], suites: Sequence[str]) -> list[Task]:
    """The named tasks, and those of the named suites. With neither, all that are not excluded."""
    excluded = {exclusion.task for exclusion in study.config.exclude}.difference(names)
    tasks = [task for task in study.tasks.values() if task.name not in excluded]
    if not tasks:
        raise InputError("study.toml: 'exclude' leaves no task. Remove an entry.")
    refuse_unknown("task", names, study.tasks, "benchmarks/")
    refuse_unknown("suite", suites, (task.config.suite for task in tasks), "benchmarks/*/task.toml")
    if not (names or suites):
        return tasks
    return [task for task in tasks if task.name in names or task.config.suite in suites]


def select_agent(study: Study, kind: AgentKind | None) -> AgentConfig:
    """The study's agent, or the one that --agent names."""
    agent = study.config.agent
    if kind and kind != agent.kind:
        if agent.args:
            raise InputError(
                f"study.toml: 'agent.args' are for {agent.kind}, and --agent is {kind}. "
                "Change 'agent.kind' and 'agent.args' together instead."
            )
        agent = agent.model_copy(update={"kind": kind})
    kinds = {agent.kind, *(arm.agent for arm in study.arms.values() if arm.agent)}
    is_known = all(AGENTS[each].is_known for each in kinds)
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
