"""How a task departs from the usual isolation and grading. Every report names these."""

from collections.abc import Iterator

from armslength.oracles.kinds import ORACLES
from armslength.study.model import Study, Task
from armslength.workbench.environment import Environment


def task_exceptions(study: Study, task: Task, environment: Environment) -> Iterator[str]:
    login = environment.own_login
    if login:
        yield f"the agent works in the task's own image, as {login.name or login.user}"
    if task.config.network == "public" and "*" not in environment.allowed_hosts:
        given = "only the hosts allowed" if environment.allowed_hosts else "none"
        yield f"it asks for the open network, and the agent had {given}"
    config = task.config
    has_own_tools = config.install or config.image or config.setup or study.setup
    if config.why_no_oracle and not has_own_tools:
        yield (
            "the project's dependencies were not installed, so the agent may have been unable to "
            "build it or run its tests. --setup or --image can provide them"
        )
    verifiers_alone = sorted(set(environment.verifier_hosts) - set(environment.allowed_hosts))
    if verifiers_alone:
        yield f"its verifier could also reach {' '.join(verifiers_alone)}"
    yield from ORACLES[task.oracle_kind].special_cases(task, study.trees)
