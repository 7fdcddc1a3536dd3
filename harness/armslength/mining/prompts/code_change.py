"""A commit's fix and its tests, as their language's parser reads them."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from armslength.languages.known_languages import LANGUAGES
from armslength.languages.names import STRING, CaseTitle, Definition, Expectation, NameReader, Uses

WORD = re.compile(r"\w+")
SEARCH = re.compile(r"(?i)contain|match|throw|includes|\bassert .* in ")
MAX_PARSED_CHARACTERS = 1 << 20  # a larger file is generated, and no test depends on its names


@dataclass(frozen=True)
class FileVersions:
    """A file's text before a commit and after it."""

    path: str
    old: str
    new: str

    @cached_property
    def reader(self) -> NameReader:
        for language in LANGUAGES.values():
            if language.is_code(self.path) and len(self.new) <= MAX_PARSED_CHARACTERS:
                return language.names
        return NameReader()

    @cached_property
    def added_rows(self) -> frozenset[int]:
        return _rows_only_in(self.new, self.old)

    @cached_property
    def removed_rows(self) -> frozenset[int]:
        return _rows_only_in(self.old, self.new)

    @cached_property
    def old_definitions(self) -> list[Definition]:
        return self.reader.definitions(self.path, self.old)

    @property
    def added_lines(self) -> list[str]:
        lines = self.new.split("\n")
        return [lines[row] for row in sorted(self.added_rows)]

    def diff(self, context: int) -> str:
        old, new = self.old.splitlines(), self.new.splitlines()
        lines = difflib.unified_diff(old, new, self.path, self.path, n=context, lineterm="")
        return "\n".join(lines)


@dataclass(frozen=True)
class CodeChange:
    """What a commit does to its source and to its tests. A line that only moves is not new."""

    sources: Sequence[FileVersions]
    tests: Sequence[FileVersions]
    test_data: Sequence[FileVersions]  # samples and snapshots
    translations: Sequence[FileVersions] = ()  # in which the source looks its messages up
    changes_dependencies: bool = False

    @cached_property
    def fix(self) -> Uses:
        return _added(self.sources)

    @cached_property
    def new_strings(self) -> list[str]:
        """Those that the fix adds to the program, each once."""
        return list(dict.fromkeys([*self.fix.strings, *_added(self.translations).strings]))

    @cached_property
    def replaced(self) -> Uses:
        """The source that the fix removes."""
        return _removed(self.sources)

    @cached_property
    def new_tests(self) -> Uses:
        return _added(self.tests)

    @cached_property
    def replaced_tests(self) -> Uses:
        return _removed(self.tests)

    @cached_property
    def new_data(self) -> list[str]:
        """The lines that it adds to samples and snapshots."""
        return [line for file in self.test_data for line in file.added_lines]

    @cached_property
    def sought_strings(self) -> list[str]:
        """Those that the new tests look for in a longer text."""
        searches = "\n".join(filter(SEARCH.search, self.new_tests.lines))
        return [string for _, string in STRING.findall(searches)]

    @cached_property
    def titles(self) -> list[CaseTitle]:
        """Of the new tests."""
        titles = []
        for file in self.tests:
            titles += file.reader.titles(file.path, file.new, file.added_rows)
        return titles

    @cached_property
    def expectations(self) -> list[Expectation]:
        """The assertions and the rows of tables that are new or changed."""
        found = []
        for file in self.tests:
            found += file.reader.expectations(file.path, file.new, file.added_rows)
        return found

    @cached_property
    def words_of_new_tests(self) -> set[str]:
        return words_in(*self.new_tests.lines, *self.new_data)

    @cached_property
    def words_of_tests(self) -> set[str]:
        """Of the whole files, with the tests that were there before."""
        return words_in(*(file.new for file in self.tests)) | self.words_of_new_tests

    @cached_property
    def words_before(self) -> set[str]:
        """Of the changed source files, before the commit."""
        return words_in(*(file.old for file in self.sources))

    @cached_property
    def functions_before(self) -> set[str]:
        """Those of the changed files that take parameters or are private."""
        old = [each for file in self.sources for each in file.old_definitions]
        return {each.name for each in old if each.parameters or each.is_private}

    @cached_property
    def private_names_before(self) -> set[str]:
        old = [each for file in self.sources for each in file.old_definitions]
        return {definition.name for definition in old if definition.is_private}


def words_in(*texts: str) -> set[str]:
    return set(WORD.findall("\n".join(texts)))


def _rows_only_in(text: str, other: str) -> frozenset[int]:
    known = {"", *map(str.strip, other.split("\n"))}
    return frozenset(row for row, line in enumerate(text.split("\n")) if line.strip() not in known)


def _added(files: Sequence[FileVersions]) -> Uses:
    uses = Uses()
    for file in files:
        uses.add(file.reader.uses(file.path, file.new, file.added_rows))
    return uses


def _removed(files: Sequence[FileVersions]) -> Uses:
    uses = Uses()
    for file in files:
        uses.add(file.reader.uses(file.path, file.old, file.removed_rows))
    return uses
