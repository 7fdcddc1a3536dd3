"""Which commits of a repository could be tasks, and why the others cannot."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from pathspec import GitIgnoreSpec

from armslength import trees
from armslength.audit.leaks import is_test_module
from armslength.layers.in_repository import OWN, find_layer, own_files
from armslength.mining import commit_messages
from armslength.mining.commit_messages import CHANGELOG
from armslength.mining.fairness import unguessable
from armslength.mining.file_roles import Mentions, holds_tests
from armslength.mining.history import Change, History
from armslength.study.config import TaskConfig
from armslength.text_search import squeeze, text_of
from armslength.trees import Tree
from armslength.work.submission import PYTEST_MODULE, TEST_DATA

MOST_FILES = 15
MOST_LINES = 500
FEWEST_BYTES = 16
LONG_LINE = 30
MOST_QUOTED = 2
CODE = re.compile(
    r".*\.(pyi?|[cm]?[jt]sx?|go|rs|java|kt|rb|php|c|cc|cpp|h|hpp|cs|swift|sh|exs?|vue)"
)
BESIDE_SOURCE = re.compile(r"(docs?|examples?|benchmarks?|\.\w+)/.*|setup\.py|noxfile\.py")
TEST_FOLDER = re.compile(r"(.*/)?(test|testing|spec)")  # if it has a module of tests
HELPER = re.compile(r"util|helper|common|support|base|fixture")
SAMPLES = re.compile(r"(.*/)?(fixtures?|samples?|corpus|cases|inputs|golden)/.+")
TEST_SETTINGS = re.compile(r"\.?pytest\.(ini|toml)|(jest|vitest)\.config\..*|\.mocharc.*")
PROJECT_SETTINGS = re.compile(r"pyproject\.toml|setup\.(cfg|py)|package\.json")
MODULE = re.compile(r".*\.(py|[cm]?[jt]sx?)")
NEEDS_NETWORK = re.compile(r"(e2e|integration)[^/]*/")
TESTS = GitIgnoreSpec.from_lines(TaskConfig().public_tests)


def _is_in_test_folder(path: str) -> bool:
    return TESTS.match_file(posixpath.join(posixpath.dirname(path), "_"))


def _may_be_misnamed(path: str) -> bool:
    if not (MODULE.fullmatch(path) and TESTS.match_file(path)) or _is_in_test_folder(path):
        return False
    return posixpath.basename(path) != "conftest.py"


def _looks_like_source(path: str) -> bool:
    return not (
        TESTS.match_file(path) or BESIDE_SOURCE.fullmatch(path) or TEST_DATA.fullmatch(path)
    )


def _is_data_or_settings(path: str) -> bool:
    return bool(TEST_DATA.fullmatch(path) or TEST_SETTINGS.fullmatch(posixpath.basename(path)))


def _literal(path: str) -> str:
    """As a gitignore pattern that matches nothing else."""
    return re.sub(r"([\\*?\[\] ])", r"\\\1", path)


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
        return (commit_messages.description(self.change) or self.change.message).partition("\n")[0]

    @cached_property
    def _own(self) -> list[str]:
        return [path for path in self.change.paths if not OWN.fullmatch(path)]

    @property
    def layer_paths(self) -> list[str]:
        """The files of a layer that it changes."""
        return [path for path in self.change.paths if OWN.fullmatch(path)]

    @cached_property
    def _of_tests(self) -> list[str]:
        """The paths that it changes or removes, and that are the tests' by their name or place."""
        named = [path for path in self._own if TESTS.match_file(path)]
        folders = tuple(
            f"{posixpath.dirname(path)}/"
            for path in named
            if TEST_FOLDER.fullmatch(posixpath.dirname(path)) and self._holds_tests(path)
        )
        found = []
        for path in self._own:
            if path in named:
                is_of_tests = not self._is_misnamed(path)
            elif path.startswith(folders):
                is_of_tests = not (CODE.fullmatch(path) and self._in_source.imports(path))
            else:
                is_of_tests = _is_data_or_settings(path) or self._is_sample_code(path)
            if is_of_tests:
                found.append(path)
        return found

    def _holds_tests(self, path: str) -> bool:
        return any(map(holds_tests, self.change.texts(path)))

    def _is_misnamed(self, path: str) -> bool:
        """Whether it is source that only has a test's name, as ab_test.py may."""
        if not _may_be_misnamed(path) or self._holds_tests(path):
            return False
        if self._in_source.imports(path):
            return True
        if HELPER.search(posixpath.basename(path)) or not self._in_tests.imports(path):
            return False
        # Only tests import it. It may be their helper, unless they are elsewhere or test it alone.
        if any(map(_is_in_test_folder, self._own)):
            return True
        return not any(CODE.fullmatch(other) and _looks_like_source(other) for other in self._own)

    def _is_sample_code(self, path: str) -> bool:
        """Whether it is code that only tests read, as a formatter's inputs are."""
        if not (CODE.fullmatch(path) and SAMPLES.fullmatch(path)):
            return False
        return self._is_named_by_tests(path) and not self._in_source.imports(path)

    def _is_named_by_tests(self, path: str) -> bool:
        return self._in_tests.weight(path) > self._in_source.weight(path)

    @cached_property
    def _code(self) -> Tree:
        """All of the project's code, after the commit."""
        after = {**self.fixture, **self.changed}
        return {path: entry for path, entry in after.items() if CODE.fullmatch(path)}

    @cached_property
    def _in_source(self) -> Mentions:
        return Mentions(text_of(e) for path, e in self._code.items() if _looks_like_source(path))

    @cached_property
    def _in_tests(self) -> Mentions:
        return Mentions(text_of(e) for path, e in self._code.items() if TESTS.match_file(path))

    @cached_property
    def tests(self) -> list[str]:
        return [path for path in self._of_tests if path in self.change.after]

    @cached_property
    def test_modules(self) -> list[str]:
        code = [
            path
            for path in self.tests
            if CODE.fullmatch(path) and TESTS.match_file(path)
            if not (BESIDE_SOURCE.fullmatch(path) or TEST_DATA.fullmatch(path))
        ]
        if self.has_test_command:
            return [path for path in code if is_test_module(path) or posixpath.dirname(path)]
        modules = [path for path in code if PYTEST_MODULE.fullmatch(path)]
        return [path for path in modules if not NEEDS_NETWORK.search(path)] or modules

    @cached_property
    def sources(self) -> list[str]:
        code = (path for path in self._own if CODE.fullmatch(path))
        return [p for p in code if not (p in self._of_tests or BESIDE_SOURCE.fullmatch(p))]

    @cached_property
    def _beside(self) -> list[str]:
        """What else it changes that tests could rest on: data, documents and settings."""
        known = {*self._of_tests, *self.sources}
        return [path for path in self._own if path not in known and not CHANGELOG.search(path)]

    @cached_property
    def oracle_paths(self) -> list[str]:
        """Its tests with their data and settings, wherever those are. It may remove some."""
        paths = list(self._of_tests)
        for path in self._beside:
            is_settings = PROJECT_SETTINGS.fullmatch(posixpath.basename(path))
            if not is_settings and self._is_named_by_tests(path):
                paths.append(path)
        return paths

    def unasked_for(self, prompt: str) -> list[str]:
        """Files of the reference that neither the prompt nor the source leads an agent to."""
        packages = tuple(
            parents[0] + "/" for parents in map(trees.parents, self.sources) if parents
        )
        unasked = []
        for path in self._beside:
            if path not in self.changed or path in self.oracle_paths:
                continue
            is_in_package = path in self.fixture and path.startswith(packages)
            is_named = posixpath.basename(path) in prompt or self._in_source.weight(path)
            if not (is_in_package or is_named):
                unasked.append(path)
        return unasked

    @property
    def test_patterns(self) -> list[str]:
        """The task's `public_tests`, or none if the usual ones are right."""
        more = [f"/{_literal(path)}" for path in self.oracle_paths if not TESTS.match_file(path)]
        for path, entry in self._code.items():
            if not _may_be_misnamed(path) or path in self._of_tests:
                continue
            is_imported = not holds_tests(text_of(entry)) and self._in_source.imports(path)
            if path in self.sources or is_imported:
                more.append(f"!/{_literal(path)}")
        return [*TaskConfig().public_tests, *more] if more else []

    @cached_property
    def parent(self) -> Tree:
        return self.change.history.tree(self.change.history.listing(self.change.parent))

    @cached_property
    def layer_then(self) -> Tree:
        return find_layer(trees.files(self.parent))[0]

    @cached_property
    def fixture(self) -> Tree:
        layer = own_files(self.parent)
        return {path: entry for path, entry in self.parent.items() if path not in layer}

    @cached_property
    def changed(self) -> Tree:
        """The files that it adds or changes, but for a layer's."""
        after = self.change.history.tree(self.change.after)
        layer = own_files({**self.parent, **after})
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
        told = commit_messages.SAYS_NOTHING.sub("", prompt.partition("\n")[2])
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
        if commit_messages.joins_lines_of_work(change):
            raise Dropped("merged a whole branch of other changes")
        own = (change.commit, *change.merged)
        names = {name for c in own for name in (c.hexsha[:7], str(c.summary))}
        if commit_messages.REVERT.match(candidate.subject) or names & self._reverted:
            raise Dropped("a revert, or reverted later")
        if commit_messages.CHORE.match(candidate.subject):
            raise Dropped("a chore")
        if len(candidate.sources) > MOST_FILES:
            raise Dropped(TOO_LARGE)
        lines = [sign + squeeze(x) for sign in "+-" for x in change.lines(sign, *candidate.sources)]
        if len(lines) > MOST_LINES:
            raise Dropped(TOO_LARGE)
        marks = {"\n".join([*candidate.sources, *sorted(lines)]), commit_messages.request(change)}
        if marks & self._seen:
            raise Dropped("a duplicate of a later commit")
        self._seen |= marks

    def note(self, change: Change) -> None:
        merged = change.merged if len(change.commit.parents) > 1 else []
        told = "\n".join(str(commit.message) for commit in (change.commit, *merged))
        self._reverted |= {"".join(name) for name in commit_messages.REVERTED.findall(told)}


TOO_LARGE = f"too large: over {MOST_FILES} source files or {MOST_LINES} lines"


def changes(history: History) -> Iterator[Change]:
    history.commit("HEAD")
    return filter(None, map(history.change, history.commits("--first-parent", "HEAD")))
