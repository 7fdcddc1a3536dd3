"""What trials and validation share in one process: an engine, trees, and a way to stop."""

import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from typing import TypeVar

from armslength.errors import InputError, Interrupted
from armslength.sandbox.base import Engine, SandboxSpec, ServiceSpec
from armslength.study.config import Limits
from armslength.study.model import Task, TreeStore
from armslength.trees import Tree

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Environment:
    """The images and limits of one task, the same for its agents and its graders."""

    image: str
    service_images: Mapping[str, str]
    limits: Limits


@dataclass(frozen=True)
class Workbench:
    engine: Engine
    trees: TreeStore
    jobs: int
    cancel: threading.Event = field(default_factory=threading.Event)  # ends what is running too
    halt: threading.Event = field(default_factory=threading.Event)  # only starts nothing new

    def environments(self, tasks: Iterable[Task], limits: Limits) -> dict[str, Environment]:
        return {task.name: self._environment(task, limits) for task in tasks}

    def _environment(self, task: Task, limits: Limits) -> Environment:
        try:
            image = self.engine.resolve_image(task.config.image)
            services = {
                service.name: self.engine.resolve_image(service.image) if service.image else image
                for service in task.config.services
            }
        except InputError as error:
            raise InputError(f"benchmarks/{task.name}/task.toml: {error}") from None
        timeout_s = task.config.timeout_s or limits.timeout_s
        return Environment(image, services, limits.model_copy(update={"timeout_s": timeout_s}))

    def spec(self, task: Task, environment: Environment, workspace: Tree) -> SandboxSpec:
        """An offline sandbox with the task's services."""
        services = [
            ServiceSpec(
                service,
                environment.service_images[service.name],
                self.trees[task.service_files[service.name]],
            )
            for service in task.config.services
        ]
        return SandboxSpec(environment.image, environment.limits, workspace, services=services)

    def each(
        self,
        work: Callable[[Item], Result],
        items: Iterable[Item],
        done: Callable[[Item, Result], None],
    ) -> None:
        """Work in parallel, starting in order. `done` gets all that finishes, in this thread.

        Items that end in Interrupted are passed over. After any other error, what is running
        may finish, since it may have been paid for.
        """
        failure: BaseException | None = None

        def unless_cancelled(item: Item) -> Result:
            if self.cancel.is_set() or self.halt.is_set():
                raise Interrupted
            return work(item)

        with ThreadPoolExecutor(self.jobs) as pool:
            futures: dict[Future[Result], Item] = {
                pool.submit(unless_cancelled, item): item for item in items
            }
            for future in as_completed(futures):
                try:
                    done(futures.pop(future), future.result())
                except Interrupted:
                    pass
                except BaseException as error:
                    failure = failure or error
                    self.halt.set()
        if failure:
            raise failure
