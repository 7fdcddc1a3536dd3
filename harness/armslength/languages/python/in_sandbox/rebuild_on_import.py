"""Builds the project's compiled parts again when it is imported, if their sources have changed.

Files are compared by content, since their times say nothing here.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # every Python process loads this file, so it imports little
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

STATE = os.path.splitext(__file__)[0] + ".json"
IS_BUILDING = "PROJECT_IS_BEING_REBUILT"  # a build may import the project
OUTPUT_SHOWN = 4000


def digests(sources: Iterable[str]) -> dict[str, str]:
    """Of these files, and of any beside them with one of their suffixes."""
    import hashlib

    kinds = {(os.path.dirname(path), os.path.splitext(path)[1]) for path in sources}
    paths = set(sources)
    for folder, suffix in kinds:
        if suffix in (".pyx", ".c", ".cc", ".cpp", ".rs") and os.path.isdir(folder):
            paths.update(f"{folder}/{name}" for name in os.listdir(folder) if name.endswith(suffix))
    found = {}
    for path in filter(os.path.isfile, paths):
        with open(path, "rb") as file:
            found[path] = hashlib.sha256(file.read()).hexdigest()
    return found


def _read_state() -> Any:
    import json

    with open(STATE, "rb") as file:
        return json.load(file)


def _bring_up_to_date() -> str:
    """Return the build's output if it fails."""
    import fcntl
    import json

    with open(__file__, "rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # tests may run in several processes
        state = _read_state()
        now = digests(state["sources"])
        known = {path: digest for path, digest in state["sources"].items() if digest}
        if now != known:
            _mark_as_new(now, known)
            state["failure"] = "".join(_build(each, state) for each in state["packages"])
            gone = dict.fromkeys(state["sources"], "")  # they may come back
            state["sources"] = {**gone, **digests(gone)}
            with open(f"{STATE}.new", "w", encoding="utf-8") as file:
                json.dump(state, file)
            os.replace(f"{STATE}.new", STATE)
        return str(state["failure"])


def _mark_as_new(now: dict[str, str], known: dict[str, str]) -> None:
    """For tools that go by time. A changed file must be newer than what was generated from it."""
    import time

    moment = time.time()
    for path, digest in now.items():
        changed_at = moment - 2 if digest == known.get(path) else moment
        os.utime(path, (changed_at, changed_at))


def _build(package: Any, state: Any) -> str:
    import subprocess

    for library in filter(os.path.lexists, package["libraries"]):
        os.remove(library)  # a build may pass over a part that fails
    command = [state["uv"], "pip", "install", "--offline", "--no-cache", "--no-deps", "--reinstall"]
    command += ["--no-build-isolation", f"--python={sys.executable}", "--editable=."]
    env = {**os.environ, IS_BUILDING: "1", "PYTHONPATH": state["tools"]}
    env["SETUPTOOLS_SCM_PRETEND_VERSION"] = package["version"]  # there is no history to ask
    done = subprocess.run(command, cwd=package["folder"], env=env, capture_output=True)
    if not done.returncode:
        return ""
    return f"{done.stderr.decode(errors='replace')[-OUTPUT_SHOWN:]}\n"


class Rebuilder:
    """An import hook that finds nothing itself."""

    def __init__(self) -> None:
        self._names: set[str] = set()
        for package in _read_state()["packages"]:
            for library in package["libraries"]:
                self._names.update(part.partition(".")[0] for part in library.split("/"))

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name not in self._names:
            return
        names, self._names = self._names, set()  # building imports modules too
        failure = _bring_up_to_date()
        if failure:
            self._names = names
            raise ImportError(f"The project's compiled parts do not build:\n{failure}")
        import importlib

        importlib.invalidate_caches()


def watch() -> None:
    if IS_BUILDING not in os.environ:
        sys.meta_path.insert(0, Rebuilder())
