"""One command that a script runs."""

from dataclasses import dataclass

from armslength.shell.arguments import Words as Words
from armslength.shell.arguments import program_name
from armslength.shell.matching import matches

# For these, -h and -V are about sizes and order.
SHORT_HELP_IS_WORK = ("df", "du", "free", "ls", "sort")
ONLY_LISTS_TESTS = frozenset(("--collect-only", "--collectonly", "--co"))


@dataclass(frozen=True)
class ShellCommand:
    """A simple command, such as `timeout 60 uv run mypy src`."""

    words: Words  # without quotes, variable assignments and redirections
    wrapped: tuple[Words, ...] = ()  # what it runs in turn: `uv run mypy src`, then `mypy src`
    folder: str | None = ""  # after any `cd`, from where the script started. None if unknown
    read: tuple[str, ...] = ()  # files, from where the script started, or absolute
    written: tuple[str, ...] = ()  # the same, with those that it moves or deletes
    decides_status: bool = False  # whether the script's success proves that this succeeded
    may_write: tuple[str, ...] = ()  # wildcards for files that it writes and does not name
    needs: tuple[int, ...] = ()  # the places in the script of those that must succeed just before
    # These two are known from how the script ended.
    is_doubtful: bool = False  # the script may have stopped before it
    missing: str = ""  # the program or module that was not found

    @property
    def forms(self) -> tuple[Words, ...]:
        return (self.words, *self.wrapped)

    @property
    def program(self) -> str:
        """The name of the program that does the work, without its folder and version."""
        return program_name(self.forms[-1][0])

    @property
    def only_asks_for_help(self) -> bool:
        """`mypy --version` and `git push --help` do none of the program's work."""
        arguments = self.forms[-1][1:]
        if arguments in (("-h",), ("-V",)):
            return self.program not in SHORT_HELP_IS_WORK
        if not ONLY_LISTS_TESTS.isdisjoint(arguments) and self.program == "pytest":
            return True
        return "--help" in arguments or arguments[-1:] == ("--version",)

    def starts_with(self, first_words: Words) -> bool:
        """Whether it is this command, or runs it, however it is spelled."""
        if not first_words:
            return False
        if self.only_asks_for_help and self.words[-1] != first_words[-1]:
            return False
        return matches(self.forms, self.folder or "", first_words)
