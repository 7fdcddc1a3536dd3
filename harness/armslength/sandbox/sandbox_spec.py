"""What a sandbox is made from."""

import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from armslength.builds.pinned_build import Build
from armslength.sandbox.layout import (
    AGENT_BUILD,
    AGENT_FILES,
    HOME,
    PACKAGES,
    SOURCES,
    USER_ID,
    WORKSPACE,
)
from armslength.sandbox.saved_store import CACHE_PREFIX
from armslength.study.config import Limits, Service
from armslength.study.secret_values import NO_SECRETS, SecretValues
from armslength.trees import Tree

ServeConnection = Callable[[socket.socket], None]


class Installable(Protocol):
    """A read-only folder to install once and mount: an agent's build, or a task's packages."""

    def cache_name(self, architecture: str) -> str:
        """A name that differs whenever the folder's content does."""

    def fetch(self, architecture: str, notify: Callable[[str], None]) -> Path:
        """The folder on this machine, downloaded if it is not there yet."""


@dataclass(frozen=True)
class ServiceSpec:
    """A server that runs beside a sandbox, on the same loopback address."""

    config: Service
    image: str
    files: Tree


@dataclass(frozen=True)
class Login:
    """The user that commands run as, and where. Only a task that is in its image has its own."""

    user: str = f"{USER_ID}:{USER_ID}"
    uid: int = USER_ID
    name: str = "agent"
    home: str = HOME
    workdir: str = WORKSPACE
    path: str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"  # the image's

    @property
    def variables(self) -> dict[str, str]:
        return {"HOME": self.home, "USER": self.name, "LANG": "C.UTF-8"}


@dataclass(frozen=True)
class Saving:
    """A sandbox that becomes an image. Its user can also write to PACKAGES and INSTALL_CACHE."""

    name: str  # for Engine.find_saved
    cache: str  # sandboxes with the same one share INSTALL_CACHE, which the image lacks

    @property
    def cache_name(self) -> str:
        """As the engine's `saved` knows it."""
        return CACHE_PREFIX + self.cache


@dataclass(frozen=True)
class SandboxSpec:
    """A sandbox's image, limits, files and connections."""

    image: str  # from Engine.resolve_image
    limits: Limits
    workspace: Tree
    home: Tree = field(default_factory=dict)
    agent_files: Tree = field(default_factory=dict)
    build: Build | None = None
    services: Sequence[ServiceSpec] = ()
    gateway: ServeConnection | None = None  # gets each connection made to the gateway's port
    is_grader: bool = False
    packages: Installable | None = None
    more_packages: Sequence[tuple[str, Installable]] = ()  # each with its place
    sources: Tree = field(default_factory=dict)
    own_login: Login | None = None
    secrets: SecretValues = NO_SECRETS  # set for its commands, and blanked in all that comes out
    saving: Saving | None = None
    installed_paths: Sequence[str] = ()  # what a saved image has in the workspace; never captured

    @property
    def login(self) -> Login:
        return self.own_login or Login()

    @property
    def read_only(self) -> dict[str, Tree]:
        wanted = {AGENT_FILES: self.agent_files, SOURCES: self.sources}
        return {place: content for place, content in wanted.items() if content}

    @property
    def mounted(self) -> dict[str, Installable]:
        """Read-only, by place. `Engine.install` makes each ready."""
        wanted = {AGENT_BUILD: self.build, PACKAGES: self.packages, **dict(self.more_packages)}
        return {place: content for place, content in wanted.items() if content}
