"""Validating many tasks in parallel."""

from collections.abc import Mapping, Sequence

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
        for note in validation.notes:
            progress.warn(f"{oracle.task.name}: {note}")
        progress.advance()

    oracles = [oracle_of(workbench, task, environments[task.name]) for task in tasks]
    for oracle in oracles:
        oracle.install(progress.notify)
    if any(task.has_oracle for task in tasks):
        stage = "Tasks to validate" if thorough else "Reference solutions to test"
        progress.begin(stage, len(tasks))
    finish_each(workbench, lambda oracle: validate_task(oracle, thorough), oracles, keep)
    return {task.name: found[task.name] for task in tasks}
