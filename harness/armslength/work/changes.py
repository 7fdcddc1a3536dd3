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
        litter = [*tool_leftovers(), *SCRATCH_FILES]
        ignored = {"": GitIgnoreSpec.from_lines(litter)}
        for path, entry in self.before.items():
            if posixpath.basename(path) == ".gitignore":
                folder = path.removesuffix(".gitignore")
                lines = [*(() if folder else litter), *text_of(entry).splitlines()]
                ignored[folder] = GitIgnoreSpec.from_lines(filter(_is_pattern, lines))

        def is_litter(path: str) -> bool:
            return path not in self.before and any(
                path.startswith(folder) and patterns.match_file(path.removeprefix(folder))
                for folder, patterns in ignored.items()
            )

        return [path for path in self.all if path not in self.receipts and not is_litter(path)]

    def out_of_scope(self, submission: Submission) -> list[str]:
        """New tests are in any scope."""
        scope = submission.config.scope
        inside = GitIgnoreSpec.from_lines(filter(_is_pattern, scope)).match_file
        return [
            path
            for path in (self.meant if scope else ())
            if not inside(path) and (path in self.before or not submission.is_test(path))
        ]


def _is_pattern(line: str) -> bool:
    """Git passes over these, and pathspec refuses them."""
    return line.strip() != "!" and not line.rstrip().endswith("\\")
