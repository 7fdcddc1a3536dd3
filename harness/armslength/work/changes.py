"""What an agent changed, and which of that it meant."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from pathspec import GitIgnoreSpec

from armslength import trees
from armslength.languages.known_languages import tool_leftovers
from armslength.text_search import text_of
from armslength.trees import Tree
from armslength.work.submission import Submission

SCRATCH_FILES = ("*.orig", "*.log")


@dataclass(frozen=True)
class Changes:
    """The workspace before and after an agent worked in it."""

    before: Tree  # once the arm's preflight had run
    after: Tree
    receipts: Sequence[str]

    @cached_property
    def all(self) -> list[str]:
        changed, deleted = trees.difference(trees.files(self.before), trees.files(self.after))
        return sorted({*changed, *deleted})

    @cached_property
    def meant(self) -> list[str]:
        """Without receipts, and new files that tools leave or that the project ignores."""
        return [path for path in self.all if not (path in self.receipts or self._is_litter(path))]

    def _is_litter(self, path: str) -> bool:
        if path in self.before:
            return False
        for folder, patterns in self._ignored.items():
            if path.startswith(folder) and patterns.match_file(path.removeprefix(folder)):
                return True
        return False

    @cached_property
    def _ignored(self) -> dict[str, GitIgnoreSpec]:
        """By folder, with a slash at its end. The root's own patterns may overrule the usual."""
        lines = {"": [*tool_leftovers(), *SCRATCH_FILES]}
        for path, entry in self.before.items():
            if posixpath.basename(path) == ".gitignore":
                folder = path.removesuffix(".gitignore")
                lines.setdefault(folder, []).extend(text_of(entry).splitlines())
        return {folder: _patterns(own) for folder, own in lines.items()}

    def out_of_scope(self, submission: Submission) -> list[str]:
        """New tests are in any scope."""
        if not submission.config.scope:
            return []
        scope = _patterns(submission.config.scope)
        outside = []
        for path in self.meant:
            is_new_test = path not in self.before and submission.is_test(path)
            if not (scope.match_file(path) or is_new_test):
                outside.append(path)
        return outside


def _patterns(lines: list[str]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(filter(_is_pattern, lines))


def _is_pattern(line: str) -> bool:
    """Git passes over these, and pathspec refuses them."""
    return line.strip() != "!" and not line.rstrip().endswith("\\")
