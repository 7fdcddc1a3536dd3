"""How a task departs from the usual isolation and grading. Every report names these."""

from collections.abc import Iterator

from armslength.oracles.kinds import ORACLES
from armslength.study.model import Study, Task
from armslength.workbench.environment import Environment


def exceptions(study: Study, task: Task, environment: Environment) -> Iterator[str]:
    config = task.config
    if login := environment.own_login:
        yield f"the agent works in the task's own image, as {login.name or login.user}"
    if config.network == "public" and "*" not in environment.allowed_hosts:
        got = "only the hosts allowed" if environment.allowed_hosts else "none"
        yield f"it asks for the open network, and the agent had {got}"
    if more := sorted({*environment.verifier_hosts} - {*environment.allowed_hosts}):
        yield f"its verifier could also reach {' '.join(more)}"
    yield from ORACLES[task.oracle_kind].special_cases(task, study.trees)
