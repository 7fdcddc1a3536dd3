"""Validating many tasks in parallel."""

from collections.abc import Mapping, Sequence

from armslength.oracles.grading import Reference
from armslength.oracles.kinds import oracle_of
from armslength.oracles.oracle import Oracle
from armslength.oracles.validation import Validation
from armslength.oracles.validation_cache import validate_task
from armslength.run.progress import Progress
from armslength.study.model import Task
from armslength.workbench.environment import Environment
from armslength.workbench.parallel import finish_each
from armslength.workbench.workbench import Workbench


def validate_tasks(
    workbench: Workbench,
    tasks: Sequence[Task],
    environments: Mapping[str, Environment],
    thorough: bool,
    progress: Progress,
) -> dict[str, Validation]:
    """Unless `thorough`, only the reference solution runs, once: enough to know what must pass."""
    found: dict[str, Validation] = {}

    def keep(oracle: Oracle, validation: Validation) -> None:
        found[oracle.task.name] = validation
        progress.advance()

    oracles = [oracle_of(workbench, task, environments[task.name]) for task in tasks]
    for oracle in oracles:
        oracle.install(progress.notify)
    if any(task.has_oracle for task in tasks):
        stage = "Tasks to validate" if thorough else "Reference solutions to test"
        progress.begin(stage, len(tasks))
    finish_each(workbench, lambda oracle: validate_task(oracle, thorough), oracles, keep)
    return {task.name: found[task.name] for task in tasks}


def add_slow_checks(
    workbench: Workbench,
    tasks: Sequence[Task],
    environments: Mapping[str, Environment],
    validations: Mapping[str, Validation],
    at_once: bool,
) -> None:
    """A cluster needs them `at_once`, since its workers share no cache and must grade alike."""

    def complete(task: Task) -> Reference:
        oracle = oracle_of(workbench, task, environments[task.name])
        return oracle.with_slow_checks(validations[task.name].reference, at_once)

    def keep(task: Task, reference: Reference) -> None:
        validations[task.name].reference = reference

    sound = [task for task in tasks if not validations[task.name].problems]
    finish_each(workbench, complete, sound, keep)
