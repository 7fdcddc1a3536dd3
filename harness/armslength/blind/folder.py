"""The folder that a judge gets. It can be sent away, so all that is read from it is checked."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from armslength.errors import InputError
from armslength.study.judging import Ballot, OutputFile, Pairs
from armslength.study.parsing import read_document, write_document

PAIRS = "pairs.json"
JUDGEMENTS = "judgements"
LOCKED = "LOCKED"


class JudgesFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        if not (path / PAIRS).is_file():
            raise InputError(f"{path} has no {PAIRS}. Name a run, or the blind/ folder of one.")
        self.index = read_document(path / PAIRS, Pairs)

    @property
    def is_locked(self) -> bool:
        return (self.path / LOCKED).exists()

    def read(self, pair: str, side: str, file: OutputFile) -> bytes | None:
        """`side` is A, B or inputs. No link is followed."""
        path = self.path.resolve() / "pairs" / pair / side / (file.stored or "")
        return path.read_bytes() if path.resolve() == path and path.is_file() else None

    def ballots(self) -> list[Ballot]:
        return [self._read(path) for path in sorted(self.path.glob(f"{JUDGEMENTS}/[!.]*.json"))]

    def ballot(self, judge: str, model_labelled: bool = False) -> Ballot:
        if (path := self._path(judge, model_labelled)).exists():
            return self._read(path)
        return Ballot(key_sha256=self.index.key_sha256, judge=judge, model_labelled=model_labelled)

    @contextmanager
    def editing(self, judge: str, model_labelled: bool = False) -> Iterator[Ballot]:
        """The ballot as it is on disk, and saved at the end."""
        with self.held():
            self.refuse_if_locked()
            yield (ballot := self.ballot(judge, model_labelled))
            write_document(self._path(judge, model_labelled), ballot)

    def held(self) -> FileLock:
        """So that no vote is lost to another, or comes after the lock."""
        (self.path / JUDGEMENTS).mkdir(exist_ok=True)
        return FileLock(self.path / JUDGEMENTS / ".lock")

    def refuse_if_locked(self) -> None:
        if self.is_locked:
            raise InputError(
                "The judgements are locked, since the run was unblinded. "
                "To judge again, make a new run."
            )

    def _path(self, judge: str, model_labelled: bool) -> Path:
        name = re.sub(r"[^A-Za-z0-9.]+", "-", judge)[:60]
        digest = hashlib.sha256(judge.encode())
        kind = "model" if model_labelled else "person"
        return self.path / JUDGEMENTS / f"{kind}-{name}-{digest.hexdigest()[:6]}.json"

    def _read(self, path: Path) -> Ballot:
        ballot = read_document(path, Ballot)
        if ballot.key_sha256 != self.index.key_sha256:
            raise InputError(f"{path} has judgements of another run. Move it away.")
        return ballot
