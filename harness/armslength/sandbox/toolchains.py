"""A language's compiler or runtime, as each kind of engine provides it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from armslength.errors import SetupError


class SetupFailed(SetupError):
    """A command of 'setup' failed, which it may do for only some versions of a project."""


@dataclass(frozen=True)
class LocalToolchain:
    """One that is on this machine. A sandbox sees its files read-only, at the same paths."""

    description: str  # with its version, such as "Go 1.24.3"
    programs: Sequence[Path]  # folders to put on PATH
    shown: Sequence[Path] = ()  # its own files and folders, and nothing else of the user's
    hidden: Sequence[Path] = ()  # folders inside those, such as the packages that the user added


@dataclass(frozen=True)
class WantedToolchain:
    """What a project is built with. An engine with images uses the first, and any other asks."""

    image: str  # its makers' own, based on Debian
    find_local: Callable[[], LocalToolchain]
    default_may_do: bool = False  # the default image, where that one cannot be had


@dataclass(frozen=True)
class CustomImage:
    """An image whose content the user chose, and which is searched before a run."""

    name: str
    # If 'setup' made it from another: a file that is older than all that was added.
    added_after: str = ""


@dataclass(frozen=True)
class ToolchainImage:
    """An image in which a project's dependencies can be installed."""

    name: str  # the same when it is made again in the same way
    path: str  # the value of PATH there
    setup_left: Sequence[str] = ()  # commands of 'setup' that the engine could not run as root
    custom: Sequence[CustomImage] = ()  # those under it, itself too, whose content the user chose
