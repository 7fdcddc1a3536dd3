"""Which commits of a repository could be tasks, and why the others cannot."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from pathspec import GitIgnoreSpec

from armslength import trees
from armslength.grade.leaks import is_test_module
from armslength.grade.texts import squeeze, text_of
from armslength.importers import messages
from armslength.importers.fairness import unguessable
from armslength.importers.history import Change, History
from armslength.importers.layers import OWN, own_files
from armslength.study.config import TaskConfig
from armslength.trees import Tree

MOST_FILES = 15
MOST_LINES = 500
FEWEST_BYTES = 16
LONG_LINE = 30
MOST_QUOTED = 2
CODE = re.compile(
    r".*\.(pyi?|[cm]?[jt]sx?|go|rs|java|kt|rb|php|c|cc|cpp|h|hpp|cs|swift|sh|exs?|vue)"
)
BESIDE_SOURCE = re.compile(r"(docs?|examples?|benchmarks?|\.\w+)/.*|setup\.py|noxfile\.py")
PYTEST_MODULE = re.compile(r"(.*/)?(test[^/]*|[^/]*_tests?)\.py")
NEEDS_NETWORK = re.compile(r"(e2e|integration)[^/]*/")
TESTS = GitIgnoreSpec.from_lines(TaskConfig().public_tests)


class Dropped(Exception):
    """A commit makes no task. Its arguments are the kind of reason, and any detail."""


@dataclass(frozen=True, eq=False)
class Candidate:
    change: Change
    has_test_command: bool

    @cached_property
    def name(self) -> str:
        words = re.findall(r"[a-z0-9]+", self.subject.lower())
        return "-".join([self.change.commit.hexsha[:8], *words[:5]])[:60]

    @cached_property
    def subject(self) -> str:
        return (messages.description(self.change) or self.change.message).partition("\n")[0]

    @cached_property
    def _own(self) -> list[str]:
        return [path for path in self.change.paths if not OWN.fullmatch(path)]

    @cached_property
    def tests(self) -> list[str]:
        return [path for path in self._own if TESTS.match_file(path) and path in self.change.after]

    @cached_property
    def test_modules(self) -> list[str]:
        code = [p for p in self.tests if CODE.fullmatch(p) and not BESIDE_SOURCE.fullmatch(p)]
        if self.has_test_command:
            return [path for path in code if is_test_module(path) or posixpath.dirname(path)]
        modules = [path for path in code if PYTEST_MODULE.fullmatch(path)]
        return [path for path in modules if not NEEDS_NETWORK.search(path)] or modules

    @cached_property
    def sources(self) -> list[str]:
        code = (path for path in self._own if CODE.fullmatch(path))
        return [p for p in code if not (TESTS.match_file(p) or BESIDE_SOURCE.fullmatch(p))]

    @cached_property
    def _parent(self) -> Tree:
        return self.change.history.tree(self.change.history.listing(self.change.parent))

    @cached_property
    def fixture(self) -> Tree:
        layer = own_files(self._parent)
        return {path: entry for path, entry in self._parent.items() if path not in layer}

    @cached_property
    def changed(self) -> Tree:
        """The files that it adds or changes, but for a layer's."""
        after = self.change.history.tree(self.change.after)
        layer = own_files({**self._parent, **after})
        return {path: entry for path, entry in trees.files(after).items() if path not in layer}

    @property
    def removed(self) -> list[str]:
        return [p for p in self.change.before if p not in self.change.after and p in self.fixture]

    def unguessable(self, prompt: str) -> list[str]:
        code = (entry for path, entry in self.fixture.items() if CODE.fullmatch(path))
        return unguessable(
            self.change, self.sources, self.tests, "\n".join(map(text_of, code)), prompt
        )

    def check_shape(self) -> None:
        if not (self.sources and self.tests):
            raise Dropped("did not change both source and tests")
        if not self.test_modules:
            is_python = any(path.endswith(".py") for path in self.sources)
            is_known = self.has_test_command or is_python
            raise Dropped("changed no test module" if is_known else NEEDS_COMMAND)

    def check_prompt(self, prompt: str) -> None:
        if unknown := self.unguessable(prompt):
            kind = "an exact message" if unknown[0].startswith('"') else "a new name"
            raise Dropped(f"unfair: tests need {kind} that the prompt lacks", ", ".join(unknown))
        told = messages.SAYS_NOTHING.sub("", prompt.partition("\n")[2])
        if len("".join(filter(str.isalpha, told)).encode()) < FEWEST_BYTES:
            raise Dropped("unfair: the message says too little")
        fix = {squeeze(line) for line in self.change.lines("+", *self.sources)}
        if sum(len(line) >= LONG_LINE and line in squeeze(prompt) for line in fix) > MOST_QUOTED:
            raise Dropped("the prompt quotes the fix")


NEEDS_COMMAND = "not Python: give --test-command"


class Sieve:
    """It sees commits from the newest back, and remembers them."""

    def __init__(self) -> None:
        self._reverted: set[str] = set()  # by the start of an id, or by subject
        self._seen: set[str] = set()

    def check(self, candidate: Candidate) -> None:
        change = candidate.change
        candidate.check_shape()
        if messages.joins_lines_of_work(change):
            raise Dropped("merged a whole branch of other changes")
        own = (change.commit, *change.merged)
        names = {name for c in own for name in (c.hexsha[:7], str(c.summary))}
        if messages.REVERT.match(candidate.subject) or names & self._reverted:
            raise Dropped("a revert, or reverted later")
        if messages.CHORE.match(candidate.subject):
            raise Dropped("a chore")
        if len(candidate.sources) > MOST_FILES:
            raise Dropped(TOO_LARGE)
        lines = [sign + squeeze(x) for sign in "+-" for x in change.lines(sign, *candidate.sources)]
        if len(lines) > MOST_LINES:
            raise Dropped(TOO_LARGE)
        marks = {"\n".join([*candidate.sources, *sorted(lines)]), messages.request(change)}
        if marks & self._seen:
            raise Dropped("a duplicate of a later commit")
        self._seen |= marks

    def note(self, change: Change) -> None:
        merged = change.merged if len(change.commit.parents) > 1 else []
        told = "\n".join(str(commit.message) for commit in (change.commit, *merged))
        self._reverted |= {"".join(name) for name in messages.REVERTED.findall(told)}


TOO_LARGE = f"too large: over {MOST_FILES} source files or {MOST_LINES} lines"


def changes(history: History) -> Iterator[Change]:
    history.commit("HEAD")
    return filter(None, map(history.change, history.commits("--first-parent", "HEAD")))
