"""Which Rust builds a project: its makers' image, or one of the toolchains on this machine."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from armslength.languages.ecosystem import DependenciesUnavailable
from armslength.languages.rust.cargo_manifests import Version, version_in
from armslength.sandbox.toolchains import LocalToolchain

FIRST_ON_BOOKWORM = (1, 72)
ASKING_TIMEOUT_S = 60
OWN_FOLDERS = ("bin", "lib", "libexec")


@dataclass(frozen=True)
class InstalledRust:
    """A toolchain's real folder. rustup's proxies would need the user's home, and a network."""

    folder: Path
    release: str  # such as "1.95.0" or "1.97.0-nightly"

    @property
    def version(self) -> Version:
        return version_in(self.release)

    @property
    def is_stable(self) -> bool:
        return "-" not in self.release

    def is_channel(self, channel: str) -> bool:
        if re.fullmatch(r"[\d.]+", channel):
            return self.is_stable and f"{self.release}.".startswith(f"{channel}.")
        return bool(re.fullmatch(rf"{re.escape(channel)}(-[a-z].*)?", self.folder.name))


def image_for(channel: str) -> str:
    version = version_in(channel) if re.fullmatch(r"[\d.]+", channel) else ()
    return f"rust:{channel if version >= FIRST_ON_BOOKWORM else 1}-bookworm"


def choose(installed: Sequence[InstalledRust], channel: str, least: Version) -> InstalledRust:
    """The pinned one, or else the nearest to it that cargo accepts. The user's default is first."""
    if not installed:
        raise DependenciesUnavailable(
            "Rust is not installed on this machine",
            "Install it with rustup, or use --sandbox docker.",
        )
    usable = [rust for rust in installed if rust.version >= least]
    if not usable:
        needed = ".".join(map(str, least))
        newest = max(installed, key=lambda rust: rust.version)
        raise DependenciesUnavailable(
            f"it needs Rust {needed} or later",
            f"The newest here is {newest.release}. Run `rustup toolchain install "
            f"{channel or needed}`, or use --sandbox docker.",
        )

    def distance(rust: InstalledRust) -> tuple[bool, bool, bool]:
        is_same_kind = rust.is_stable != channel.startswith("nightly")
        return not rust.is_channel(channel), not is_same_kind, rust.version < version_in(channel)

    return min(usable, key=distance)


def find_local(channel: str, least: Version) -> LocalToolchain:
    rust = choose(_installed(os.environ.get("PATH", ""), _rustup_home()), channel, least)
    description = f"Rust {rust.release}"
    if rust.folder.is_relative_to("/usr"):  # every sandbox sees that
        return LocalToolchain(description, [rust.folder / "bin"])
    if not (rust.folder / "lib/rustlib/components").exists() or rust.folder.name.startswith("."):
        raise DependenciesUnavailable(
            "this machine's Rust shares a folder with other programs",
            f"A sandbox must not see all of {rust.folder}. Install Rust with rustup, or use "
            "--sandbox docker.",
        )
    shown = [rust.folder / name for name in OWN_FOLDERS]
    return LocalToolchain(description, [rust.folder / "bin"], shown)


def _rustup_home() -> Path:
    return Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup")


@cache
def _installed(path: str, rustup_home: Path) -> list[InstalledRust]:
    default = shutil.which("rustc", path=path)
    sysroot = _output(default, "--print=sysroot") if default else ""
    folders = [Path(sysroot)] if sysroot else []
    folders += sorted(rustup_home.glob("toolchains/*"), reverse=True)
    found = []
    for folder in dict.fromkeys(folder.resolve() for folder in folders):
        release = re.match(r"rustc (\d\S+)", _output(folder / "bin/rustc", "--version"))
        if release and (folder / "bin/cargo").exists():
            found.append(InstalledRust(folder, release[1]))
    return found


def _output(program: str | Path, option: str) -> str:
    """Outside any project, whose rust-toolchain.toml could name a program to run."""
    env = {**os.environ, "RUSTUP_AUTO_INSTALL": "0"}
    try:
        done = subprocess.run(
            [program, option], cwd="/", env=env, capture_output=True, timeout=ASKING_TIMEOUT_S
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else os.fsdecode(done.stdout).strip()
