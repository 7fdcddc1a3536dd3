"""A Python project's dependencies, as wheels: resolved for a date, and unpacked for a sandbox.

Nothing is built from source, since that would run their code outside a sandbox.
"""

import hashlib
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from packaging.utils import canonicalize_name
from pydantic import BaseModel, Field, ValidationError

from armslength.errors import InputError, SetupError
from armslength.languages.language import Image
from armslength.sandbox.engine import Notify
from armslength.sandbox.layout import PACKAGES
from armslength.storage import cache_entry, cache_root, cached_directory, write_atomically

RUNNER = ("pytest", "pluggy", "py", "attrs", "iniconfig")  # pytest, and what it needs
# The first line of a program that uv installed, which names a Python of this machine.
SHEBANG = re.compile(rb"\A#!(/bin/sh\n'''exec'.*\n' '''|.*python.*)")
NO_WHEEL = re.compile(r"Wheels are required for `([\w.-]+)`|wheels? for `([\w.-]+)`")


DESCRIBE_PYTHON = """\
import importlib.metadata as m, json, sys
installed = [str(each.metadata["Name"]) for each in m.distributions()]
print(json.dumps({"version": "%d.%d" % sys.version_info[:2], "installed": installed}))
"""


class Interpreter(BaseModel):
    """An image's python3."""

    version: str = Field(pattern=r"^3\.\d+$")
    installed: list[str]


def describe_interpreter(image: Image) -> Interpreter:
    output = image.output_of(["python3", "-Wignore", "-c", DESCRIBE_PYTHON])
    try:
        return Interpreter.model_validate_json(output)
    except ValidationError:
        raise InputError(
            f"The image needs python3, version 3.8 or later. Running it gave: {output[-200:]}\n"
            "Use another image."
        ) from None


class Unresolvable(Exception):
    """No set of wheels meets these requirements."""


def wheels_appeared(python: str) -> datetime:
    """The February after this Python came out, by when most projects had wheels for it."""
    minor_version = int(python.split(".")[1])
    return datetime(2012 + minor_version, 2, 1, tzinfo=UTC)


def _uv(action: str, lines: Sequence[str], python: str, architecture: str, *flags: str) -> str:
    """Run `uv pip` on these requirements. With no architecture, it is for this machine."""
    import uv

    command = [uv.find_uv_bin(), "pip", action, *flags, "--quiet", "--no-build", "--color=never"]
    command += [f"--python={sys.executable}", f"--python-version={python}"]
    if architecture:
        command.append(f"--python-platform={architecture}-manylinux_2_36")
    folder = cache_root() / "uv"
    folder.mkdir(parents=True, exist_ok=True)
    done = subprocess.run(
        command,
        input="\n".join(lines),
        cwd=folder,  # away from any project's own settings for uv
        env={**os.environ, "UV_CACHE_DIR": str(folder / "cache")},
        capture_output=True,
        text=True,
    )
    if done.returncode == 0:
        return done.stdout
    message = " ".join(done.stderr.split())
    if action == "compile" and "No solution found" in message:
        raise Unresolvable(message)
    raise SetupError(
        f"The packages for Python {python} could not be fetched: {message[:600]}\n"
        "Check the network. To use another package index, set UV_DEFAULT_INDEX."
    )


def install_here(wanted: Sequence[str], date: str, folder: Path) -> None:
    """Install into a folder for the harness's own Python, apart from the harness's packages."""
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    flags = ("--requirement=-", f"--exclude-newer={date}", "--link-mode=copy", f"--target={folder}")
    _uv("install", wanted, python, "", *flags)


def resolve(
    wanted: Sequence[str], project: str, date: datetime, python: str, architecture: str
) -> list[str]:
    """Pins as of the date, without the project. Only what cannot run on `python` is newer."""
    pins = cache_entry("resolved", sorted(wanted), project, date.timestamp(), python, architecture)
    later_date = max(date, wheels_appeared(python)).isoformat()
    may_be_newer = set(RUNNER)
    while not pins.exists():
        flags = ["-", "--no-header", "--no-annotate", f"--exclude-newer={date.isoformat()}"]
        for name in may_be_newer:
            flags.append(f"--exclude-newer-package={name}={later_date}")
        if project:
            flags.append(f"--no-emit-package={project}")
        try:
            write_atomically(pins, _uv("compile", wanted, python, architecture, *flags))
        except Unresolvable as error:
            without_wheel = {"".join(groups) for groups in NO_WHEEL.findall(str(error))}
            if without_wheel <= may_be_newer:
                raise
            may_be_newer |= without_wheel
    return pins.read_text().split()


@dataclass(frozen=True)
class Packages:
    """What a sandbox has at PACKAGES. The project is there by name, and its code is the trial's."""

    python: str
    requirements: tuple[str, ...]
    project: str  # NAME==VERSION, or empty
    entry_points: str

    def cache_name(self, architecture: str) -> str:
        digest = hashlib.sha256(repr(self).encode()).hexdigest()
        return f"packages-{digest[:16]}-{architecture}"

    def fetch(self, architecture: str, notify: Notify) -> Path:
        name = self.cache_name(architecture)
        return cached_directory(name, lambda folder: self._install(folder, architecture))

    def _install(self, folder: Path, architecture: str) -> None:
        if self.requirements:
            flags = ("--requirement=-", "--no-deps", "--link-mode=copy", f"--target={folder}")
            _uv("install", self.requirements, self.python, architecture, *flags)
        for program in folder.glob("bin/*"):
            program.write_bytes(SHEBANG.sub(b"#!/usr/bin/env python3", program.read_bytes()))
        if self.project:
            self._write_project_metadata(folder)
        # Otherwise each test run compiles them. Another version of Python ignores the result.
        flags = ("-q", "-d", PACKAGES, "--invalidation-mode=unchecked-hash")
        subprocess.run([sys.executable, "-Im", "compileall", *flags, folder], capture_output=True)

    def _write_project_metadata(self, folder: Path) -> None:
        name, _, version = self.project.partition("==")
        module = canonicalize_name(name).replace("-", "_")
        dist_info = folder / f"{module}-{version}.dist-info"
        dist_info.mkdir()
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        (dist_info / "METADATA").write_text(metadata, "utf-8")
        (dist_info / "entry_points.txt").write_text(self.entry_points, "utf-8")
