"""Installing a project's dependencies in a sandbox, which is then saved as an image.

The sandbox has a version of the project that is no later than any task that uses the image. So
whatever the install builds or caches cannot hold a task's answer.
"""

import hashlib
import json
import shlex
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from armslength import trees
from armslength.errors import first_few
from armslength.gateway import proxy
from armslength.gateway.gateway_server import Gateway
from armslength.languages.ecosystem import (
    DependenciesUnavailable,
    Ecosystem,
    InstallPlan,
    ProjectToInstall,
    Registries,
)
from armslength.sandbox.engine import Engine
from armslength.sandbox.execution import Command, CommandResult
from armslength.sandbox.interface import Sandbox
from armslength.sandbox.layout import PACKAGES, WORKSPACE
from armslength.sandbox.sandbox_spec import SandboxSpec, Saving
from armslength.sandbox.toolchains import ToolchainImage
from armslength.storage import cache_entry, cache_lock, scratch_directory, tail, write_atomically
from armslength.study.config import InstallConfig, Limits
from armslength.trees import Entry
from armslength.workbench.install_failures import (
    PASSING_FAULT,
    PassingInstallFault,
    machine_state,
    raise_remembered_failure,
    remember_failure,
)
from armslength.workbench.install_setup import (
    NO_ROOT,
    setup_failure,
    setup_script,
    with_all_registries,
)
from armslength.workbench.new_paths import leave_only_what_is_new
from armslength.workbench.registry_access import CERTIFICATES, RegistryAccess, registry_access
from armslength.workbench.slow_install import explained_if_slow

LIMITS = Limits(timeout_s=3600, memory_mb=12288, processes=4096, disk_mb=32768)
OUTPUT_READ = 200_000
OUTPUT_SHOWN = 1500
KILLED = 137
# Layers and tests in any language run npx, which would wait a minute for the network.
OFFLINE_VARIABLES = {"npm_config_fetch_retries": "0"}
# Builds read their version from git, and install scripts add hooks to it.
AS_REPOSITORY = """\
if command -v git >/dev/null; then
git init --quiet --initial-branch=main .
git add -f .
git -c user.name=Developer -c user.email=developer@example.invalid commit --quiet --message=Start
[ -z "$1" ] || git tag "$1"
fi
"""


@dataclass(frozen=True)
class InstalledImage:
    """An image with a project's dependencies, and without the project."""

    name: str
    variables: Mapping[str, str]
    workspace_paths: tuple[str, ...]  # what it has in the workspace, such as node_modules


@dataclass(frozen=True)
class InstallJob:
    """All that decides what one install makes."""

    ecosystem: Ecosystem
    project: ProjectToInstall
    config: InstallConfig
    base: ToolchainImage
    plan: InstallPlan

    @property
    def name(self) -> str:
        plan = self.plan
        inputs = [self.config.model_dump(mode="json"), self.base.name, self.script]
        inputs += self.base.setup_left
        inputs += [trees.digest(self.project.tree), trees.digest(plan.files), self.variables]
        return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:24]

    @property
    def cache(self) -> str:
        return self.config.cache or self.name

    @property
    def script(self) -> str:
        folder = shlex.quote(f"{WORKSPACE}/{self.project.folder}")
        return f"cd {folder}\n{self.plan.script}"

    @property
    def registries(self) -> Registries:
        own = self.ecosystem.registries()
        return with_all_registries(own) if self.base.setup_left else own

    @property
    def variables(self) -> dict[str, str]:
        path = ":".join([*self.plan.programs, f"{PACKAGES}/bin", self.base.path])
        return {**self.plan.variables, "PATH": path}


@dataclass(frozen=True)
class Installer:
    """Makes each such image once."""

    engine: Engine
    gateway: Gateway
    cancel: threading.Event
    _failures: dict[str, DependenciesUnavailable] = field(default_factory=dict)
    _explained: threading.Event = field(default_factory=threading.Event)

    def install(self, job: InstallJob) -> InstalledImage:
        """Raise DependenciesUnavailable if it cannot be done."""
        name = job.name
        note = cache_entry("installed-paths", self.engine.name, name)

        def find() -> str | None:
            return self.engine.find_saved(name, job.base.name) if note.exists() else None

        image = find()  # without waiting for another install
        if not image:
            lock = f"install-{self.engine.name}-{job.cache}"  # its cache has one writer
            with cache_lock(lock, "installing this project's dependencies", self.cancel):
                image = find() or self._make_unless_failed(job, note)
        variables = {**OFFLINE_VARIABLES, **job.variables, **job.plan.offline_variables}
        return InstalledImage(image, variables, tuple(json.loads(note.read_text())))

    def _make_unless_failed(self, job: InstallJob, note: Path) -> str:
        name = job.name
        if name in self._failures:
            raise self._failures[name]
        access = registry_access(job.registries, job.config.hosts)
        failed = cache_entry("failed-installs", self.engine.name, name, access, machine_state())
        raise_remembered_failure(failed)
        try:
            with explained_if_slow(job.ecosystem, self.engine.notify, self._explained):
                image, paths = self._make(job, access)
        except DependenciesUnavailable as failure:
            self._failures[name] = failure
            remember_failure(failed, failure)
            raise
        write_atomically(note, json.dumps(paths))
        self.engine.saved.trim()
        return image

    def _make(self, job: InstallJob, access: RegistryAccess) -> tuple[str, list[str]]:
        if job.config.provides == "dependencies":
            date = f"{job.config.date:%Y-%m-%d}"
            self.engine.notify(f"Installing the project's dependencies as of {date} (once)")
        elif job.base.setup_left:
            self.engine.notify("Running 'setup' (once)")
        saving = Saving(job.name, job.cache)
        self.engine.saved.remove_unfinished()
        self.engine.saved.use_to_write(saving.name)
        self.engine.saved.use_to_write(saving.cache_name)
        with (
            scratch_directory() as scratch,
            self.gateway.open(None, access.hosts, scratch, as_this_machine=True) as serve,
        ):
            spec = SandboxSpec(
                image=job.base.name,
                limits=LIMITS,
                workspace=trees.overlay(job.project.tree),
                gateway=serve,
                is_grader=True,
                saving=saving,
            )
            with self.engine.sandbox(spec, self.cancel) as sandbox:
                folder, _, file = CERTIFICATES.rpartition("/")
                certificates = {file: Entry.of(access.certificates)}
                sandbox.put({PACKAGES: trees.overlay(job.plan.files), folder: certificates})
                _run_scripts(sandbox, job, access, scratch)
                paths = leave_only_what_is_new(sandbox, job.project.tree, scratch)
                return sandbox.save(), paths


def _run_scripts(sandbox: Sandbox, job: InstallJob, access: RegistryAccess, scratch: Path) -> None:
    env = {**access.variables, **job.variables, "CI": "true"}
    output = scratch / "output"

    def run(script: str, is_setup: bool) -> None:
        argv = ["sh", "-ec", script, "sh", job.project.tag]
        result = sandbox.exec(Command(argv, LIMITS.timeout_s, output, env=env))
        if result.exit_code or result.limit:
            sandbox.stop()  # raises if the engine is to blame
            raise _failure(job, result, output, proxy.refused_hosts(scratch), is_setup)

    run(AS_REPOSITORY, is_setup=False)
    if job.base.setup_left:
        run(setup_script(job.base.setup_left), is_setup=True)
    run(job.script, is_setup=False)


def _failure(
    job: InstallJob, result: CommandResult, output: Path, refused: Sequence[str], is_setup: bool
) -> DependenciesUnavailable:
    log = cache_entry("install-logs", job.name)
    text = tail(output, OUTPUT_READ)
    write_atomically(log, text)
    known = setup_failure(NO_ROOT) if is_setup else job.ecosystem.explain_failure(text)
    summary = "its dependencies could not be installed"
    lines = []
    if result.limit:
        lines.append(f"The install hit its {result.limit.replace('_', ' ')}.")
    elif known:
        summary = known.summary
        lines.append(known.detail)
    if refused:
        lines.append(
            f"The install could not reach {first_few(refused)}: it reaches only your package "
            f"registries. To allow a host that you trust, give --install-host {refused[0]}."
        )
    if not lines:
        lines.append("If it needs a system package, add that with --setup or --image.")
    lines.append(f"Its output is in {log}, and ends:\n{text[-OUTPUT_SHOWN:]}")
    is_passing = result.limit or result.exit_code == KILLED or PASSING_FAULT.search(text)
    kind = PassingInstallFault if is_passing else DependenciesUnavailable
    return kind(summary, "\n".join(lines))
