"""A Python project's dependencies, as wheels: resolved for a date, and unpacked for a sandbox.

Nothing is built from source, since that would run their code outside a sandbox.
"""

import hashlib
import os
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from packaging.utils import canonicalize_name
from pydantic import BaseModel, Field, ValidationError

from armslength.errors import InputError, SetupError
from armslength.sandbox.layout import PACKAGES
from armslength.storage import cache_entry, cache_root, cached_directory, write_atomically

RUNNER = ("pytest", "pluggy", "py", "attrs", "iniconfig")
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


def describe_interpreter(output_of: Callable[[Sequence[str]], str]) -> Interpreter:
    output = output_of(["python3", "-Wignore", "-c", DESCRIBE_PYTHON])
    try:
        return Interpreter.model_validate_json(output)
    except ValidationError:
        raise InputError(
            f"The image needs python3, 3.8 or later: {output[-200:]}. Name another."
        ) from None


class Unresolvable(Exception):
    """No set of wheels meets these requirements."""


def wheels_appeared(python: str) -> datetime:
    """By then most projects had wheels for this Python. It comes out each October."""
    return datetime(2012 + int(python.split(".")[1]), 2, 1, tzinfo=UTC)


def _uv(action: str, lines: Sequence[str], python: str, architecture: str, *flags: str) -> str:
    """With no architecture, it is for this machine."""
    import uv

    command = [uv.find_uv_bin(), "pip", action, *flags, "--quiet", "--no-build", "--color=never"]
    command += [f"--python={sys.executable}", f"--python-version={python}"]
    if architecture:
        command.append(f"--python-platform={architecture}-manylinux_2_36")
    (folder := cache_root() / "uv").mkdir(parents=True, exist_ok=True)
    done = subprocess.run(
        command,
        input="\n".join(lines),
        cwd=folder,  # away from any project's own settings for uv
        env={**os.environ, "UV_CACHE_DIR": str(folder / "cache")},
        capture_output=True,
        text=True,
    )
    said = " ".join(done.stderr.split())
    if done.returncode and action == "compile" and "No solution found" in said:
        raise Unresolvable(said)
    if done.returncode:
        raise SetupError(
            f"The packages for Python {python} could not be fetched: {said[:600]}\n"
            "Check the network. For another index, set UV_DEFAULT_INDEX."
        )
    return done.stdout


def install_here(wanted: Sequence[str], date: str, folder: Path) -> None:
    """For the harness's own Python, but apart from its packages."""
    flags = ("--requirement=-", f"--exclude-newer={date}", "--link-mode=copy", f"--target={folder}")
    _uv("install", wanted, "{}.{}".format(*sys.version_info), "", *flags)


def resolve(
    wanted: Sequence[str], project: str, date: datetime, python: str, architecture: str
) -> list[str]:
    """Pins as of the date, without the project. Only what cannot run on `python` is newer."""
    known = cache_entry("resolved", sorted(wanted), project, date.timestamp(), python, architecture)
    later = max(date, wheels_appeared(python)).isoformat()
    newer = set(RUNNER)
    while not known.exists():
        flags = ["-", "--no-header", "--no-annotate", f"--exclude-newer={date.isoformat()}"]
        flags += [f"--exclude-newer-package={name}={later}" for name in newer]
        if project:
            flags.append(f"--no-emit-package={project}")
        try:
            write_atomically(known, _uv("compile", wanted, python, architecture, *flags))
        except Unresolvable as error:
            lacking = {"".join(names) for names in NO_WHEEL.findall(str(error))}
            if lacking <= newer:
                raise
            newer |= lacking
    return known.read_text().split()


@dataclass(frozen=True)
class Packages:
    """What a sandbox has at PACKAGES. The project is there by name, and its code is the trial's."""

    python: str
    requirements: tuple[str, ...]
    project: str  # NAME==VERSION, or empty
    entry_points: str

    def cache_name(self, architecture: str) -> str:
        return f"packages-{hashlib.sha256(repr(self).encode()).hexdigest()[:16]}-{architecture}"

    def fetch(self, architecture: str, notify: Callable[[str], None]) -> Path:
        return cached_directory(
            self.cache_name(architecture), lambda d: self._fill(d, architecture)
        )

    def _fill(self, folder: Path, architecture: str) -> None:
        if self.requirements:
            flags = ("--requirement=-", "--no-deps", "--link-mode=copy", f"--target={folder}")
            _uv("install", self.requirements, self.python, architecture, *flags)
        for program in folder.glob("bin/*"):
            start = rb"\A#!(/bin/sh\n'''exec'.*\n' '''|.*python.*)"
            program.write_bytes(re.sub(start, b"#!/usr/bin/env python3", program.read_bytes()))
        if self.project:
            name, _, version = self.project.partition("==")
            (
                about := folder / f"{canonicalize_name(name).replace('-', '_')}-{version}.dist-info"
            ).mkdir()
            metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
            (about / "METADATA").write_text(metadata, "utf-8")
            (about / "entry_points.txt").write_text(self.entry_points, "utf-8")
        # Else each test run compiles them. Another Python passes over these files.
        flags = ("-q", "-d", PACKAGES, "--invalidation-mode=unchecked-hash")
        subprocess.run([sys.executable, "-Im", "compileall", *flags, folder], capture_output=True)
