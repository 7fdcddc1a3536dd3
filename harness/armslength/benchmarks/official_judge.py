"""Benchmarks' official judges. Each has an environment of its own, and a driver that calls it."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from armslength.errors import Abort, Interrupted, SetupError
from armslength.gateway.providers import KEY_VARIABLES
from armslength.languages.python import packages
from armslength.storage import cache_root, cached_directory, tail

POLL_S = 0.2
LOG = "judge.log"
PATCH = "submission.patch"
ARCHIVE = "submission.tar.gz"
AS_OF = "2026-12-26"  # so that a judge's own dependencies do not move either
# The drivers are a package of their own there, since none of ours can be imported.
START = """\
import runpy, site, sys, types
environment, drivers, driver = (sys.argv.pop(1) for _ in range(3))
site.addsitedir(environment)
sys.modules["drivers"] = types.ModuleType("drivers")
sys.modules["drivers"].__path__ = [drivers]
runpy.run_module(f"drivers.{driver}", run_name="__main__")
"""
# A prediction is JSON, so a patch that is not UTF-8 is made again in git's binary form.
MAKE_PATCH = """\
patch() { git -c core.fileMode=false diff --cached --binary HEAD >"$1"; }
git add --all && patch "$1" || exit
iconv -f UTF-8 -t UTF-8 "$1" >/dev/null 2>&1
[ $? != 1 ] || { mkdir -p .git/info; echo '* -diff' >.git/info/attributes; patch "$1"; }
"""
SUBMIT = {
    PATCH: MAKE_PATCH,
    # ProgramBench's original cannot be read, and its judge runs git as root.
    ARCHIVE: 'tar -czf "$1" --ignore-failed-read --exclude=./executable --owner=0 --group=0 .',
}


@dataclass(frozen=True)
class JudgeCheckout:
    """A judge's script that is in no package, so that the user has to clone its repository."""

    variable: str  # which the user sets to the clone's folder
    script: str
    url: str


@dataclass(frozen=True)
class OfficialJudge:
    """A benchmark's own package, pinned, and the driver that calls it."""

    name: str  # as 'judge' in task.toml
    driver: str  # a module below this folder
    requirements: tuple[str, ...]
    submission: str = PATCH  # a key of SUBMIT
    is_partial: bool = False  # even the reference solution may fail some tests
    checkout: JudgeCheckout | None = None
    runs_docker: bool = False  # the command, and not the library

    @property
    def description(self) -> str:
        if self.checkout:
            return self.checkout.script
        return self.requirements[0].replace("==", " ")

    @property
    def _cache_name(self) -> str:
        identity = repr((self.requirements, AS_OF, sys.version_info[:2])).encode()
        return f"judge-{hashlib.sha256(identity).hexdigest()[:12]}"

    @property
    def is_installed(self) -> bool:
        return (cache_root() / self._cache_name).is_dir()

    @property
    def missing(self) -> str | None:
        """What only the user can provide, with the remedy."""
        if self.runs_docker and not shutil.which("docker"):
            return f"{self.description} needs the `docker` command: install it, and put it on PATH"
        checkout = self.checkout
        if not checkout:
            return None
        folder = os.environ.get(checkout.variable)
        if folder and Path(folder, checkout.script).is_file():
            return None
        return (
            f"{checkout.script} is not in any package: run `git clone {checkout.url}`, "
            f"and set {checkout.variable} to that folder"
        )

    def install(self, notify: Callable[[str], None]) -> Path:
        def fill(folder: Path) -> None:
            notify(f"Installing what {self.description} needs, in its own folder (once)")
            packages.install_here(self.requirements, AS_OF, folder)

        if self.missing:
            raise SetupError(f"{self.missing}.")
        return cached_directory(self._cache_name, fill)

    def ask(
        self, action: str, request: object, folder: Path, cancel: threading.Event, timeout_s: float
    ) -> Any:
        """The driver's answer. If it has none, this raises Abort("no_verdict")."""
        (folder / "request.json").write_text(json.dumps(request))
        process = self._start(action, folder)
        try:
            for _ in range(int(timeout_s / POLL_S) + 1):
                if process.poll() is not None or cancel.wait(POLL_S):
                    break
        finally:
            was_cut = process.poll() is None
            process.terminate()  # a driver then removes its containers
            process.wait()
        if was_cut and cancel.is_set():
            raise Interrupted
        if process.returncode or not (folder / "answer.json").exists():
            last_line = tail(folder / LOG).rpartition("\n")[2]
            cause = "it took too long" if was_cut else last_line
            raise Abort("no_verdict", f"{self.description} failed: {cause}")
        return json.loads((folder / "answer.json").read_bytes())

    def _start(self, action: str, folder: Path) -> subprocess.Popen[bytes]:
        env = dict(os.environ)
        for variables in KEY_VARIABLES.values():
            for name in variables:
                env.pop(name, None)
        if self.checkout:
            env["CHECKOUT"] = os.path.abspath(env[self.checkout.variable])
        argv: list[str | Path] = [sys.executable, "-ISuX", "utf8", "-c", START]
        argv += [self.install(print), Path(__file__).parent, self.driver, action]
        with (folder / LOG).open("wb") as log:
            return subprocess.Popen(
                argv,
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C is for the harness to handle
            )
