"""The workbench, which opens every sandbox of a process."""

import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pathspec import GitIgnoreSpec

from armslength import trees
from armslength.gateway.channel import Channel
from armslength.gateway.gateway_server import Gateway
from armslength.sandbox.engine import Engine
from armslength.sandbox.interface import Sandbox
from armslength.sandbox.sandbox_spec import SandboxSpec, ServiceSpec
from armslength.study.config import Service, StudyConfig
from armslength.study.model import Study, Task, TreeStore
from armslength.trees import Tree
from armslength.workbench.environment import (
    AgentPackages,
    Environment,
    ResolvedImage,
    resolve_environment,
    with_packages,
)
from armslength.workbench.installer import Installer
from armslength.workbench.repositories import Repositories

POLL_S = 0.2


@dataclass(frozen=True)
class Workbench:
    """What trials and validation share in one process: an engine, trees, and a way to stop."""

    engine: Engine
    trees: TreeStore
    jobs: int
    gateway: Gateway
    repositories: Repositories
    cancel: threading.Event = field(default_factory=threading.Event)  # ends what is running too
    halt: threading.Event = field(default_factory=threading.Event)  # only starts nothing new
    image_outputs: dict[tuple[str, ...], str] = field(default_factory=dict)

    @cached_property
    def installer(self) -> Installer:
        return Installer(self.engine, self.gateway, self.cancel)

    def environments(self, study: Study, tasks: Iterable[Task]) -> dict[str, Environment]:
        return {task.name: self.environment(study.config, study.setup, task) for task in tasks}

    def environment(self, study: StudyConfig, setup: Sequence[str], task: Task) -> Environment:
        environment = resolve_environment(self.installer, self.trees, study, setup, task)
        return with_packages(environment, task.config, self.image(environment.image))

    def with_agent_packages(
        self, environment: Environment, packages: AgentPackages | None
    ) -> Environment:
        if not packages:
            return environment
        for _, folder in packages.folders:
            self.engine.install(folder, environment.image)
        path = environment.variables.get("PATH")
        path = path or self.image(environment.image).output_of(["sh", "-c", 'echo "$PATH"']).strip()
        path = ":".join([*packages.first_on_path, path, *packages.last_on_path])
        packages = replace(packages, variables={**packages.variables, "PATH": path})
        return replace(environment, agent_packages=packages)

    def image(self, name: str) -> ResolvedImage:
        return ResolvedImage(name, self.engine, self.cancel, self.image_outputs)

    @contextmanager
    def sandbox(
        self,
        environment: Environment,
        spec: SandboxSpec,
        folder: Path,
        channel: Channel | None = None,
        services: Mapping[str, Tree] | None = None,
    ) -> Iterator[Sandbox]:
        """Open a sandbox with the environment's services, packages and allowed hosts.

        `folder` gets the gateway's logs. `channel` connects an agent to its model, so a sandbox
        with none is a grader's. `services` has files, by name, to start a service with in place
        of its own.
        """
        replaced = services or {}
        started = []
        sources = []
        for service in environment.services:
            config = service.config
            files = replaced.get(config.name, self.trees[service.files])
            started.append(ServiceSpec(config, service.image, {} if config.builds else files))
            if channel:
                sources.append(_public_files(config, files))

        with self.gateway.open(channel, environment.allowed_hosts, folder) as serve:
            spec = replace(
                spec,
                services=started,
                gateway=serve if channel or environment.allowed_hosts else None,
                is_grader=not channel,
                packages=environment.packages,
                more_packages=environment.agent_folders if channel else (),
                own_login=environment.own_login,
                installed_paths=environment.installed_paths,
                sources=trees.overlay(*sources),
            )
            with self.engine.sandbox(spec, self.cancel) as sandbox:
                yield sandbox

    @property
    def is_ending(self) -> bool:
        return self.cancel.is_set() or self.halt.is_set()

    def wait_until(self, moment: float) -> bool:
        """Sleep until this Unix time. False if the run ends first."""
        while not self.is_ending and time.time() < moment:
            self.cancel.wait(min(POLL_S, moment - time.time()))
        return not self.is_ending


def _public_files(service: Service, files: Tree) -> Tree:
    """Those that the agent may read, in a folder with the service's name."""
    patterns = GitIgnoreSpec.from_lines(service.public)
    public = {}
    for path, entry in trees.files(files).items():
        if patterns.match_file(path):
            public[f"{service.name}/{path}"] = entry
    return public
