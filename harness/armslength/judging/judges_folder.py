"""The folder that a judge gets. It can be sent away, so all that is read from it is checked."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from armslength.errors import InputError
from armslength.judging.ballots import absorb
from armslength.results.judgements import Ballot, OutputFile, Pairs
from armslength.results.manifest import MANIFEST_NAME
from armslength.run.stored.store import BLIND
from armslength.storage import write_atomically
from armslength.study.parsing import read_document, write_document

PAIRS = "pairs.json"
JUDGEMENTS = "judgements"
BALLOTS = "[!.]*.json"
LOCKED = "LOCKED"


class JudgesFolder:
    """While it is in its run, choices are kept beside it, so that a copy of it holds nobody's."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not (path / PAIRS).is_file():
            raise InputError(f"{path} has no {PAIRS}. Name a run, or the blind/ folder of one.")
        self.index = read_document(path / PAIRS, Pairs)
        place = path.resolve()
        is_in_run = place.name == BLIND and (place.parent / MANIFEST_NAME).is_file()
        self.run = place.parent if is_in_run else None
        self.judgements = (self.run or path) / JUDGEMENTS
        if self.run:
            self._move_ballots_out()

    def _move_ballots_out(self) -> None:
        """An earlier release kept them inside, and a returned folder may be copied over this."""
        inside = self.path / JUDGEMENTS
        if not any(inside.glob(BALLOTS)):
            return
        with self.held():
            for path in sorted(inside.glob(BALLOTS)):
                target = self.judgements / path.name
                if not target.exists():
                    path.rename(target)
                    continue
                ballot = self._read(target)
                is_newer = path.stat().st_mtime > target.stat().st_mtime
                absorb(ballot, self._read(path), wins_if_undated=is_newer)
                write_document(target, ballot)
                path.unlink()

    @property
    def is_locked(self) -> bool:
        return (self.path / LOCKED).exists()

    def read(self, pair: str, side: str, file: OutputFile) -> bytes | None:
        """`side` is A, B or inputs. No link is followed."""
        path = self.path.resolve() / "pairs" / pair / side / (file.stored or "")
        return path.read_bytes() if path.resolve() == path and path.is_file() else None

    def ballot_files(self) -> dict[Path, Ballot]:
        return {path: self._read(path) for path in sorted(self.judgements.glob(BALLOTS))}

    def ballots(self) -> list[Ballot]:
        return list(self.ballot_files().values())

    def judged_pairs(self) -> set[str]:
        """A ballot that cannot be read may have a vote on any."""
        try:
            return {pair for ballot in self.ballots() for pair in ballot.votes}
        except InputError:
            return {pair.id for pair in self.index.pairs}

    def ballot(self, judge: str, model_labelled: bool = False) -> Ballot:
        if (path := self.ballot_path(judge, model_labelled)).exists():
            return self._read(path)
        return Ballot(
            key_sha256=self.index.key_sha256,
            judge=judge,
            model_labelled=model_labelled,
            started=datetime.now(UTC),
        )

    @contextmanager
    def editing(self, judge: str, model_labelled: bool = False) -> Iterator[Ballot]:
        """The ballot as it is on disk, and saved at the end."""
        with self.held():
            self.refuse_if_locked()
            yield (ballot := self.ballot(judge, model_labelled))
            write_document(self.ballot_path(judge, model_labelled), ballot)

    def held(self) -> FileLock:
        """So that no vote is lost to another, or comes after the lock."""
        self.judgements.mkdir(exist_ok=True)
        if self.run and not (self.judgements / ".gitignore").exists():
            write_atomically(self.judgements / ".gitignore", "*\n")
        return FileLock(self.judgements / ".lock")

    def refuse_if_locked(self) -> None:
        if self.is_locked:
            raise InputError(
                "The judgements are locked, since the run was unblinded. "
                "To judge again, make a new run."
            )

    def ballot_path(self, judge: str, model_labelled: bool) -> Path:
        name = re.sub(r"[^A-Za-z0-9.]+", "-", judge)[:60]
        digest = hashlib.sha256(judge.encode())
        kind = "model" if model_labelled else "person"
        return self.judgements / f"{kind}-{name}-{digest.hexdigest()[:6]}.json"

    def _read(self, path: Path) -> Ballot:
        ballot = read_document(path, Ballot)
        if ballot.key_sha256 != self.index.key_sha256:
            raise InputError(f"{path} has judgements of another run. Move it away.")
        return ballot
