"""The interface of a programming language: all that mining and grading need to know about one."""

import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Protocol

from armslength.languages import common_files, junit
from armslength.languages.audit_patterns import GENERAL_PATTERNS, AuditPatterns
from armslength.languages.ecosystem import Ecosystem
from armslength.languages.inline_tests import InlineTests
from armslength.languages.names import NameReader
from armslength.sandbox.sandbox_spec import Installable
from armslength.study.config import TaskConfig
from armslength.trees import Entry, Tree


class Image(Protocol):
    """The image that a task runs in, which can be asked what it has installed."""

    @property
    def architecture(self) -> str: ...

    def output_of(self, argv: Sequence[str]) -> str:
        """What a command prints in an empty sandbox."""


@dataclass(frozen=True)
class Installation:
    """A task's dependencies as a sandbox gets them: a folder, and variables that point to it."""

    packages: Installable
    variables: Mapping[str, str]


@dataclass(frozen=True)
class Decoy:
    """A test with a random name that always fails. A report that says otherwise is forged."""

    id_suffix: str  # how its id ends in the report
    files: Tree


class Language(ABC):
    """A programming language, with its usual test runner and package manager.

    To add one, subclass this and list it in `known_languages.py`. Members with no default are
    required. Patterns are shell patterns for a file's name, unless their comment says otherwise.
    """

    title: str  # in messages
    ecosystem: Ecosystem | None = None  # its package managers
    audit_patterns: AuditPatterns = GENERAL_PATTERNS  # for its files, in a task of any language
    inline_tests: InlineTests | None = None  # if its tests can be in the files that they test

    # Its files

    suffixes: tuple[str, ...]
    line_comment: str
    test_patterns: tuple[str, ...]  # gitignore patterns for tests and their helpers
    test_modules: tuple[str, ...]  # the files that `test_command` can be given
    test_settings: tuple[str, ...] = ()  # these belong to a mined commit's tests
    project_settings: tuple[str, ...] = ()  # these never do, even if the tests name them
    runner_inputs: tuple[str, ...] = ()  # other files that can change how the tests run
    build_scripts: tuple[str, ...] = ()  # paths of code that is not the project's source
    leftovers: tuple[str, ...] = ()  # gitignore patterns for what its tools write as they run

    def is_code(self, path: str) -> bool:
        return path.endswith(self.suffixes)

    def compiles(self, path: str, project: Tree) -> bool:
        """Whether this is code in another language that the project's own build compiles."""
        return False

    def is_test_module(self, path: str) -> bool:
        return name_matches(path, self.test_modules)

    def is_test_settings(self, path: str) -> bool:
        return name_matches(path, (*common_files.TEST_SETTINGS, *self.test_settings))

    def is_project_settings(self, path: str) -> bool:
        return name_matches(path, (*common_files.PROJECT_SETTINGS, *self.project_settings))

    def find_test_modules(self, project: Tree) -> list[str]:
        """The project's test modules, with any that its own settings add."""
        return [path for path in project if self.is_test_module(path)]

    def tests_to_keep(self, test_paths: Sequence[str], project: Tree) -> list[str]:
        """The test modules that a task with these `test_paths` must not break."""
        return self.find_test_modules(project)

    def tests_to_run(self, code: Sequence[str], data: Sequence[str], project: Tree) -> list[str]:
        """What `test_command` gets for a commit that changes this code and data of its tests."""
        return [path for path in code if self.is_test_module(path)]

    # What is restored before an agent's work is graded

    def configures_tests(self, path: str) -> bool:
        """Whether a file of this name can change how the tests run."""
        if self.is_test_settings(path):
            return True
        return name_matches(path, (*common_files.RUNNER_INPUTS, *self.runner_inputs))

    def is_plain_data(self, path: str, entry: Entry) -> bool:
        """Whether a file that `configures_tests` by its name is harmless by its content."""
        return False

    def replaces_runner(self, path: str, config: TaskConfig, fixture: Tree) -> bool:
        """Whether this file would run in place of the test runner, or ahead of it."""
        return False

    def replaces_library(self, path: str, config: TaskConfig, fixture: Tree) -> bool:
        """Whether the test runner would load this file in place of a library."""
        return False

    def files_used_by(self, source: str, paths: Iterable[str]) -> list[str]:
        """Those of the paths that this source code imports or names."""
        return [path for path in paths if posixpath.basename(path) in source]

    # Running its tests

    # A shell command for tasks that have none. It runs the test modules in "$@", or all tests if
    # there are none. It goes on after a failure, and writes a report to the file $JUNIT_XML.
    # It is stopped after $TEST_TIMEOUT_S seconds.
    test_command: str
    typed_test_command: str  # what a developer would type, for the scripted model to run
    test_runners: tuple[str, ...] = ()  # first words of the commands with which people run tests
    test_definition: re.Pattern[str] | None = None  # matches a line that starts a test
    exit_at_once: bytes  # source that ends the process with status 0 as soon as it is loaded

    def exiting(self, source: bytes) -> bytes:
        """What takes a file's place, to see whether an oracle is fooled by `exit_at_once`."""
        return self.exit_at_once

    def read_report(self, content: bytes) -> junit.TestReport:
        """Read what `test_command` wrote. It comes out of a sandbox, and is untrusted."""
        return junit.read_report(content)

    @abstractmethod
    def decoy(self, name: str, test_paths: Sequence[str], hidden: Tree) -> Decoy:
        """A failing test with `name` in its id, that runs together with the hidden tests.

        `test_paths` are the files that `test_command` gets, if it does not run all tests.
        `hidden` has those files and the oracle's, as the sandbox will. The decoy may replace one.
        """

    def uncollected(self, oracle: Tree, test_ids: Collection[str]) -> list[str]:
        """The oracle's files that define tests, none of which `test_command` reported."""
        return []

    # Mining

    @property
    def names(self) -> NameReader:
        """Finds what its code defines and uses. Import a parser only here: it is slow to load."""
        return NameReader()

    def installation(self, config: TaskConfig, image: Image) -> Installation | None:
        """What to mount for a task that lists its packages itself, in place of [install]."""
        return None


def name_matches(path: str, patterns: Iterable[str]) -> bool:
    name = posixpath.basename(path)
    return any(fnmatchcase(name, pattern) for pattern in patterns)
