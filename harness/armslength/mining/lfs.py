"""Files kept in Git LFS. A commit has a pointer to each, and a checkout may have the content."""

import re
from dataclasses import dataclass
from pathlib import Path

from armslength.trees import Entry, Tree

MAX_POINTER_BYTES = 1024
# Each sandbox gets a copy of its fixture, and a study stores it.
MAX_BYTES_IN_A_TREE = 256 << 20
POINTER = re.compile(
    rb"version https://(?:git-lfs|hawser)\.github\.com/spec/v1\r?\n(?:ext-.*\n)*"
    rb"oid sha256:([0-9a-f]{64})\r?\nsize (\d+)\s*"
)


@dataclass(frozen=True)
class Pointer:
    """What a commit holds in place of a large file."""

    sha256: str
    size: int


def pointer_in(entry: Entry) -> Pointer | None:
    if entry.kind != "file" or entry.size > MAX_POINTER_BYTES:
        return None
    found = POINTER.fullmatch(entry.read())
    if not found:
        return None
    return Pointer(sha256=found[1].decode(), size=int(found[2]))


def pointers_in(tree: Tree) -> dict[str, Pointer]:
    pointers = {}
    for path, entry in tree.items():
        pointer = pointer_in(entry)
        if pointer:
            pointers[path] = pointer
    return pointers


class LargeFiles:
    """The content of LFS files that a clone has, in its LFS store or its work tree."""

    def __init__(self, storage: Path, work_tree: Path) -> None:
        self._objects = storage / "objects"
        self._work_tree = work_tree
        self._found: dict[Pointer, Path] = {}

    def stored(self) -> list[str]:
        return sorted(file.name for file in self._objects.glob("*/*/*"))

    def fill(self, tree: Tree) -> dict[str, Entry]:
        """The tree with content in place of pointers, where it is here. Small files go first."""
        filled = dict(tree)
        bytes_left = MAX_BYTES_IN_A_TREE
        for path, pointer in sorted(pointers_in(tree).items(), key=lambda item: item[1].size):
            if pointer.size > bytes_left:
                break
            file = self._find(path, pointer)
            if file:
                filled[path] = Entry("file", file, pointer.size, mode=tree[path].mode)
                bytes_left -= pointer.size
        return filled

    def _find(self, path: str, pointer: Pointer) -> Path | None:
        if pointer in self._found:
            return self._found[pointer]
        name = pointer.sha256
        for file in (self._objects / name[:2] / name[2:4] / name, self._work_tree / path):
            has_right_size = file.is_file() and file.stat().st_size == pointer.size
            if has_right_size and Entry("file", file, pointer.size).sha256 == name:
                self._found[pointer] = file
                return file
        return None
