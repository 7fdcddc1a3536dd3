"""What trials and validation share in one process: an engine, trees, and a way to stop."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from pathspec import GitIgnoreSpec
from pydantic import BaseModel, Field, ValidationError

from armslength import trees
from armslength.errors import InputError, Interrupted, SetupError, Suspended
from armslength.gateway import proxy
from armslength.gateway.channel import Channel
from armslength.gateway.server import Gateway
from armslength.packages import PLACE, Packages
from armslength.sandbox.interface import (
    WORKSPACE,
    Command,
    Engine,
    Login,
    Sandbox,
    SandboxSpec,
    ServiceSpec,
)
from armslength.storage import scratch_directory, tail
from armslength.study.config import Limits, Service, StudyConfig
from armslength.study.model import Study, Task, TreeStore
from armslength.trees import Tree

Item = TypeVar("Item")
Result = TypeVar("Result")
MOST_SUSPENSIONS = 3
DESCRIBE_PYTHON = """\
import importlib.metadata as m, json, sys
installed = [str(each.metadata["Name"]) for each in m.distributions()]
print(json.dumps({"version": "%d.%d" % sys.version_info[:2], "installed": installed}))
"""


@dataclass(frozen=True)
class Environment:
    """The images and limits of one task, the same for its agents and its graders."""

    image: str
    service_images: Mapping[str, str]
    limits: Limits
    allowed_hosts: tuple[str, ...]
    variables: Mapping[str, str]
    packages: Packages | None = None
    own_login: Login | None = None  # if the task is in its image
    verifier_login: Login | None = None
    verifier_hosts: tuple[str, ...] = ()

    @property
    def login(self) -> Login:
        return self.own_login or Login()


class Interpreter(BaseModel):
    """An image's python3."""

    version: str = Field(pattern=r"^3\.\d+$")
    installed: list[str]


@dataclass(frozen=True)
class Workbench:
    engine: Engine
    trees: TreeStore
    jobs: int
    gateway: Gateway
    cancel: threading.Event = field(default_factory=threading.Event)  # ends what is running too
    halt: threading.Event = field(default_factory=threading.Event)  # only starts nothing new
    interpreters: dict[str, Interpreter] = field(default_factory=dict)  # by image

    def environments(self, study: Study, tasks: Iterable[Task]) -> dict[str, Environment]:
        return {task.name: self.environment(study.config, study.setup, task) for task in tasks}

    def environment(self, study: StudyConfig, setup: Sequence[str], task: Task) -> Environment:
        config, engine = task.config, self.engine
        logins: Sequence[Login | None] = [None, None]
        source = self.trees[task.image_files] if task.image_files else config.image
        try:
            if own := config.container:  # before 'setup', which makes root the image's user
                given = engine.resolve_image(source)
                users = (own.user, config.verifier.user)
                logins = [engine.login(given, user, own.workdir) for user in users]
            image = engine.resolve_image(source, [*filter(None, [config.setup]), *setup])
            services = {s.name: self._service_image(task, s) or image for s in config.services}
        except (InputError, SetupError) as error:
            is_its_own = isinstance(error, InputError) or source or config.setup
            where = f"benchmarks/{task.name}/task.toml: " if is_its_own else ""
            raise type(error)(f"{where}{error}") from None
        timeout_s = config.timeout_s or study.limits.timeout_s
        changed = {"timeout_s": timeout_s, **config.limits.model_dump(exclude_none=True)}
        limits = study.limits.model_copy(update=changed)
        opened = [] if config.network == "listed" else study.allow_hosts
        hosts = tuple(sorted({*opened, *config.allow_hosts}))
        variables = dict(proxy.environment(hosts, list(services)))
        packages = None
        agent, verifier = logins
        if own and agent:  # without the first, Claude Code refuses to run as root
            variables |= {"IS_SANDBOX": "1", "PATH": ":".join([*own.path, agent.path]), **own.env}
        if python := config.python:
            version = self.interpreter(image).version
            pins = tuple(python.requirements)
            packages = Packages(version, pins, python.project, python.entry_points)
            self.engine.install(packages)
            folders = [f"{WORKSPACE}/{folder}" for folder in python.path]
            variables["PYTHONPATH"] = ":".join([*folders, WORKSPACE, PLACE])
        is_online = task.oracle_kind == "verifier" and not config.verifier.offline
        verifier_hosts = sorted({*hosts, *study.verifier_hosts}) if is_online else []
        return Environment(
            image,
            services,
            limits,
            hosts,
            variables,
            packages,
            own_login=agent,
            verifier_login=verifier,
            verifier_hosts=tuple(verifier_hosts),
        )

    def _service_image(self, task: Task, service: Service) -> str | None:
        source = self.trees[task.service_files[service.name]] if service.builds else service.image
        return self.engine.resolve_image(source) if source else None

    def interpreter(self, image: str) -> Interpreter:
        if image not in self.interpreters:
            spec = SandboxSpec(image, Limits(), {})
            with scratch_directory() as scratch, self.engine.sandbox(spec, self.cancel) as sandbox:
                sandbox.exec(
                    Command(["python3", "-Wignore", "-c", DESCRIBE_PYTHON], 120, scratch / "out")
                )
                said = tail(scratch / "out", 1 << 20)
            try:
                self.interpreters[image] = Interpreter.model_validate_json(said)
            except ValidationError:
                raise InputError(
                    f"The image needs python3, 3.8 or later: {said[-200:]}. Name another."
                ) from None
        return self.interpreters[image]

    @contextmanager
    def sandbox(
        self,
        task: Task,
        environment: Environment,
        spec: SandboxSpec,
        folder: Path,
        channel: Channel | None = None,
        services: Mapping[str, Tree] | None = None,
    ) -> Iterator[Sandbox]:
        """With the task's services and allowed hosts. With no channel, it is a grader's.

        `services` are files to start them with, in place of the task's.
        """
        files = {name: self.trees[own] for name, own in task.service_files.items()}
        files |= services or {}
        started = [
            ServiceSpec(s, environment.service_images[s.name], {} if s.builds else files[s.name])
            for s in task.config.services
        ]
        public = [
            {f"{s.name}/{path}": entry}
            for s in (task.config.services if channel else ())
            for is_public in [GitIgnoreSpec.from_lines(s.public).match_file]
            for path, entry in trees.files(files[s.name]).items()
            if is_public(path)
        ]
        with self.gateway.open(channel, environment.allowed_hosts, folder) as serve:
            way_out = serve if channel or environment.allowed_hosts else None
            spec = replace(
                spec,
                services=started,
                gateway=way_out,
                is_grader=not channel,
                packages=environment.packages,
                own_login=environment.own_login,
                sources=trees.overlay(*public),
            )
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

        Items that end in Interrupted are passed over, and in Suspended are done again. After any
        other error, what is running may finish, since it may have been paid for.
        """
        failure: BaseException | None = None

        def once(item: Item) -> Result:
            if self.is_ending:
                raise Interrupted
            return work(item)

        def despite_suspensions(item: Item) -> Result:
            for _ in range(MOST_SUSPENSIONS):
                with suppress(Suspended):
                    return once(item)
            return once(item)

        with ThreadPoolExecutor(self.jobs) as pool:
            futures: dict[Future[Result], Item] = {
                pool.submit(despite_suspensions, item): item for item in items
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
