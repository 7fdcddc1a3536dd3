"""Runs in an install's sandbox: downloads a workspace's dependencies, and compiles them.

It leaves no finished build of the project's own crates. Cargo would take one for fresh, since a
task's files are older than it. Only the compiler's incremental data stays, which goes by content.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

PACKAGES = Path("/opt/packages")
CACHE = Path("/opt/cache")
CARGO_HOME = PACKAGES / "cargo"
TARGET = PACKAGES / "target"
DOWNLOADS = CARGO_HOME / "registry/cache"
UNIT = re.compile(r"(?:^|[-/])([0-9a-f]{16})(?=[./]|$)")  # in the names of one compiled crate
LOCKED = re.compile(r'(?m)^name = "(.+)"\nversion = "(.+)"\nsource = ')
# As a wrapper for the workspace's crates, it lets cargo compile all but them.
SKIP_OWN_CRATES = '#!/bin/sh\n[ -z "$CARGO_MANIFEST_DIR" ] && exec "$@"\n'
# Beside the graded tests: `cargo test`, `cargo build`, `cargo clippy --all-targets`, `cargo check`.
USUAL_BUILDS = ("build --tests --profile=test", "build", "check --all-targets", "check")

Json = dict[str, Any]


def locked_crates() -> list[tuple[str, str]]:
    lock = Path("Cargo.lock")
    return LOCKED.findall(lock.read_text()) if lock.exists() else []


def download(packages: list[Json], date: str) -> None:
    if not Path("Cargo.lock").exists():
        resolve(packages, date)
    # Only these, since a later install may have cached a later release.
    for name, version in locked_crates():
        for crate in CACHE.glob(f"crates/*/{name}-{version}.crate"):
            (DOWNLOADS / crate.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(crate, DOWNLOADS / crate.parent.name)
    subprocess.run(["cargo", "fetch"], check=True)
    if DOWNLOADS.exists():
        add_to_cache(DOWNLOADS, CACHE / "crates")
    # Cargo unpacks them again as it needs them, and most are for other systems.
    shutil.rmtree(CARGO_HOME / "registry/src", ignore_errors=True)


def resolve(packages: list[Json], date: str) -> None:
    """With no lock file. Cargo can go by a date only since 1.93, and as an unstable option."""
    dated = ["cargo", "generate-lockfile", "-Zunstable-options", f"--publish-time={date}"]
    env = {**os.environ, "RUSTC_BOOTSTRAP": "1"}
    is_dated = not subprocess.run(dated, env=env, capture_output=True).returncode
    if not is_dated:
        subprocess.run(["cargo", "generate-lockfile"], check=True)
    own = {package["name"]: package["version"] for package in packages}
    for name, version in locked_crates():
        if name not in own or numbers(version) < numbers(own[name]):
            continue
        # Even the project's present version may have been released only later.
        if version != own[name] or not is_dated:
            sys.exit(f"the registry has the project's own {name} {version}")


def numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


def add_to_cache(folder: Path, cached: Path) -> None:
    """A copy that is cut short is never used."""
    partial = CACHE / "partial"
    shutil.rmtree(partial, ignore_errors=True)
    if cached.exists():
        cached.rename(partial)
    subprocess.run(["cp", "-au", "--remove-destination", f"{folder}/.", partial], check=True)
    partial.rename(cached)


def compile_crates(arguments: list[str], used: set[str], own_too: bool) -> bytes | None:
    """Add the units of the dependencies to those `used`. Return what it printed if it failed."""
    env = dict(os.environ)
    if not own_too:
        env["RUSTC_WORKSPACE_WRAPPER"] = "/tmp/skip-own-crates"
        arguments = [*arguments, "--keep-going"]
    argv = ["cargo", *arguments, "--message-format=json-render-diagnostics"]
    done = subprocess.run(argv, env=env, capture_output=True)
    for line in done.stdout.splitlines():
        message = json.loads(line) if line.startswith(b'{"reason":') else {}
        if "path+file:" not in message.get("package_id", ""):
            for path in [*message.get("filenames", ()), message.get("out_dir", "")]:
                used.update(UNIT.findall(path))
    return done.stderr if done.returncode else None


def compile_package(package: Json, used: set[str]) -> None:
    chosen = ["-p", package["id"]]
    tests = ["test", "--no-run", "--tests", *chosen]
    variants = [chosen]
    if package["features"] and not compile_crates([*tests, "--all-features"], used, own_too=True):
        with (CARGO_HOME / "builds-with-all-features").open("a") as file:
            file.write(package["name"] + "\n")
        variants.append([*chosen, "--all-features"])
    elif compile_crates(tests, used, own_too=True):
        # One broken test is no reason to give up, if the dependencies compile.
        failure = compile_crates(["check", *chosen, "--profile=test"], used, own_too=True)
        if failure and compile_crates(["build", *chosen], used, own_too=True):
            sys.exit(failure.decode(errors="replace"))
    for variant in variants:
        for command in USUAL_BUILDS:
            compile_crates([*command.split(), *variant], used, own_too=False)


def keep_only(used: set[str], folder: Path) -> None:
    for path in folder.iterdir():
        unit = UNIT.search(path.name)
        if path.name in ("incremental", "CACHEDIR.TAG") or (unit and unit[1] in used):
            continue
        if path.is_symlink() or not path.is_dir():
            path.unlink()
        elif unit:
            shutil.rmtree(path)
        else:
            keep_only(used, path)


def compile_all(packages: list[Json]) -> None:
    compiler = subprocess.check_output(["rustc", "--version"], text=True)
    cached = CACHE / "-".join(re.findall(r"[\w.]+", compiler))
    if cached.exists():
        subprocess.run(["cp", "-a", cached, TARGET], check=True)
    Path("/tmp/skip-own-crates").write_text(SKIP_OWN_CRATES)
    Path("/tmp/skip-own-crates").chmod(0o755)
    used: set[str] = set()
    for package in packages:
        compile_package(package, used)

    TARGET.mkdir(exist_ok=True)
    keep_only(used, TARGET)
    own_data = [*TARGET.glob("*/incremental"), *TARGET.glob("*/*/incremental")]
    for number, folder in enumerate(own_data):
        folder.rename(PACKAGES / f"incremental-{number}")
    add_to_cache(TARGET, cached)
    for number, folder in enumerate(own_data):
        (PACKAGES / f"incremental-{number}").rename(folder)


def link_target_folder() -> None:
    """For scripts and agents that run target/debug/PROGRAM."""
    if not os.path.lexists("target"):
        Path("target").mkdir()
        Path("target/.gitignore").write_text("*\n")
        for profile in ("debug", "release"):
            Path("target", profile).symlink_to(TARGET / profile)


def add_program(crate: str) -> bool:
    """Its sources and its build stay out of the image."""
    root = CACHE / "programs" / crate
    if not (root / "bin").is_dir():
        Path("/tmp/cargo").mkdir(exist_ok=True)
        shutil.copy(CARGO_HOME / "config.toml", "/tmp/cargo")
        env = {**os.environ, "CARGO_HOME": "/tmp/cargo", "CARGO_TARGET_DIR": "/tmp/target"}
        argv = ["cargo", "install", "--locked", "--debug", f"--root={root}", crate]
        if subprocess.run(argv, cwd="/tmp", env=env).returncode:
            return False
    shutil.copytree(root / "bin", PACKAGES / "bin", dirs_exist_ok=True)
    return True


def add_tool(name: str, may_compile: bool) -> None:
    """The user's own build comes first, if it runs here."""
    given = PACKAGES / "bin" / name
    if given.exists():
        if not subprocess.run(["sh", "-c", '"$0" --version', given]).returncode:
            return
        given.unlink()
    if may_compile:
        add_program(name)


def main(wanted: Json) -> None:
    argv = ["cargo", "metadata", "--no-deps", "--format-version=1"]
    workspace = json.loads(subprocess.check_output(argv))
    packages = workspace["packages"]
    download(packages, wanted["date"])
    manifests = [os.path.abspath(f"{folder}/Cargo.toml") for folder in wanted["members"] or ["."]]
    chosen = [package for package in packages if package["manifest_path"] in manifests]
    compile_all(chosen if chosen or wanted["members"] else packages)
    link_target_folder()
    for name, may_compile in wanted["tools"].items():
        add_tool(name, may_compile)
    for crate in wanted["packages"]:
        if not add_program(crate):
            sys.exit(f"`cargo install {crate}` failed.")


if __name__ == "__main__":
    try:
        main(json.loads(sys.argv[1]))
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)  # the command has said why
