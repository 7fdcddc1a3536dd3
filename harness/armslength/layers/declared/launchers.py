"""The folder that makes a sandbox's programs find the declared packages."""

import json
from dataclasses import dataclass
from pathlib import Path

from armslength import trees
from armslength.layers.declared.in_sandbox import launch
from armslength.sandbox.engine import Notify
from armslength.storage import cached_directory
from armslength.trees import Entry, Tree

# Python runs this after it has found all else, so the project's own versions come first.
USER_CUSTOMIZE = "import sys\n\nsys.path.append({!r})\n"


@dataclass(frozen=True)
class Launchers:
    """Its bin/ goes first on PATH, and the folder itself is Python's user base."""

    table: str  # JSON, for launch.py
    python: str
    node: str = ""  # the program, for a sandbox that has none

    @property
    def files(self) -> Tree:
        table = json.loads(self.table)
        names = {tool["starts_with"][0] for tool in table["tools"]}
        if table["uv"]:
            names.add("uv")
        program = Entry.of(Path(launch.__file__).read_bytes(), 0o755)
        files = {launch.TABLE: Entry.of(self.table.encode())}
        files |= {f"bin/{name}": program for name in sorted(names)}
        if self.node:
            files["bin/node"] = Entry.link(self.node)
        if table["libraries"]:
            path = f"lib/python{self.python}/site-packages/usercustomize.py"
            files[path] = Entry.of(USER_CUSTOMIZE.format(table["libraries"]).encode())
        return files

    def cache_name(self, architecture: str) -> str:
        return f"packages-{trees.digest(self.files)[:16]}-launchers"

    def fetch(self, architecture: str, notify: Notify) -> Path:
        name = self.cache_name(architecture)
        return cached_directory(name, lambda folder: trees.write_directory(self.files, folder))
