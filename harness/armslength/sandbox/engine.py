"""What makes sandboxes: one engine for each kind."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from armslength.errors import InputError
from armslength.sandbox.interface import Sandbox
from armslength.sandbox.sandbox_spec import Installable, Login, SandboxSpec
from armslength.sandbox.saved_store import SavedStore
from armslength.sandbox.toolchains import ToolchainImage, WantedToolchain
from armslength.trees import Tree

Notify = Callable[[str], None]


def has_images(engine_name: str) -> bool:
    """If not, its sandboxes show this machine's own programs, which can change at any time."""
    return engine_name == "docker"


class Engine(ABC):
    """Makes sandboxes of one kind. Use it in `contextlib.closing`."""

    name: str
    description: str
    architecture: str
    cores: int
    memory_bytes: int
    notify: Notify
    saved: SavedStore

    @property
    def has_images(self) -> bool:
        return has_images(self.name)

    @abstractmethod
    def resolve_image(self, image: str | Tree | None, setup: Sequence[str] = ()) -> str:
        """Make an image ready, and return a name that cannot move.

        It is the default, a named one, or built from a Dockerfile's folder. Each `setup` command
        runs in it once, as root and with the network.
        """

    @abstractmethod
    def toolchain_image(
        self,
        wanted: WantedToolchain | None,
        image: str | Tree | None,
        setup: Sequence[str],
        project: Tree,
    ) -> ToolchainImage:
        """As `resolve_image`, for an install. An `image` replaces the toolchain's own.

        With neither, it is the default. Each `setup` command runs in the workspace, which then has
        the project. It may raise SetupFailed.
        """

    @abstractmethod
    def find_saved(self, name: str, base: str) -> str | None:
        """The image that a sandbox of the image `base` was saved as, if it is still there."""

    def login(self, image: str, user: str, workdir: str) -> Login:
        """In a resolved image. What is empty is as the image has it."""
        raise InputError(f"[container] needs an image, and {self.name} has none. Use Docker.")

    def architecture_of(self, image: str) -> str:
        """Of the programs in a resolved image. An engine may emulate another than its own."""
        return self.architecture

    @abstractmethod
    def is_custom(self, image: str) -> bool:
        """Whether the user chose what is in this resolved image."""

    @abstractmethod
    def remove_abandoned(self) -> None:
        """Remove what killed runs left."""

    @abstractmethod
    def install(self, build: Installable, image: str) -> None:
        """Make an agent's build, or a task's packages, ready to be mounted in that image."""

    @abstractmethod
    def sandbox(self, spec: SandboxSpec, cancel: threading.Event) -> Sandbox: ...

    @abstractmethod
    def close(self) -> None: ...
