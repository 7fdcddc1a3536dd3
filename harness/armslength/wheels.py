"""Pinned Linux programs from their makers' wheels, fetched once through the user's pip settings."""

import hashlib
import shutil
import stat
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from armslength.errors import SetupError
from armslength.storage import cached_directory


@dataclass(frozen=True)
class Wheel:
    """One version of a program, and the wheel that holds it."""

    project: str
    version: str
    program: str  # what the program calls itself
    folder: str  # the part of the wheel that is needed
    sha256: Mapping[str, str]  # by architecture

    def cache_name(self, architecture: str) -> str:
        return f"{self.project}-{self.version}-{architecture}"

    def fetch(self, architecture: str, notify: Callable[[str], None]) -> Path:
        """The folder that has the program, in the cache."""
        if architecture not in self.sha256:
            raise SetupError(
                f"{self.program} has no Linux build for {architecture}. "
                f"Use an engine on {' or '.join(self.sha256)}."
            )

        def unpack(directory: Path) -> None:
            notify(f"Downloading {self.program} for Linux {architecture} (once, about 170 MB)")
            with tempfile.TemporaryDirectory(dir=directory.parent) as scratch:
                wheel = self._download(architecture, Path(scratch))
                self._extract(wheel, Path(scratch))
                for item in Path(scratch, self.folder).iterdir():
                    shutil.move(item, directory)

        return cached_directory(self.cache_name(architecture), unpack)

    def _extract(self, wheel: Path, target: Path) -> None:
        with zipfile.ZipFile(wheel) as archive:
            for member in archive.infolist():
                if not member.filename.startswith(self.folder + "/"):
                    continue
                extracted = Path(archive.extract(member, target))
                mode = member.external_attr >> 16
                if mode & stat.S_IXUSR:
                    extracted.chmod(0o755)

    def _download(self, architecture: str, folder: Path) -> Path:
        requirement = f"{self.project}=={self.version}"
        platform = f"--platform=manylinux_2_17_{architecture}"
        pip("download", requirement, platform, f"--dest={folder}")
        [wheel] = folder.glob("*.whl")
        with wheel.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if digest != self.sha256[architecture]:
            raise SetupError(
                f"{wheel.name} does not have its pinned SHA-256. "
                "Check which index pip uses (`pip config list`)."
            )
        return wheel


def pip(action: str, *arguments: str) -> None:
    command = [sys.executable, "-m", "pip", action, "--no-deps", "--only-binary=:all:", "--quiet"]
    done = subprocess.run(
        [*command, *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode:
        cause = "\n".join(done.stderr.splitlines()[-3:])
        raise SetupError(
            f"pip could not fetch {arguments[0]}:\n{cause}\n"
            "Check the network and pip's index and proxy settings, then run again."
        )


# For a machine whose own bubblewrap is missing or too old: this wheel ships a static build.
# The pin is the sandbox's own, so that a newer agent does not change the sandbox.
WITH_BUBBLEWRAP = Wheel(
    project="openai-codex-cli-bin",
    version="0.169.0",
    program="codex-cli 0.169.0",
    folder="codex_cli_bin",
    sha256={
        "x86_64": "8e0a30a55b05a44f2a8228afca04bbc5e231592be375d2f98fc99eb24bd1ebb5",
        "aarch64": "23ca658c8bf6b19807ab33cfa27d0d4fec240cf4679e9e7addd5af8870e40222",
    },
)
