"""What `compare` does not do again while nothing has changed: mining, and the rehearsal.

Each study has one note of each kind, which the next change replaces. A paid run uses none: a
toolchain or an image can change unseen, and its key decides whether a model writes prompts.
"""

import hashlib
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from armslength import trees
from armslength.compare.recording_progress import RecordingProgress
from armslength.compare.repository_setup import CompareOptions
from armslength.mining.candidate import Candidate
from armslength.mining.history import History
from armslength.mining.mining_result import DroppedCommit, MiningResult
from armslength.mining.pins import find_pins
from armslength.results.records import Results
from armslength.run.progress import Progress
from armslength.run.stored.store import read_results
from armslength.sandbox.choose import open_engine
from armslength.storage import cache_entry, write_atomically
from armslength.study.parsing import read_if_whole
from armslength.study.written import harness_digest
from armslength.trees import Tree
from armslength.workbench.install_failures import machine_state

DroppedByReason = dict[str, list[DroppedCommit]]


class MiningNote(BaseModel):
    """A result of mining. Its tasks' files are in an archive beside it."""

    format: Literal[1] = 1
    key: str
    files_sha256: str
    kept: list[str]
    dropped: DroppedByReason
    dropped_with_tests: DroppedByReason | None
    has_oracle: bool
    warnings: list[str]


class RehearsalNote(BaseModel):
    """A rehearsal in which nothing went wrong."""

    format: Literal[1] = 1
    key: str
    run: str
    warnings: list[str]


class CompareMemory:
    """Of one study, as long as armslength, the flags and the machine stay the same."""

    def __init__(self, root: Path, options: CompareOptions, progress: Progress) -> None:
        self._root = root
        self._options = options
        self._progress = progress
        choice = options.engine
        with closing(open_engine(choice.sandbox, choice.image, root, progress.notify)) as engine:
            machine = (engine.description, choice.named_image, machine_state())
        self._circumstances = (harness_digest(), machine)

    def _key(self, *more: object) -> str:
        return hashlib.sha256(ascii((self._circumstances, more)).encode()).hexdigest()

    def mined(
        self,
        history: History,
        inputs: Tree,
        mine: Callable[[Progress], MiningResult],
        *more: object,
    ) -> MiningResult:
        """`inputs` are the study's without its tasks. `more` is all else that `mine` goes by."""
        options = self._options
        if options.choices.model:
            return mine(self._progress)
        pinned = _pinned(history, options)
        key = self._key(history.state(), trees.digest(inputs), options.mining, pinned, more)
        entry = cache_entry("mined", self._root.resolve())
        archive = entry.with_suffix(".tar")

        note = read_if_whole(entry, MiningNote)
        if note and note.key == key:
            files = _stored_files(archive, note.files_sha256)
            if files:
                return self._mined_before(note, files, history)

        recording = RecordingProgress(self._progress)
        result = mine(recording)
        if not _may_go_otherwise(result):
            files = trees.files(result.inputs)
            write_atomically(archive, trees.archive_chunks(files))
            new_note = _note_of(result, key, trees.digest(files), recording.warnings)
            write_atomically(entry, new_note.model_dump_json())
        return result

    def _mined_before(self, note: MiningNote, files: Tree, history: History) -> MiningResult:
        result = MiningResult(inputs=dict(files), dropped=note.dropped, has_oracle=note.has_oracle)
        if note.dropped_with_tests is not None:
            result.tried_with_tests = MiningResult(dropped=note.dropped_with_tests)
        for commit in note.kept:
            change = history.change(history.commit(commit))
            assert change
            result.kept.append(Candidate(change, bool(self._options.mining.test_command)))
        self._warn_again(note.warnings)
        self._progress.notify(f"Nothing has changed, so nothing is mined again. {result.summary()}")
        return result

    def rehearsed(
        self, study_sha256: str, rehearse: Callable[[Progress], tuple[Results, Path]]
    ) -> tuple[Results, Path]:
        key = self._key(study_sha256, self._options.choices)
        entry = cache_entry("rehearsed", self._root.resolve())
        note = read_if_whole(entry, RehearsalNote)
        if note and note.key == key:
            folder = self._root.resolve() / "results" / note.run
            earlier = read_results(folder)
            if earlier and _went_well(earlier):
                self._warn_again(note.warnings)
                self._progress.notify(f"Nothing has changed since the rehearsal {note.run}.")
                return earlier, folder

        recording = RecordingProgress(self._progress)
        results, folder = rehearse(recording)
        if _went_well(results):
            new_note = RehearsalNote(key=key, run=results.run, warnings=recording.warnings)
            write_atomically(entry, new_note.model_dump_json())
        return results, folder

    def _warn_again(self, warnings: list[str]) -> None:
        for warning in warnings:
            self._progress.warn(warning)


def _stored_files(archive: Path, sha256: str) -> Tree | None:
    """None if the archive is lost, damaged or of another result."""
    try:
        files = trees.files(trees.read_archive(archive))
        return files if trees.digest(files) == sha256 else None
    except OSError:
        return None


def _may_go_otherwise(result: MiningResult) -> bool:
    """A failed install may be mended where no key looks, as in a registry's settings."""
    if result.met_passing_fault or any(each.is_of_install for each in result.dropped_commits):
        return True
    return bool(result.tried_with_tests and _may_go_otherwise(result.tried_with_tests))


def _pinned(history: History, options: CompareOptions) -> bytes | None:
    pins = options.mining.pins or find_pins(history)
    return pins.read_bytes() if pins and pins.is_file() else None


def _note_of(result: MiningResult, key: str, files_sha256: str, warnings: list[str]) -> MiningNote:
    first_try = result.tried_with_tests
    return MiningNote(
        key=key,
        files_sha256=files_sha256,
        kept=[candidate.commit_id for candidate in result.kept],
        dropped=result.dropped,
        dropped_with_tests=first_try.dropped if first_try else None,
        has_oracle=result.has_oracle,
        warnings=warnings,
    )


def _went_well(results: Results) -> bool:
    """Any other is tried again, since the machine may have been to blame."""
    return results.complete and all(trial.oracle_pass is not False for trial in results.trials)
