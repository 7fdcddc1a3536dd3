"""A directory of a study's inputs that knows its own path, for messages."""

import posixpath
from collections import defaultdict

from armslength.errors import InputError
from armslength.study.parsing import Model, choices, parse_toml
from armslength.trees import Entry, Tree

MAX_TEXT_BYTES = 1 << 20


class Folder:
    """One folder of a study's inputs."""

    def __init__(self, path: str, tree: Tree) -> None:
        self.path = path
        self.tree = tree
        self._children: dict[str, dict[str, Entry]] = defaultdict(dict)
        for inner, entry in tree.items():
            head, _, rest = inner.partition("/")
            if rest:
                self._children[head][rest] = entry

    def name(self, child: str) -> str:
        return posixpath.join(self.path, child)

    def _entry(self, child: str, kind: str) -> Entry | None:
        entry = self.tree.get(child)
        if entry and entry.kind == "link":
            raise InputError(
                f"{self.name(child)} is a symbolic link, and links are never followed. "
                f"Put a copy of the {kind} there."
            )
        if entry and entry.kind != kind:
            raise InputError(f"{self.name(child)} is a {entry.kind}. Make it a {kind}.")
        return entry

    def folder(self, child: str) -> "Folder":
        self._entry(child, "directory")
        return Folder(self.name(child), self._children.get(child, {}))

    def _visible(self) -> list[str]:
        return sorted(path for path in self.tree if "/" not in path and not path.startswith("."))

    def folders(self) -> dict[str, "Folder"]:
        names = [name for name in self._visible() if self.tree[name].kind != "file"]
        return {name: self.folder(name) for name in names}

    def read(self, child: str) -> bytes | None:
        entry = self._entry(child, "file")
        if entry and entry.size > MAX_TEXT_BYTES:
            raise InputError(f"{self.name(child)} is over the limit of 1 MB. Shorten it.")
        return entry.read() if entry else None

    def config(self, child: str, model: type[Model]) -> Model:
        return parse_toml(self.name(child), self.read(child) or b"", model)

    def allow_only(self, *known: str, remedy: str) -> None:
        """Refuse what would be ignored: a misplaced file means a study other than was meant."""
        for child in self._visible():
            if child not in known and not child.upper().startswith(("README", "LICEN", "NOTES")):
                raise InputError(
                    f"{self.name(child)} would be ignored. {remedy} {choices(child, known)}"
                )
