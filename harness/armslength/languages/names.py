"""What code defines and what it uses, from which mining learns what a commit's tests need."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

STRING = re.compile(r"""(["'`])((?:\\.|(?!\1)[^\\\n])*)\1""")
COMMENT = re.compile(r"(?:^|(?<=\s))(?:#|//|/?\*\s).*")
NAME = re.compile(r"\b[A-Za-z_]\w*")
EXPECTED = re.compile(r"(?i)want|expect")  # in the name of a test's variable


@dataclass(frozen=True)
class Definition:
    """A function, type, field or constant that a test could refer to."""

    name: str
    signature: str  # as the source has it, without a body
    owner: str = ""  # the type of which it is a member
    is_private: bool = False
    # Of a function: their names, or their types and the result's where callers must match those.
    parameters: tuple[str, ...] = ()
    is_constructor: bool = False  # it is called by its owner's name
    documentation: str = ""


@dataclass
class Uses:
    """What some lines of code refer to."""

    names: set[str] = field(default_factory=set)  # that may be another file's definitions
    members: set[str] = field(default_factory=set)  # fields, methods and named arguments
    keys: set[str] = field(default_factory=set)  # that the lines make up, as in `{retries: 3}`
    strings: list[str] = field(default_factory=list)  # without their quotes
    most_arguments: dict[str, int] = field(default_factory=dict)  # by the function that is called
    lines: list[str] = field(default_factory=list)  # those that are not comments or blank

    def add(self, other: "Uses") -> None:
        self.names |= other.names
        self.members |= other.members
        self.keys |= other.keys
        self.strings += other.strings
        self.lines += other.lines
        for name, count in other.most_arguments.items():
            self.note_call(name, count)

    def note_call(self, name: str, arguments: int) -> None:
        self.most_arguments[name] = max(arguments, self.most_arguments.get(name, 0))


@dataclass(frozen=True)
class CaseTitle:
    """What a test says about itself."""

    title: str
    comment: str = ""
    group: str = ""  # the title of the suite that it is in


@dataclass(frozen=True, order=True)
class Excerpt:
    """A piece of a file's code, with the row on which it starts."""

    row: int
    code: str


@dataclass(frozen=True)
class Expectation:
    """Something new that a test expects: an assertion, or some rows of a table."""

    excerpt: Excerpt
    is_table: bool = False
    literals: tuple[str, ...] = ()  # an assertion's strings, patterns and numbers
    set_up: tuple[Excerpt, ...] = ()  # the statements that give its variables their values
    path: str = ""
    test: CaseTitle | None = None  # None in a helper, or where a whole file is one test
    is_in_old_test: bool = False


class NameReader:
    """Reads code of any language, with no parser. It takes each word for a name that is made up.

    Rows are the numbers of lines, from 0.
    """

    checks_types = False  # whether any change to a function's parameters breaks its callers

    def definitions(self, path: str, text: str) -> list[Definition]:
        return []

    def uses(self, path: str, text: str, rows: Collection[int]) -> Uses:
        uses = Uses()
        lines = text.split("\n")
        for row in sorted(rows):
            line = COMMENT.sub("", lines[row]).strip()
            if not line:
                continue
            uses.lines.append(line)
            uses.strings += [string for _, string in STRING.findall(line)]
            uses.keys.update(NAME.findall(STRING.sub("", line)))
        return uses

    def titles(self, path: str, text: str, rows: Collection[int]) -> list[CaseTitle]:
        """Of the tests that start on these rows."""
        return []

    def expectations(self, path: str, text: str, rows: Collection[int]) -> list[Expectation]:
        """Those that are on these rows of a test file."""
        return []

    def scope_of(self, path: str) -> str:
        """Within this, a definition can move without its users knowing."""
        return path
