"""The interface of a language's package managers: how a project's dependencies are installed.

They are installed in a sandbox that has the project at /workspace, and reaches only registries.
What is then in /opt/packages, and what is new in /workspace, is in every sandbox of the task. Each
may change its own copy. /opt/cache is kept between one repository's installs, and no task sees it.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from armslength import trees
from armslength.errors import InputError
from armslength.sandbox.toolchains import WantedToolchain
from armslength.trees import Tree


class DependenciesUnavailable(InputError):
    """A project's dependencies cannot be installed here."""

    def __init__(self, summary: str, detail: str) -> None:
        super().__init__(f"{summary}. {detail}")
        self.summary = summary  # the same for all commits with this cause, so they can be counted
        self.detail = detail  # with the remedy


@dataclass(frozen=True)
class ProjectToInstall:
    """A repository as it was when its dependencies last changed. No task of it is any older."""

    tree: Tree
    folder: str  # the project's own, or empty for the repository's root
    date: datetime  # where no lock file decides, no later release is installed
    tag: str = ""  # the repository's latest at that time
    packages: Sequence[str] = ()  # more to install, from --package
    tools: Sequence[str] = ()  # those of `Ecosystem.known_tools` that the layer names
    members: Sequence[str] = ()  # from `Ecosystem.members`

    @property
    def files(self) -> Tree:
        """From the project's own folder."""
        return trees.subtree(self.tree, self.folder) if self.folder else self.tree


@dataclass(frozen=True)
class Registries:
    """Where the user's own tools get packages. An install reaches no other host."""

    urls: Sequence[str]
    variables: Mapping[str, str] = field(default_factory=dict)  # that point the tools to them
    certificates: Sequence[Path] = ()  # PEM files that the tools trust, beside the system's


@dataclass(frozen=True)
class InstallPlan:
    """How one project is installed, and then used."""

    script: str  # for `sh -e`, in the project's folder
    files: Tree = field(default_factory=dict)  # put in /opt/packages first
    variables: Mapping[str, str] = field(default_factory=dict)  # while installing, and afterwards
    offline_variables: Mapping[str, str] = field(default_factory=dict)  # only afterwards
    programs: Sequence[str] = ()  # folders to put on PATH, before the toolchain's


class Ecosystem(ABC):
    """One language's package managers. Patterns are gitignore patterns."""

    project_files: tuple[str, ...]  # a folder with a file of one of these names is a project
    dependency_files: tuple[str, ...]  # patterns for all that decides what is installed
    known_tools: tuple[str, ...] = ()  # programs that `plan` can add if the project lacks them
    needs_project_file = False  # whether no test can run without one
    why_slow = "It downloads and unpacks all of the project's packages."
    # Nothing is installed if the user gives a test command, and an image or setup that has its
    # runner. The project's own copy of that runner would clash with theirs.
    yields_to_own_runner: bool = False

    def project_folder(self, tree: Tree, folders: Sequence[str]) -> str | None:
        """Where to install, for a change in these folders. They go outwards, to "" for the root."""
        for folder in folders:
            prefix = f"{folder}/" if folder else ""
            if any(prefix + name in tree for name in self.project_files):
                return folder
        return None

    def members(self, files: Tree, paths: Sequence[str]) -> list[str]:
        """The folders of a workspace to build for these files, if to build all would be slow.

        All paths are from the project's folder.
        """
        return []

    def settings_without_install(self, project: ProjectToInstall) -> Mapping[str, Any] | None:
        """For task.toml, in place of [install], if the default sandbox has all that it needs."""
        return None

    def dependency_key(self, files: Tree) -> str:
        """Commits share an environment while this stays the same for their `dependency_files`."""
        return trees.digest(files)

    @abstractmethod
    def toolchain(self, project: ProjectToInstall) -> WantedToolchain | None:
        """Its `find_local` raises DependenciesUnavailable if this machine has none that will do."""

    @abstractmethod
    def registries(self) -> Registries:
        """From the user's own settings. It must run none of a project's code."""

    @abstractmethod
    def plan(self, project: ProjectToInstall, architecture: str) -> InstallPlan:
        """May raise DependenciesUnavailable."""

    def explain_failure(self, output: str) -> DependenciesUnavailable | None:
        """The cause and the remedy, if the output of a failed install shows a well-known one."""
        return None
