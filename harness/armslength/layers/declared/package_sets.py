"""From declarations to folders of packages. Versions are chosen once, and then remembered."""

import json
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from packaging.utils import canonicalize_name

from armslength.errors import SetupError
from armslength.languages.javascript.node_modules import NodeModules, lock_for
from armslength.languages.python.in_sandbox.lock_files import HUGE
from armslength.languages.python.packages import Packages, pinned
from armslength.layers.declared.declarations import Declaration
from armslength.sandbox.engine import Notify
from armslength.storage import cache_entry, cache_root, write_atomically

VERSIONS = "declared-versions"  # a folder of the cache
_FAILURES: dict[object, SetupError] = {}  # so that one command does not wait twice for one
_NAMED: set[object] = set()  # those that this command has told of


@dataclass
class PackageSets:
    """Makes them for one kind of sandbox. Each method raises SetupError with the cause."""

    python: str
    architecture: str
    projects: frozenset[str]  # the names of the task's own packages, which are never installed
    in_image: Sequence[str]  # Python packages that stay the image's own
    notify: Notify
    left_out: set[str] = field(default_factory=set)  # the task's own that were asked for

    def make(self, declarations: Sequence[Declaration]) -> Packages | NodeModules:
        """One folder for all of these, which are of one language."""
        is_python = declarations[0].language == "Python"
        found = self._for_python(declarations) if is_python else self._for_node(declarations)
        found.fetch(self.architecture, self.notify)
        return found

    def _remembered(self, wanted: Sequence[str], choose: Callable[[], str], *more: str) -> str:
        entry = cache_entry(VERSIONS, list(wanted), more)
        if entry in _FAILURES:
            raise _FAILURES[entry]
        names = f"{', '.join(wanted):.200}"
        if entry.exists() and entry not in _NAMED:
            chosen = datetime.fromtimestamp(entry.stat().st_mtime, UTC)
            self.notify(
                f"All arms get {names}, as of {chosen:%Y-%m-%d}. For later releases, run "
                "`armslength clean`."
            )
        _NAMED.add(entry)
        if not entry.exists():
            self.notify(f"Installing {names} for all arms (once)")
            try:
                write_atomically(entry, choose())
            except SetupError as failure:
                _FAILURES[entry] = failure
                raise
        return entry.read_text("utf-8")

    def _for_python(self, declarations: Sequence[Declaration]) -> Packages:
        wanted = sorted({each for declaration in declarations for each in declaration.wanted})
        locked = "\n".join(declaration.locked for declaration in declarations).strip()

        def choose() -> str:
            return "\n".join(pinned(wanted, locked, self.python, self.architecture))

        pins = self._remembered(wanted, choose, locked, self.python, self.architecture)
        huge = HUGE.search(pins)
        if huge:
            raise SetupError(f"they bring {huge[1]}, which takes gigabytes")
        own = set(map(canonicalize_name, self.projects))
        present = set(map(canonicalize_name, self.in_image))
        kept = []
        for pin in pins.splitlines():
            name = canonicalize_name(pin.partition("==")[0])
            if name in own:
                self.left_out.add(name)
            elif "==" not in pin:
                raise SetupError(f"{pin:.80} is not from an index")
            elif name not in present:
                kept.append(pin)
        return Packages(self.python, tuple(kept), "", "")

    def _for_node(self, declarations: Sequence[Declaration]) -> NodeModules:
        ranges: dict[str, str] = {}
        locked: dict[str, object] = {}
        for declaration in declarations:
            locked = {**json.loads(declaration.locked or "{}"), **locked}
            for package in declaration.wanted:
                name, wanted_range = split_package(package)
                ranges.setdefault(name, wanted_range)
        self._refuse_own(ranges)  # before choosing versions, which can take a minute
        wanted = [f"{name}@{each}" for name, each in ranges.items()]
        lock = self._remembered(wanted, lambda: lock_for(ranges, locked), json.dumps(locked))
        modules = NodeModules(lock)
        self._refuse_own(modules.names)
        return modules

    def _refuse_own(self, names: Iterable[str]) -> None:
        own = self.projects.intersection(names)
        if own:
            raise SetupError(f"they bring a release of {min(own)}, which may hold a task's answer")


def forget_versions() -> list[str]:
    """So that they are chosen anew. It returns a line if there were any."""
    folder = cache_root() / VERSIONS
    if not folder.is_dir():
        return []
    shutil.rmtree(folder)
    return ["Forgot which versions of their declared packages layers get."]


def split_package(package: str) -> tuple[str, str]:
    """NAME@RANGE, where the name may start with @."""
    name, _, wanted_range = package[1:].partition("@")
    return package[0] + name, wanted_range
