"""What trials and validation share in one process: an engine, trees, and a way to stop."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from armslength.errors import InputError, Interrupted
from armslength.gateway import proxy
from armslength.gateway.channel import Channel
from armslength.gateway.server import Gateway
from armslength.sandbox.base import Engine, Sandbox, SandboxSpec, ServiceSpec
from armslength.study.config import Limits
from armslength.study.model import Study, Task, TreeStore

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Environment:
    """The images and limits of one task, the same for its agents and its graders."""

    image: str
    service_images: Mapping[str, str]
    limits: Limits
    allowed_hosts: tuple[str, ...]
    variables: Mapping[str, str]


@dataclass(frozen=True)
class Workbench:
    engine: Engine
    trees: TreeStore
    jobs: int
    gateway: Gateway
    cancel: threading.Event = field(default_factory=threading.Event)  # ends what is running too
    halt: threading.Event = field(default_factory=threading.Event)  # only starts nothing new

    def environments(self, study: Study, tasks: Iterable[Task]) -> dict[str, Environment]:
        return {task.name: self._environment(study, task) for task in tasks}

    def _environment(self, study: Study, task: Task) -> Environment:
        # Of all arms, chosen or not, so that they share one image.
        setup = filter(None, (study.config.setup, *(arm.setup for arm in study.arms.values())))
        try:
            image = self.engine.resolve_image(task.config.image, list(dict.fromkeys(setup)))
            services = {
                service.name: self.engine.resolve_image(service.image) if service.image else image
                for service in task.config.services
            }
        except InputError as error:
            raise InputError(f"benchmarks/{task.name}/task.toml: {error}") from None
        timeout_s = task.config.timeout_s or study.config.limits.timeout_s
        limits = study.config.limits.model_copy(update={"timeout_s": timeout_s})
        hosts = tuple(sorted({*study.config.allow_hosts, *task.config.allow_hosts}))
        return Environment(image, services, limits, hosts, proxy.environment(hosts, list(services)))

    @contextmanager
    def sandbox(
        self,
        task: Task,
        environment: Environment,
        spec: SandboxSpec,
        folder: Path,
        channel: Channel | None = None,
    ) -> Iterator[Sandbox]:
        """With the task's services and allowed hosts. With no channel, it is a grader's."""
        services = [
            ServiceSpec(
                service,
                environment.service_images[service.name],
                self.trees[task.service_files[service.name]],
            )
            for service in task.config.services
        ]
        with self.gateway.open(channel, environment.allowed_hosts, folder) as serve:
            way_out = serve if channel or environment.allowed_hosts else None
            spec = replace(spec, services=services, gateway=way_out, is_grader=not channel)
            with self.engine.sandbox(spec, self.cancel) as sandbox:
                yield sandbox

    @property
    def is_ending(self) -> bool:
        return self.cancel.is_set() or self.halt.is_set()

    def wait_until(self, moment: float) -> bool:
        """Sleep until this Unix time. False if the run ends first."""
        while not self.is_ending and time.time() < moment:
            self.cancel.wait(min(0.2, moment - time.time()))
        return not self.is_ending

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
            if self.is_ending:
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
