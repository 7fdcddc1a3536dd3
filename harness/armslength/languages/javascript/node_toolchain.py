"""Which Node.js a project wants, and where this machine has one."""

import os
import re
import shutil
import subprocess
from functools import cache, partial
from pathlib import Path

from armslength.languages.ecosystem import DependenciesUnavailable, ProjectToInstall
from armslength.languages.javascript.package_managers import manifest_of
from armslength.languages.javascript.sandboxed.js_packages import table_in
from armslength.sandbox.toolchains import LocalToolchain, WantedToolchain
from armslength.text_search import text_of

VERSION_FILES = (".nvmrc", ".node-version")
OLDEST = 18  # in which `node --test` has reporters
# Where nvm, fnm, Volta, mise, asdf and nodenv keep each version, from the user's home.
MANAGED = (
    ".nvm/versions/node/*",
    ".config/nvm/versions/node/*",
    ".local/share/fnm/node-versions/*/installation",
    ".volta/tools/image/node/*",
    ".local/share/mise/installs/node/*",
    ".asdf/installs/nodejs/*",
    ".nodenv/versions/*",
)
ITS_OWN_PACKAGES = ("npm", "corepack")
SYSTEM_PREFIXES = (Path("/usr"), Path("/usr/local"))


def node_for(project: ProjectToInstall) -> WantedToolchain:
    major = wanted_major(project)
    return WantedToolchain(f"node:{major}-bookworm", partial(find_node, major))


def wanted_major(project: ProjectToInstall) -> int:
    """The one that it pins. Or else the long-term release of its day, if `engines` allows that."""
    manifest = manifest_of(project.files)
    pins = [table_in(manifest, "volta").get("node", "")]
    for files in (project.files, project.tree):
        pins += [text_of(files[name]) for name in VERSION_FILES if name in files]
    for pin in pins:
        if number := re.match(r"\s*v?(\d+)", pin):
            return max(int(number[1]), OLDEST)
    # Node.js 20 became the long-term release at the end of October 2023, and 22 a year later.
    year = project.date.year - (project.date.month < 11)
    long_term = min(2 * (year - 2013), 26)
    allowed = re.findall(r"(?<![\d.<])\d+", table_in(manifest, "engines").get("node", ""))
    return max(long_term, min(map(int, allowed), default=0), OLDEST)


@cache
def find_node(major: int) -> LocalToolchain:
    """That version, or else the next later one here, or else the latest."""
    programs = [shutil.which("node")]
    for pattern in MANAGED:
        programs += map(str, sorted(Path.home().glob(f"{pattern}/bin/node"), reverse=True))
    found = [each for each in map(_ask, filter(None, programs)) if each and each[0] >= OLDEST]
    if not found:
        raise DependenciesUnavailable(
            f"this machine has no Node.js {OLDEST} or later",
            f"Install Node.js {major} with npm, or use --sandbox docker.",
        )
    _, version, program = min(found, key=lambda each: (each[0] < major, abs(each[0] - major)))
    return _toolchain(version, program)


def _ask(program: str) -> tuple[int, str, Path] | None:
    """Its major version, its version and its real place: it may be a version manager's script."""
    argv = [program, "-p", "process.versions.node + ' ' + process.execPath"]
    try:
        answer = subprocess.run(argv, capture_output=True, text=True, cwd=os.sep, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.fullmatch(r"((\d+)\.\S+) (.+)\n", answer.stdout)
    return (int(found[2]), found[1], Path(found[3]).resolve()) if found else None


def _toolchain(version: str, program: Path) -> LocalToolchain:
    prefix = program.parent.parent
    hidden = []
    for system in SYSTEM_PREFIXES:  # a sandbox sees these anyway
        for package in sorted(system.glob("lib/node_modules/*")):
            if package.name not in ITS_OWN_PACKAGES and not package.is_symlink():
                hidden.append(package)
    shown = []
    if prefix not in SYSTEM_PREFIXES:
        # The makers' archive has these. Any other prefix may hold the user's own programs.
        is_its_own = all((prefix / name).exists() for name in ("CHANGELOG.md", "include/node"))
        shown = [program.parent if is_its_own else program, prefix / "include/node"]
        shown += [prefix / "lib/node_modules" / name for name in ITS_OWN_PACKAGES]
        shown += sorted(prefix.glob("lib/*.so*"))
    return LocalToolchain(f"Node.js {version}", [program.parent], shown, hidden)
