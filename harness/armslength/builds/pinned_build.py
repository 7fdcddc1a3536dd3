"""One version of a program, and the packages that it is made of."""

import hashlib
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, ClassVar

from armslength.errors import SetupError
from armslength.storage import cached_directory

ARCHITECTURES = ("x86_64", "aarch64")


@dataclass(frozen=True)
class Member:
    """A file in a package's archive."""

    path: str
    is_executable: bool
    content: IO[bytes]


@dataclass(frozen=True)
class PinnedPackage(ABC):
    """An archive in a registry. It is left out on an architecture for which it has no hash."""

    name: str
    version: str
    sha256: Mapping[str, str]  # of the archive, by architecture
    folder: str  # the part of the archive that is needed
    into: str = "."  # where that part goes in the build

    source_check: ClassVar[str]  # how users see where their packages come from

    @abstractmethod
    def download(self, architecture: str, folder: Path) -> Path:
        """The archive, put in this folder."""

    @abstractmethod
    def members(self, archive: Path) -> Iterator[Member]: ...

    def unpack(self, architecture: str, build: Path) -> None:
        with tempfile.TemporaryDirectory(dir=build.parent) as scratch:
            archive = self.download(architecture, Path(scratch))
            self._check(archive, architecture)
            for member in self.members(archive):
                if Path(member.path).is_relative_to(self.folder):
                    _write(member, build / self.into / Path(member.path).relative_to(self.folder))

    def _check(self, archive: Path, architecture: str) -> None:
        with archive.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if digest != self.sha256[architecture]:
            raise SetupError(
                f"{self.name} {self.version} does not have its pinned SHA-256. {self.source_check}"
            )


@dataclass(frozen=True)
class Build:
    """A folder for sandboxes to mount: the program's own package first, then what it needs."""

    program: str  # its name and version
    packages: tuple[PinnedPackage, ...]
    megabytes: int  # about how much is downloaded

    def sha256(self, architecture: str) -> str:
        """Its package's hash, or the hash of its packages' hashes."""
        hashes = [package.sha256[architecture] for package in self._packages_for(architecture)]
        if len(hashes) == 1:
            return hashes[0]
        return hashlib.sha256(" ".join(hashes).encode()).hexdigest()

    def cache_name(self, architecture: str) -> str:
        first, *others = self._packages_for(architecture)
        name = first.name.removeprefix("@").replace("/", "-")
        if others:
            return f"{name}-{first.version}-{self.sha256(architecture)[:8]}-{architecture}"
        return f"{name}-{first.version}-{architecture}"

    def fetch(self, architecture: str, notify: Callable[[str], None]) -> Path:
        """The folder that has the program, in the cache."""

        def unpack(directory: Path) -> None:
            size = f"once, about {self.megabytes} MB"
            notify(f"Downloading {self.program} for Linux {architecture} ({size})")
            for package in self._packages_for(architecture):
                package.unpack(architecture, directory)

        return cached_directory(self.cache_name(architecture), unpack)

    def _packages_for(self, architecture: str) -> list[PinnedPackage]:
        packages = [package for package in self.packages if architecture in package.sha256]
        if not packages:
            raise SetupError(
                f"{self.program} has no Linux build for {architecture}. "
                f"Use an engine on {' or '.join(ARCHITECTURES)}."
            )
        return packages


def _write(member: Member, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as file:
        shutil.copyfileobj(member.content, file)
    if member.is_executable:
        target.chmod(0o755)
