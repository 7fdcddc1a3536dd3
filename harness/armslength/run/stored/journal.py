"""A second account of every attempt, kept outside the attempts' own folders.

Those folders are large, and get deleted to free the disk. The journal still knows what each attempt
cost, how it ended, and what its files held.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pydantic import BaseModel, ValidationError

from armslength.results.trial_records import Attempt
from armslength.results.usage import Usage

JOURNAL = "journal.jsonl"


class JournalEntry(BaseModel):
    """About one request, as in a ledger, or else about the end of an attempt."""

    folder: str  # the attempt's, from the journal's own
    request: str | int | None = None
    usage: Usage = Usage()
    attempt: Attempt | None = None
    sha256: dict[str, str] = {}  # of the attempt's files, by name


class Journal:
    """A second, append-only record of each attempt's requests and ending."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._file: BinaryIO | None = None
        self._requests: dict[str, dict[str | int | None, Usage]] = {}
        self._endings: dict[str, JournalEntry] = {}
        with suppress(FileNotFoundError), (home / JOURNAL).open("rb") as file:
            for text in file:
                with suppress(ValidationError):  # a damaged line does not spoil the others
                    self._remember(JournalEntry.model_validate_json(text))

    @classmethod
    def of_run(cls, run: Path) -> "Journal":
        """A search's attempts share its journal, so that it outlives any of their runs."""
        above = run.parent.parent
        is_in_search = above.name == "search" and (above / "search.json").exists()
        return cls(above if is_in_search else run)

    def _name(self, folder: Path) -> str:
        return folder.relative_to(self._home).as_posix()

    def _remember(self, line: JournalEntry) -> None:
        if line.attempt:
            self._endings[line.folder] = line
            self._requests.pop(line.folder, None)
        else:
            self._requests.setdefault(line.folder, {})[line.request] = line.usage

    def folders(self, within: Path) -> list[Path]:
        """Those of the attempts that it knows, whether or not they still exist."""
        known = [self._home / name for name in (*self._requests, *self._endings)]
        return [folder for folder in known if folder.is_relative_to(within)]

    def ended(self) -> list[Path]:
        """The folders of the attempts whose end it has seen, in that order."""
        return [self._home / name for name in self._endings]

    def usage(self, folder: Path) -> Usage:
        """Of an attempt whose end it has not seen."""
        return sum(self.requests(folder).values(), Usage())

    def requests(self, folder: Path) -> dict[str, Usage]:
        """By name."""
        known = self._requests.get(self._name(folder), {})
        return {str(name): usage for name, usage in known.items()}

    def attempt(self, folder: Path) -> Attempt | None:
        line = self._endings.get(self._name(folder))
        return line.attempt if line else None

    def hashes(self, folder: Path) -> dict[str, str]:
        line = self._endings.get(self._name(folder))
        return line.sha256 if line else {}

    @contextmanager
    def writing(self) -> Iterator[None]:
        """The file stays open, so it follows its folder if that is moved."""
        with (self._home / JOURNAL).open("ab", buffering=0) as self._file:
            if self._file.tell():
                self._write("")  # in case the last line was cut short
            yield

    def add_request(self, folder: Path, ledger_line: str) -> None:
        entry = json.loads(ledger_line)
        self._add(
            JournalEntry(folder=self._name(folder), request=entry["request"], usage=entry["usage"])
        )

    def add_attempt(self, folder: Path, attempt: Attempt, hashes: dict[str, str]) -> None:
        self._add(JournalEntry(folder=self._name(folder), attempt=attempt, sha256=hashes))

    def _add(self, line: JournalEntry) -> None:
        self._remember(line)
        self._write(line.model_dump_json(exclude_defaults=True))

    def _write(self, text: str) -> None:
        assert self._file
        with suppress(OSError):  # a full disk stops the run when it writes the original
            self._file.write(f"{text}\n".encode())
