"""A task's environment: all that its sandboxes need, with its images and packages made ready."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from armslength import trees
from armslength.errors import InputError, SetupError
from armslength.gateway import proxy
from armslength.languages.ecosystem import DependenciesUnavailable, ProjectToInstall
from armslength.languages.known_languages import language_of
from armslength.languages.unknown_ecosystem import UNKNOWN_ECOSYSTEM
from armslength.sandbox.engine import Engine
from armslength.sandbox.execution import Command
from armslength.sandbox.sandbox_spec import Installable, Login, SandboxSpec
from armslength.sandbox.toolchains import CustomImage, SetupFailed
from armslength.storage import scratch_directory, tail
from armslength.study.config import Limits, Service, StudyConfig, TaskConfig
from armslength.study.model import Task, TreeHash, TreeStore
from armslength.trees import Tree
from armslength.workbench.install_setup import setup_failure
from armslength.workbench.installer import Installer, InstallJob

QUERY_TIMEOUT_S = 120
MAX_QUERY_BYTES = 1 << 20


@dataclass(frozen=True)
class TaskService:
    """A service that runs beside each of a task's sandboxes."""

    config: Service
    image: str
    files: TreeHash


@dataclass(frozen=True)
class AgentPackages:
    """Those that the layers declare. Every arm's agent gets them, and no grader."""

    folders: tuple[tuple[str, Installable], ...]  # each with its place
    variables: Mapping[str, str]
    first_on_path: tuple[str, ...]
    last_on_path: tuple[str, ...]
    started_parts: frozenset[str]  # the hooks and servers that need no download any more


@dataclass(frozen=True)
class Environment:
    """The images, services and limits of one task, the same for its agents and its graders."""

    image: str
    limits: Limits
    services: tuple[TaskService, ...] = ()
    allowed_hosts: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    packages: Installable | None = None
    own_login: Login | None = None  # if the task is in its image
    verifier_login: Login | None = None
    verifier_hosts: tuple[str, ...] = ()
    installed_paths: tuple[str, ...] = ()  # what the image has in the workspace
    custom_images: tuple[CustomImage, ...] = ()  # the image, or what it is made from
    agent_packages: AgentPackages | None = field(default=None, repr=False)  # no check reads them

    @property
    def agent_variables(self) -> Mapping[str, str]:
        own = self.agent_packages.variables if self.agent_packages else {}
        return {**self.variables, **own}

    @property
    def agent_folders(self) -> tuple[tuple[str, Installable], ...]:
        return self.agent_packages.folders if self.agent_packages else ()

    @property
    def login(self) -> Login:
        return self.own_login or Login()


@dataclass(frozen=True)
class ResolvedImage:
    """An image of an engine, which can be asked what it has installed."""

    name: str
    engine: Engine
    cancel: threading.Event
    outputs: dict[tuple[str, ...], str]  # of earlier commands, by the image and the command

    @property
    def architecture(self) -> str:
        return self.engine.architecture_of(self.name)

    def output_of(self, argv: Sequence[str]) -> str:
        """What a command prints in an empty sandbox. It runs only once."""
        key = (self.name, *argv)
        if key not in self.outputs:
            spec = SandboxSpec(self.name, Limits(), workspace={})
            with scratch_directory() as scratch, self.engine.sandbox(spec, self.cancel) as sandbox:
                sandbox.exec(Command(argv, QUERY_TIMEOUT_S, scratch / "out"))
                self.outputs[key] = tail(scratch / "out", MAX_QUERY_BYTES)
        return self.outputs[key]


def resolve_environment(
    installer: Installer, store: TreeStore, study: StudyConfig, setup: Sequence[str], task: Task
) -> Environment:
    """With its images pulled or built. `with_packages` completes it."""
    engine = installer.engine
    config = task.config
    source = store[task.image_files] if task.image_files else config.image
    own_setup = [config.setup] if config.setup else []
    login = None
    verifier_login = None
    installed = None
    try:
        if container := config.container:  # before 'setup', which makes root the image's user
            given = engine.resolve_image(source)
            login = engine.login(given, container.user, container.workdir)
            verifier_login = engine.login(given, config.verifier.user, container.workdir)
        if config.install:
            job = _job(engine, store, task, source, [*own_setup, *setup])
            installed = installer.install(job)
            custom = job.base.custom
            image = installed.name
        else:
            image = engine.resolve_image(source, [*own_setup, *setup])
            custom = [CustomImage(image)] if engine.is_custom(image) else []
        services = _services(engine, store, task, image)
    except SetupFailed as failure:
        raise setup_failure(str(failure)) from None
    except DependenciesUnavailable:
        raise
    except (InputError, SetupError) as error:
        is_tasks_fault = isinstance(error, InputError) or source or config.setup
        where = f"benchmarks/{task.name}/task.toml: " if is_tasks_fault else ""
        raise type(error)(f"{where}{error}") from None

    hosts = _allowed_hosts(study, config)
    variables = dict(proxy.environment(hosts, [service.name for service in config.services]))
    if container and login:
        variables["IS_SANDBOX"] = "1"  # without it, Claude Code refuses to run as root
        variables["PATH"] = ":".join([*container.path, login.path])
        variables |= container.env
    if installed:
        variables |= installed.variables
    return Environment(
        image=image,
        limits=_limits(study, config),
        services=services,
        allowed_hosts=hosts,
        variables=variables,
        custom_images=tuple(custom),
        own_login=login,
        verifier_login=verifier_login,
        verifier_hosts=_verifier_hosts(study, task, hosts),
        installed_paths=_not_of_task(installed.workspace_paths, store, task) if installed else (),
    )


def _job(
    engine: Engine, store: TreeStore, task: Task, image: str | Tree | None, setup: Sequence[str]
) -> InstallJob:
    config = task.config.install
    assert config and task.installed
    ecosystem = language_of(task.config).ecosystem
    if config.provides == "nothing":
        ecosystem = UNKNOWN_ECOSYSTEM
    if not ecosystem:
        raise InputError("its language has no package manager that is known. Remove [install].")
    project = ProjectToInstall(
        tree=store[task.installed],
        folder=config.folder or "",
        date=config.date,
        tag=config.tag,
        packages=config.packages,
        tools=config.tools,
        members=config.members,
    )
    base = engine.toolchain_image(ecosystem.toolchain(project), image, setup, project.tree)
    if config.provides == "toolchain":
        ecosystem = UNKNOWN_ECOSYSTEM
    plan = ecosystem.plan(project, engine.architecture_of(base.name))
    return InstallJob(ecosystem, project, config, base, plan)


def _not_of_task(installed: Sequence[str], store: TreeStore, task: Task) -> tuple[str, ...]:
    """Where the task has files of its own, or its solution adds some, the agent's work counts."""
    own = trees.overlay(store[task.base], store[task.solution])
    return tuple(path for path in installed if path not in own)


def with_packages(
    environment: Environment, config: TaskConfig, image: ResolvedImage
) -> Environment:
    """With the dependencies that task.toml lists, installed on the engine."""
    installation = language_of(config).installation(config, image)
    if not installation:
        return environment
    image.engine.install(installation.packages, image.name)
    variables = {**environment.variables, **installation.variables}
    return replace(environment, packages=installation.packages, variables=variables)


def _services(engine: Engine, store: TreeStore, task: Task, image: str) -> tuple[TaskService, ...]:
    """A service with no image of its own runs in the task's."""
    services = []
    for service in task.config.services:
        files = task.service_files[service.name]
        source = store[files] if service.builds else service.image
        own_image = engine.resolve_image(source) if source else None
        services.append(TaskService(service, own_image or image, files))
    return tuple(services)


def _limits(study: StudyConfig, config: TaskConfig) -> Limits:
    timeout_s = config.timeout_s or study.limits.timeout_s
    changed = {"timeout_s": timeout_s, **config.limits.model_dump(exclude_none=True)}
    return study.limits.model_copy(update=changed)


def _allowed_hosts(study: StudyConfig, config: TaskConfig) -> tuple[str, ...]:
    hosts = set(config.allow_hosts)
    if config.network != "listed":
        hosts.update(study.allow_hosts)
    return tuple(sorted(hosts))


def _verifier_hosts(study: StudyConfig, task: Task, hosts: Sequence[str]) -> tuple[str, ...]:
    if not task.rules.oracle_is_online:
        return ()
    return tuple(sorted({*hosts, *study.verifier_hosts}))
