"""Installing what a lock file pins. The package manager that wrote it reads it."""

from __future__ import annotations

import re
import shutil
from datetime import UTC, datetime
from pathlib import Path

from .recipe import PACKAGES, SYNC_OPTIONS, UV, VENV, Recipe
from .uv_commands import CommandFailed, Uv, run
from .venv_contents import SITE_PACKAGES

EXPORTED = Path("/tmp/exported.txt")
# Extras and groups that bring these take gigabytes, so they are not installed unasked.
HUGE = re.compile(r"(?m)^(torch|tensorflow|jaxlib|nvidia-[\w-]+|pyspark)==")
MANAGERS_DATE = datetime(2025, 3, 1, tzinfo=UTC)  # by then each had the options below
MANAGER_PLUGINS = {"poetry": ["poetry-plugin-export"]}
# For each lock file, its manager and commands that print its pins, from the most to the fewest.
EXPORTS = {
    "poetry.lock": (
        "poetry",
        [
            "export --without-hashes --without-urls --all-groups --all-extras",
            "export --without-hashes --without-urls --all-groups",
        ],
    ),
    "pdm.lock": ("pdm", ["export --no-hashes --group=:all", "export --no-hashes"]),
    "Pipfile.lock": ("pipenv", ["requirements --dev"]),
}
INDEX_OPTION = re.compile(r"(?m)^(-i|--index-url) .*")  # the user's own index is used


def install_manager(uv: Uv, name: str) -> str:
    """Apart from the project's dependencies, with which its own may clash. Returns the program."""
    folder = Path(PACKAGES, "tools", name)
    program = Path(PACKAGES, "bin", name)
    if not program.exists():
        run(UV, "venv", "--no-config", "--clear", f"--python={VENV}", str(folder))
        wanted = [name, *MANAGER_PLUGINS.get(name, [])]
        uv.install_tools(f"--python={folder}", *wanted, date=max(uv.tools_date, MANAGERS_DATE))
        # If it depends on the project, it got no release of that, and imports the project's files.
        link = folder / SITE_PACKAGES.relative_to(VENV) / "zz-project.pth"
        shutil.copy(SITE_PACKAGES / "zz-project.pth", link)
        program.symlink_to(folder / "bin" / name)
    return str(program)


def install_exported(uv: Uv, lock_file: str) -> None:
    if lock_file not in EXPORTS:
        run(UV, "pip", "install", f"--python={VENV}", f"--requirement={lock_file}")
        return
    manager, commands = EXPORTS[lock_file]
    program = install_manager(uv, manager)
    _, pins = _widest([program], [command.split() for command in commands])
    _install_pins(uv, INDEX_OPTION.sub("", pins))


def sync_uv_lock(uv: Uv, recipe: Recipe, test_options: list[str]) -> None:
    common = ["--frozen", f"--python={VENV}/bin/python"]
    if recipe.installs_all_members:
        common.append("--all-packages")
    choices = [["--all-extras", "--all-groups"], ["--all-extras", *test_options], test_options, []]
    chosen, pins = _widest([UV, "export", "--no-hashes", *common], choices)

    def left_out() -> list[str]:
        return [f"--no-install-package={name}" for name in sorted(uv.left_out)]

    as_of = f"--exclude-newer={uv.tools_date.isoformat()}"  # for what builds need
    try:
        uv.leaving_out(lambda: run(UV, "sync", "--inexact", as_of, *common, *chosen, *left_out()))
    except CommandFailed as fault:
        if not fault.is_outage:
            raise
        _install_pins(uv, pins)  # the lock file has addresses, which are not the user's index
    Path(SYNC_OPTIONS).write_text(" ".join(left_out()))


def _widest(program: list[str], choices: list[list[str]]) -> tuple[list[str], str]:
    """The first choice of extras and groups that has no conflict and is not huge, and its pins."""
    usable: list[tuple[list[str], str]] = []
    for choice in choices:
        try:
            pins = run(*program, *choice)
        except CommandFailed:
            if choice is choices[-1] and not usable:
                raise
            continue
        usable.append((choice, pins))
        if not HUGE.search(pins):
            break
    return min(usable, key=lambda each: len(HUGE.findall(each[1])))


def _install_pins(uv: Uv, pins: str) -> None:
    EXPORTED.write_text(pins)
    as_of = f"--exclude-newer={uv.tools_date.isoformat()}"
    uv.leaving_out(lambda: uv.pip_install(as_of, "--no-deps", f"--requirement={EXPORTED}"))
