"""Pinned Linux programs from their makers' wheels, fetched once through the user's pip settings."""

import hashlib
import shutil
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
    project: str
    version: str
    program: str  # what the program calls itself
    folder: str  # the part of the wheel that is needed
    sha256: Mapping[str, str]  # by architecture

    def cache_name(self, architecture: str) -> str:
        return f"{self.project}-{self.version}-{architecture}"

    def fetch(self, architecture: str, notify: Callable[[str], None]) -> Path:
        if architecture not in self.sha256:
            raise SetupError(
                f"{self.program} has no Linux build for {architecture}. "
                f"Use an engine on {' or '.join(self.sha256)}."
            )

        def unpack(directory: Path) -> None:
            notify(f"Downloading {self.program} for Linux {architecture} (once, about 170 MB)")
            with tempfile.TemporaryDirectory(dir=directory.parent) as scratch:
                with zipfile.ZipFile(self._download(architecture, Path(scratch))) as archive:
                    for member in archive.infolist():
                        if member.filename.startswith(self.folder + "/"):
                            extracted = Path(archive.extract(member, scratch))
                            if member.external_attr >> 16 & 0o100:
                                extracted.chmod(0o755)
                for item in Path(scratch, self.folder).iterdir():
                    shutil.move(item, directory)

        return cached_directory(self.cache_name(architecture), unpack)

    def _download(self, architecture: str, folder: Path) -> Path:
        requirement = f"{self.project}=={self.version}"
        platform = f"--platform=manylinux_2_17_{architecture}"
        pip("download", requirement, platform, f"--dest={folder}")
        [wheel] = folder.glob("*.whl")
        with wheel.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != self.sha256[architecture]:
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


CLAUDE = Wheel(
    "claude-agent-sdk",
    "0.2.205",
    "Claude Code 2.1.358",
    "claude_agent_sdk/_bundled",
    {
        "x86_64": "54c62ab2fca0ba1ecb5c6b90949e2bd67a0de24390534252a5170a984974ffa8",
        "aarch64": "c6e9fb6d6eac3a9b5486aac2e7f34ee13807b5022f869f77199752b62e2f1ade",
    },
)
CODEX = Wheel(
    "openai-codex-cli-bin",
    "0.169.0",
    "codex-cli 0.169.0",
    "codex_cli_bin",
    {
        "x86_64": "8e0a30a55b05a44f2a8228afca04bbc5e231592be375d2f98fc99eb24bd1ebb5",
        "aarch64": "23ca658c8bf6b19807ab33cfa27d0d4fec240cf4679e9e7addd5af8870e40222",
    },
)
