"""The folder that a judge gets. It can be sent away, so all that is read from it is checked."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from armslength.errors import InputError
from armslength.judging.ballot_merging import merge_into
from armslength.results.judgements import Ballot, OutputFile, Pairs
from armslength.results.manifest import MANIFEST_NAME
from armslength.run.stored.store import BLIND
from armslength.storage import write_atomically
from armslength.study.parsing import read_document, write_document

PAIRS = "pairs.json"
JUDGEMENTS = "judgements"
BALLOTS = "[!.]*.json"
LOCKED = "LOCKED"
INPUTS = "inputs"  # a pair's input files are kept like a third side


class JudgesFolder:
    """A run's blind/ folder, or a copy of one, with its judges' ballots.

    While it is in its run, the ballots are kept beside it, so that a copy holds nobody's choices.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        if not (path / PAIRS).is_file():
            raise InputError(f"{path} has no {PAIRS}. Name a run, or the blind/ folder of one.")
        self.index = read_document(path / PAIRS, Pairs)
        self.run = _run_around(path)
        self.judgements = (self.run or path) / JUDGEMENTS
        if self.run:
            self._move_ballots_out()

    def _move_ballots_out(self) -> None:
        """An earlier release kept them inside, and a returned folder may be copied over this."""
        inside = self.path / JUDGEMENTS
        if not any(inside.glob(BALLOTS)):
            return
        with self.write_lock():
            for path in sorted(inside.glob(BALLOTS)):
                target = self.judgements / path.name
                if not target.exists():
                    path.rename(target)
                    continue
                ballot = self._read(target)
                is_newer = path.stat().st_mtime > target.stat().st_mtime
                merge_into(ballot, self._read(path), wins_if_undated=is_newer)
                write_document(target, ballot)
                path.unlink()

    @property
    def is_locked(self) -> bool:
        return (self.path / LOCKED).exists()

    def read(self, pair: str, side: str, file: OutputFile) -> bytes | None:
        """`side` is A, B or INPUTS. No symbolic link is followed."""
        path = self.path.resolve() / "pairs" / pair / side / (file.stored or "")
        if path.resolve() != path or not path.is_file():
            return None
        return path.read_bytes()

    def ballot_files(self) -> dict[Path, Ballot]:
        return {path: self._read(path) for path in sorted(self.judgements.glob(BALLOTS))}

    def ballots(self) -> list[Ballot]:
        return list(self.ballot_files().values())

    def judged_pairs(self) -> set[str]:
        try:
            ballots = self.ballots()
        except InputError:  # a ballot that cannot be read may have a vote on any pair
            return {pair.id for pair in self.index.pairs}
        judged: set[str] = set()
        for ballot in ballots:
            judged.update(ballot.votes)
        return judged

    def ballot(self, judge: str, model_labelled: bool = False) -> Ballot:
        """This judge's saved ballot, or an empty one."""
        path = self.ballot_path(judge, model_labelled)
        if path.exists():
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
        with self.write_lock():
            self.refuse_if_locked()
            ballot = self.ballot(judge, model_labelled)
            yield ballot
            write_document(self.ballot_path(judge, model_labelled), ballot)

    def write_lock(self) -> FileLock:
        """Held while ballots change, so that no vote overwrites another or follows unblinding."""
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


def _run_around(folder: Path) -> Path | None:
    """The folder of the run that this one is in. None for a copy that was sent away."""
    place = folder.resolve()
    if place.name == BLIND and (place.parent / MANIFEST_NAME).is_file():
        return place.parent
    return None
