"""The [python] table of task.toml: pinned wheels, which are unpacked for a sandbox.

Nothing is built from source, since that would run their code outside a sandbox.
"""

import hashlib
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name
from pydantic import BaseModel, Field, ValidationError

from armslength.builds.late_packages import UV
from armslength.errors import InputError, SetupError
from armslength.languages.language import Image, Installation
from armslength.sandbox.engine import Notify
from armslength.sandbox.layout import PACKAGES, WORKSPACE
from armslength.storage import cache_root, cached_directory, scratch_directory
from armslength.study.config import PythonConfig

# The first line of a program that uv installed, which names a Python of this machine.
SHEBANG = re.compile(rb"\A#!(/bin/sh\n'''exec'.*\n' '''|.*python.*)")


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


def _install(lines: Sequence[str], python: str, architecture: str, *flags: str) -> None:
    """Install these requirements. With no architecture, it is for this machine."""
    try:
        _uv_pip("install", lines, python, architecture, *flags)
    except SetupError as error:
        raise SetupError(
            f"The packages for Python {python} could not be fetched: {error}\n"
            "Check the network. To use another package index, set UV_DEFAULT_INDEX."
        ) from None


def pinned(wanted: Sequence[str], constraints: str, python: str, architecture: str) -> list[str]:
    """As NAME==VERSION, with all that they depend on."""
    with scratch_directory() as scratch:
        file = scratch / "constraints.txt"
        file.write_text(constraints, "utf-8")
        flags = ("-", "--no-header", "--no-annotate", f"--constraint={file}")
        output = scratch / "pinned.txt"
        _uv_pip("compile", wanted, python, architecture, *flags, f"--output-file={output}")
        return output.read_text("utf-8").splitlines()


def own_uv() -> str:
    """The path of the program, for this machine."""
    UV.make_importable()
    import uv

    return uv.find_uv_bin()


def _uv_pip(action: str, lines: Sequence[str], python: str, architecture: str, *flags: str) -> None:
    command = [own_uv(), "pip", action, *flags, "--quiet", "--no-build", "--color=never"]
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
    if done.returncode:
        raise SetupError(" ".join(done.stderr.split())[:600])


def install_here(wanted: Sequence[str], date: str, folder: Path) -> None:
    """Install into a folder for the harness's own Python, apart from the harness's packages."""
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    flags = ("--requirement=-", f"--exclude-newer={date}", "--link-mode=copy", f"--target={folder}")
    _install(wanted, python, "", *flags)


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
            _install(self.requirements, self.python, architecture, *flags)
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


def installation(config: PythonConfig, image: Image, is_mined: bool) -> Installation:
    interpreter = describe_interpreter(image)
    name = config.project.partition("==")[0]
    has_it = canonicalize_name(name) in map(canonicalize_name, interpreter.installed)
    if is_mined and name and has_it:
        raise InputError(
            f"The sandbox has {name} installed, so an agent could read a later version "
            "of the project. Use --image with an image that does not have it."
        )
    requirements = tuple(config.requirements)
    installed = Packages(interpreter.version, requirements, config.project, config.entry_points)
    folders = [f"{WORKSPACE}/{folder}" for folder in config.path]
    return Installation(installed, {"PYTHONPATH": ":".join([*folders, WORKSPACE, PACKAGES])})
