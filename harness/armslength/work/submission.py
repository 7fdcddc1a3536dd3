"""From the tree that an agent left to the tree that is tested."""

import posixpath
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from armslength import trees
from armslength.languages.inline_tests import InlineTests, is_part, part_path
from armslength.languages.known_languages import is_code, language_of, patterns_of_tests
from armslength.languages.language import Language
from armslength.path_patterns import path_matcher
from armslength.study.config import TaskConfig
from armslength.text_search import text_of
from armslength.trees import Entry, Tree

# Where tests keep their inputs and expected outputs, outside any folder of tests.
TEST_DATA = re.compile(
    r"(.*/)?(test[-_]?data|test[-_]fixtures|__fixtures__|__snapshots__)/.+|.*\.(snap|golden)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Submission:
    """The rules by which one task's work is graded.

    Tests, and all that decides how they run, are restored from the fixture. The rest stays as the
    agent left it. In a file with inline tests, only the test part is restored.
    """

    config: TaskConfig
    base: Tree
    solution: Tree
    oracle: Tree = field(default_factory=dict)

    @cached_property
    def language(self) -> Language:
        return language_of(self.config)

    @property
    def _inline_tests(self) -> InlineTests | None:
        """A task's own command gets whole files, since nobody knows which tests it runs."""
        return None if self.config.test_command else self.language.inline_tests

    @cached_property
    def _has_test_name(self) -> Callable[[str], bool]:
        return path_matcher(patterns_of_tests(self.config))

    @cached_property
    def _command_words(self) -> set[str]:
        words = re.findall(r"[\w./-]+", self.config.test_command or "")
        return {posixpath.normpath(word) for word in words}

    @cached_property
    def fixed(self) -> Tree:
        """The fixture with the reference solution."""
        removed = self.config.removes
        emptied = _folders_above(removed)
        kept = {}
        for path, entry in self.base.items():
            is_gone = path in (emptied if entry.kind == "directory" else removed)
            if not is_gone:
                kept[path] = entry
        return trees.overlay(kept, self.solution)

    def is_test(self, path: str) -> bool:
        return is_part(path) or self._has_test_name(path)

    def may_have_inline_tests(self, path: str) -> bool:
        inline = self._inline_tests
        return bool(inline and path.endswith(inline.suffixes)) and not self.is_test(path)

    def inline_changes(self, tree: Tree) -> tuple[Tree, Tree]:
        """The test parts that differ in this tree: as the fixture has them, and as it has."""
        inline = self._inline_tests
        before: dict[str, Entry] = {}
        after: dict[str, Entry] = {}
        if not inline:
            return before, after
        changed, deleted = trees.difference(self.base, tree)
        for path in filter(self.may_have_inline_tests, [*changed, *deleted]):
            original = inline.place_in(self.base, path)
            old = inline.part_of(original, self.base)
            new = inline.part_of(inline.place_in(tree, path), tree)
            if old.sha256 != new.sha256:
                before[part_path(original)] = old
                after[part_path(original)] = new
        return before, after

    def with_tests(self, tree: Tree, tests: Tree) -> Tree:
        """The tree with these files laid over it, and with those that are test parts joined in."""
        inline = self.language.inline_tests
        return trees.overlay(tree, inline.joined(tree, tests) if inline else tests)

    def is_runner(self, path: str) -> bool:
        """Whether it is, or would stand in for, the program that runs the tests."""
        if path in self._command_words:
            is_settings = "/" not in path and self.language.configures_tests(path)
            return not self.is_test(path) and not is_settings
        return self.language.replaces_runner(path, self.config, self.base)

    def is_machinery(self, path: str) -> bool:
        """Whether it decides how the tests run: their settings, their runner or its libraries."""
        if self.language.configures_tests(path) or self.is_runner(path):
            return True
        return self.language.replaces_library(path, self.config, self.base)

    def is_restored(self, path: str) -> bool:
        """A file that the reference solution has to change is the agent's to change too."""
        if is_part(path) or (self.is_test(path) and path in self.base):
            return True
        if path in self.solution:
            return path in self._reference_tests
        if path in self.base and TEST_DATA.fullmatch(path):
            return True
        return self.is_test(path) or self.is_machinery(path)

    @cached_property
    def _reference_tests(self) -> set[str]:
        """The test files that the solution adds, unless other files name them, and so need them."""
        solution = trees.files(self.solution)
        new = solution.keys() - self.base.keys()
        added = {path for path in new if self.is_test(path) and not self.is_machinery(path)}
        if not added:
            return set()
        others = [entry for path, entry in solution.items() if path not in added]
        others += [entry for path, entry in self.base.items() if self.is_test(path)]
        others += self.oracle.values()
        lines = []
        for entry in others:
            lines += text_of(entry).splitlines()
        return {path for path in added if not _is_named(path, lines)}

    def _used(self, tree: Tree, kept: Tree) -> Tree:
        """New files that the agent's source uses, and that only look like tests or machinery.

        Such as ab_test.py, a chunk.py that shares a standard module's name, or test_ranges.txt.
        """
        waiting = set()
        for path in tree.keys() - kept.keys():
            if path not in self.base and self._may_be_source(path, tree[path]):
                waiting.add(path)
        # No runner runs data, so it can stay whether or not the source spells its name.
        used = {path: tree[path] for path in waiting if _cannot_be_run(path)}
        waiting -= used.keys()
        if not waiting:
            return used
        changed, _ = trees.difference(self.base, kept)
        unread = list(trees.files(changed).values())
        while waiting and unread:
            for path in self.language.files_used_by(text_of(unread.pop()), sorted(waiting)):
                waiting.remove(path)
                used[path] = tree[path]
                unread.append(tree[path])
        return used

    @cached_property
    def _test_folders(self) -> set[str]:
        """Those that the task has. One that the agent makes, such as spec/, may hold source."""
        folders = _folders_above([*self.base, *self.oracle, *self.solution])
        return {folder for folder in folders if self.is_test(f"{folder}/_")}

    def _may_be_source(self, path: str, entry: Entry) -> bool:
        if self.is_runner(path) or not self._test_folders.isdisjoint(trees.parents(path)):
            return False
        return not self.language.configures_tests(path) or self.language.is_plain_data(path, entry)

    def to_grade(self, tree: Tree) -> Tree:
        """The tree that is tested, from the one that an agent left."""
        # Restoring the others would change nothing, and a large fixture has many.
        touched = [path for path, entry in tree.items() if self.base.get(path) is not entry]
        touched += [path for path in self.base if path not in tree]
        undone = list(filter(self.is_restored, [*touched, *self.config.removes]))
        kept = dict(tree)
        for path in undone:
            if path in kept and kept[path].kind != "directory":
                del kept[path]
        kept |= self._used(tree, kept)
        # An emptied folder could still be imported, as a namespace package.
        for folder in _folders_above(tree.keys() - kept.keys()):
            if folder not in self.base:
                kept.pop(folder, None)
        restored = {}
        for path in undone:
            if path in self.base and path not in self.config.removes:
                restored[path] = self.base[path]
        old_parts, _ = self.inline_changes(tree)
        return self.with_tests(trees.overlay(kept, trees.files(restored)), old_parts)


def _folders_above(paths: Iterable[str]) -> set[str]:
    folders: set[str] = set()
    for path in paths:
        folders.update(trees.parents(path))
    return folders


def _cannot_be_run(path: str) -> bool:
    return not (is_code(path) or TEST_DATA.fullmatch(path) or path.endswith((".pyc", ".so")))


def _is_named(path: str, lines: list[str]) -> bool:
    name = posixpath.basename(path)
    module = re.compile(rf"\b{re.escape(posixpath.splitext(name)[0])}\b")
    for line in lines:
        if name in line or (re.search(r"\b(import|require)\b", line) and module.search(line)):
            return True
    return False
