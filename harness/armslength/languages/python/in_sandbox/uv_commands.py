"""Running uv, and going on without what cannot be installed here."""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from .recipe import UV, VENV

OVERRIDES = Path("/tmp/overrides.txt")
EDITABLES = Path("/tmp/editables.txt")
MOST_LEFT_OUT = 12
UNBUILT = re.compile(r"(?:Failed to (?:download and )?build|Distribution)\s+`([\w.-]+)[=\s]")
NO_WHEEL = re.compile(r"Wheels are required for\s+`([\w.-]+)`|wheels? for\s+`([\w.-]+)`")
NETWORK_FAULT = re.compile(r"error sending request|Request failed after|HTTP status (server|cl)")
FROM_URL = re.compile(r"Git operation failed|Failed to download[^`]*`[\w.-]+\s+@\s+http")


class CommandFailed(Exception):
    """A package manager failed. The message is its output."""

    @property
    def is_outage(self) -> bool:
        """What is left out for this reason would be missing for good, and by chance."""
        return bool(NETWORK_FAULT.search(str(self))) and not FROM_URL.search(str(self))


def run(*command: str, cwd: str | None = None) -> str:
    print("$", *command, flush=True)
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise CommandFailed(done.stdout + done.stderr)
    return done.stdout


def normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def wheels_appeared() -> datetime:
    """The February after this Python came out, by when most projects had wheels for it."""
    return datetime(2012 + sys.version_info.minor, 2, 1, tzinfo=UTC)


class Uv:
    """Installs releases that are no later than a date, and none of the project itself."""

    def __init__(self, date: datetime) -> None:
        self.date = date
        self.is_old = date < wheels_appeared()  # that day's releases may not run on this Python
        self.tools_date = max(date, wheels_appeared())
        self.own_names: set[str] = set()
        self.left_out: set[str] = set()
        self.faults: list[CommandFailed] = []  # why each thing was left out

    def install(self, *arguments: str, keeps: str = "") -> None:
        """Into the environment. `keeps` is the project's name, if the arguments have its folder."""
        # uv builds a folder again if the command names it, and not if a file does.
        editables = [each for each in arguments if each.startswith("--editable=")]
        others = [each for each in arguments if each not in editables]
        if editables:
            EDITABLES.write_text("".join(f"{each}\n" for each in editables))
            others.append(f"--requirement={EDITABLES}")
        self.leaving_out(lambda: self._install_as_of_date(others, keeps))

    def install_tools(self, *arguments: str, date: datetime | None = None) -> None:
        """What has to run on this Python, whatever the project's age and its settings for uv."""
        as_of = f"--exclude-newer={(date or self.tools_date).isoformat()}"
        self.pip_install(as_of, "--no-config", *arguments)

    def pip_install(self, *arguments: str, keeps: str = "") -> None:
        excluded = sorted(self.left_out | (self.own_names - {keeps}))
        OVERRIDES.write_text("".join(f"{name}; sys_platform == 'never'\n" for name in excluded))
        options = [f"--overrides={OVERRIDES}"] if excluded else []
        if not any(argument.startswith("--python=") for argument in arguments):
            options.append(f"--python={VENV}")
        run(UV, "pip", "install", *options, *arguments)

    def leaving_out(self, action: Callable[[], object]) -> None:
        """Do it without each package that cannot be built or fetched. Tests may not need it."""
        while True:
            try:
                action()
                return
            except CommandFailed as fault:
                unbuilt = UNBUILT.search(str(fault))
                if not unbuilt or fault.is_outage or len(self.left_out) >= MOST_LEFT_OUT:
                    raise
                name = normalised(unbuilt[1])
                if name in self.left_out:
                    raise
                print(f"Going on without {name}, which cannot be installed here.")
                self.left_out.add(name)
                self.faults.append(fault)

    def attempt(self, action: Callable[[], object]) -> bool:
        """Whether something that the tests may do without could be done."""
        try:
            action()
        except CommandFailed as fault:
            if fault.is_outage:
                raise
            print("That failed. Going on without it.")
            self.faults.append(fault)
            return False
        return True

    def _install_as_of_date(self, arguments: Sequence[str], keeps: str) -> None:
        options = [f"--exclude-newer={self.date.isoformat()}"]
        if self.is_old:
            options.append("--only-binary=:all:")
            options += [f"--no-binary={name}" for name in sorted(self.own_names)]
            for name in ("setuptools", "wheel", "packaging"):  # builds need them
                options.append(self._may_be_newer(name))
        while True:
            try:
                self.pip_install(*options, *arguments, keeps=keeps)
                return
            except CommandFailed as fault:
                more = self._for_lack_of_wheels(str(fault), options)
                if not more:
                    raise
                options += more

    def _for_lack_of_wheels(self, output: str, options: Sequence[str]) -> list[str]:
        """First a later release is allowed. If that has no wheel either, it is built."""
        more = []
        for name in sorted({"".join(groups) for groups in NO_WHEEL.findall(output)}):
            remedies = [self._may_be_newer(name), f"--no-binary={name}"]
            more += [remedy for remedy in remedies if remedy not in options][:1]
        return more

    def _may_be_newer(self, name: str) -> str:
        return f"--exclude-newer-package={name}={self.tools_date.isoformat()}"
