"""Tests that stand in the same file as the source that they test.

Such a file has a source part and a test part. A test part that stands alone, as in an oracle, is a
file of its own: that of src/parse.rs is src/parse.inline_tests.rs. It never reaches a sandbox under
that name. `joined` puts it into the file that it belongs to.
"""

import posixpath
from abc import ABC, abstractmethod

from armslength.text_search import MAX_TEXT_BYTES
from armslength.trees import Entry, Tree

MARK = ".inline_tests"
PART_PATTERN = f"*{MARK}.*"


def part_path(path: str) -> str:
    stem, suffix = posixpath.splitext(path)
    return stem + MARK + suffix


def is_part(path: str) -> bool:
    return posixpath.splitext(path)[0].endswith(MARK)


def host_path(path: str) -> str:
    """The file that a test part belongs to. Any other path stays as it is."""
    if not is_part(path):
        return path
    stem, suffix = posixpath.splitext(path)
    return stem.removesuffix(MARK) + suffix


class InlineTests(ABC):
    """How one language's files are taken apart and joined. They may be an agent's, and broken."""

    suffixes: tuple[str, ...]

    @abstractmethod
    def tests_in(self, code: bytes) -> bytes:
        """The test part, which is empty if there are no tests. It is its own test part."""

    @abstractmethod
    def with_tests(self, code: bytes, tests: bytes) -> bytes:
        """The code's source part, joined with this test part in place of its own."""

    @abstractmethod
    def hidden_tests_in(self, code: bytes) -> bytes:
        """The test part, made to rest on as little of this very source part as it can."""

    def other_names(self, path: str) -> list[str]:
        """Where the file can be moved to and still be the same module."""
        return []

    def is_only_for_tests(self, path: str, project: Tree) -> bool:
        """Whether the whole file is loaded only by another's test part, or says that it is one."""
        return False

    def can_split(self, path: str, entry: Entry | None) -> bool:
        if not (entry and path.endswith(self.suffixes)):
            return False
        return entry.kind == "file" and entry.size <= MAX_TEXT_BYTES

    def part_of(self, path: str, tree: Tree) -> Entry:
        if not self.can_split(path, tree.get(path)):
            return Entry.of(b"")
        return Entry.of(self.tests_in(tree[path].read()))

    def place_in(self, tree: Tree, path: str) -> str:
        """Where this tree has the file, which an agent may have moved."""
        for name in (path, *self.other_names(path)):
            if name in tree:
                return name
        return path

    def joined(self, tree: Tree, files: Tree) -> Tree:
        """The files, with each test part put into the tree's file. Without one, it is left out."""
        whole = {path: entry for path, entry in files.items() if not is_part(path)}
        for path in sorted(files.keys() - whole.keys()):
            host = self.place_in(tree, host_path(path))
            if self.can_split(host, tree.get(host)):
                code = self.with_tests(tree[host].read(), files[path].read())
                whole[host] = Entry.of(code, tree[host].mode)
        return whole
