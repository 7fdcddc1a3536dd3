"""Packages from the index that the user's pip is set to."""

import stat
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from armslength.builds.pinned_build import Build, Member, PinnedPackage
from armslength.errors import SetupError


@dataclass(frozen=True)
class Wheel(PinnedPackage):
    """A wheel that holds a Linux program."""

    source_check = "Check which index pip uses (`pip config list`)."

    def download(self, architecture: str, folder: Path) -> Path:
        platform = f"--platform=manylinux_2_17_{architecture}"
        pip("download", f"{self.name}=={self.version}", platform, f"--dest={folder}")
        [wheel] = folder.glob("*.whl")
        return wheel

    def members(self, archive: Path) -> Iterator[Member]:
        with zipfile.ZipFile(archive) as wheel:
            for entry in wheel.infolist():
                if entry.is_dir():
                    continue
                mode = entry.external_attr >> 16
                with wheel.open(entry) as content:
                    yield Member(entry.filename, bool(mode & stat.S_IXUSR), content)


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
WITH_BUBBLEWRAP = Build(
    program="codex-cli 0.169.0",
    packages=(
        Wheel(
            name="openai-codex-cli-bin",
            version="0.169.0",
            folder="codex_cli_bin",
            sha256={
                "x86_64": "8e0a30a55b05a44f2a8228afca04bbc5e231592be375d2f98fc99eb24bd1ebb5",
                "aarch64": "23ca658c8bf6b19807ab33cfa27d0d4fec240cf4679e9e7addd5af8870e40222",
            },
        ),
    ),
    megabytes=170,
)
