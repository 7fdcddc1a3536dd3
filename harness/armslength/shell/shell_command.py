"""One command that a script runs."""

from dataclasses import dataclass

Words = tuple[str, ...]


@dataclass(frozen=True)
class ShellCommand:
    """A simple command, such as `timeout 60 uv run mypy src`."""

    words: Words  # as typed, without quotes, variable assignments and redirections
    wrapped: tuple[Words, ...] = ()  # what it runs in turn: `uv run mypy src`, then `mypy src`
    folder: str | None = ""  # after any `cd`, from where the script started. None if unknown
    read: tuple[str, ...] = ()  # files, from where the script started, or absolute
    written: tuple[str, ...] = ()  # the same, with those that it moves or deletes
    decides_status: bool = False  # whether the script fails if it fails

    @property
    def forms(self) -> tuple[Words, ...]:
        return (self.words, *self.wrapped)

    @property
    def program(self) -> str:
        """The name of the program that does the work, without its folder."""
        return self.forms[-1][0].rpartition("/")[2]

    def starts_with(self, first_words: Words) -> bool:
        """Whether it is this command, or runs it."""
        return any(form[: len(first_words)] == first_words for form in self.forms)
