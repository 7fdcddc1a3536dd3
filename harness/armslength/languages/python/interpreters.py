"""Choosing a Python for a project, and finding one among this machine's."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from armslength.languages.ecosystem import DependenciesUnavailable
from armslength.languages.python.python_project import PythonProject
from armslength.sandbox.toolchains import LocalToolchain

USUAL_MINOR = 11  # the default sandbox's
OLDEST_MINOR = 8  # that uv supports
NEWEST_MINOR = 19
SYSTEM_PREFIXES = (Path("/usr"), Path("/usr/local"))
DESCRIBE = "import sys; print('%d.%d.%d' % sys.version_info[:3])"
# Where version managers keep Pythons: the variable that moves the folder, and the usual folder.
MANAGED = (
    ("PYENV_ROOT", "~/.pyenv", "versions/*"),
    ("UV_PYTHON_INSTALL_DIR", "~/.local/share/uv/python", "cpython-*"),
    ("MISE_DATA_DIR", "~/.local/share/mise", "installs/python/*"),
    ("ASDF_DATA_DIR", "~/.asdf", "installs/python/*"),
)


@dataclass(frozen=True)
class WantedPython:
    """The versions that a project can use."""

    allowed: SpecifierSet
    preferred_minor: int

    @classmethod
    def of(cls, project: PythonProject) -> "WantedPython":
        allowed = SpecifierSet()
        with suppress(InvalidSpecifier):
            allowed = SpecifierSet(project.requires_python)
        pinned = re.match(r"\s*3\.(\d+)", project.text(".python-version"))
        return cls(allowed, int(pinned[1]) if pinned else USUAL_MINOR)

    @property
    def versions(self) -> list[str]:
        """Such as 3.12, the best first. A patch is given only if later ones are not allowed."""
        minors = range(OLDEST_MINOR, NEWEST_MINOR + 1)
        versions = []
        for minor in sorted(minors, key=self._distance):
            if f"3.{minor}.99" in self.allowed:
                versions.append(f"3.{minor}")
            else:
                patches = [f"3.{minor}.{patch}" for patch in range(30)]
                versions += [each for each in patches if each in self.allowed][-1:]
        if not versions:
            raise DependenciesUnavailable(
                f"it needs Python {self.allowed}", "Only Python 3.8 and later are supported."
            )
        return versions

    def _distance(self, minor: int) -> tuple[bool, int, int]:
        return minor != self.preferred_minor, abs(minor - USUAL_MINOR), -minor

    def find_local(self) -> LocalToolchain:
        for wanted in self.versions:
            minor = wanted.split(".")[1]
            for program in _programs(minor):
                version = _version_of(program)
                if version and version in self.allowed:
                    return _toolchain(program, version)
        raise DependenciesUnavailable(
            f"it needs Python {self.allowed}, and this machine has none",
            f"Run `uv python install {self.versions[0]}`, or use --sandbox docker.",
        )


def _prefixes() -> Iterator[Path]:
    yield from reversed(SYSTEM_PREFIXES)
    for variable, usual, pattern in MANAGED:
        root = Path(os.path.expanduser(os.environ.get(variable) or usual))
        yield from sorted(root.glob(pattern), reverse=True)
    yield Path(sys.base_prefix)
    for folder in os.get_exec_path():
        if os.path.isabs(folder) and os.path.basename(folder) == "bin":
            yield Path(folder).parent


def _programs(minor: str) -> list[Path]:
    """Those with headers come first, since extensions need them."""
    programs = []
    for prefix in _prefixes():
        program = Path(os.path.realpath(prefix / "bin" / f"python3.{minor}"))
        real_prefix = program.parent.parent
        has_library = any(real_prefix.glob(f"lib*/python3.{minor}/os.py"))  # a shim has none
        holds_users_files = real_prefix in (Path.home(), Path.home() / ".local")
        if os.path.isfile(program) and has_library and not holds_users_files:
            programs.append(program)
    header = f"include/python3.{minor}/Python.h"
    return sorted(programs, key=lambda program: not (program.parent.parent / header).exists())


@cache
def _version_of(program: Path) -> str:
    with suppress(OSError):
        answer = subprocess.run([program, "-ISc", DESCRIBE], capture_output=True, text=True)
        return answer.stdout.strip()
    return ""


def _toolchain(program: Path, version: str) -> LocalToolchain:
    """The packages that the user added stay hidden, since the project may be among them."""
    prefix = program.parent.parent
    shown = [] if prefix in SYSTEM_PREFIXES else [program, prefix / "lib", prefix / "include"]
    hidden: set[Path] = set()
    for each in (prefix, *SYSTEM_PREFIXES):
        hidden.update(folder.resolve() for folder in each.glob("lib*/python*/*-packages"))
    return LocalToolchain(f"Python {version}", [program.parent], shown, sorted(hidden))
