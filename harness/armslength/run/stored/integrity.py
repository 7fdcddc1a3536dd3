"""Whether stored files are still as they were written. What is not whole is never graded."""

import errno
import hashlib
import tarfile
from collections.abc import Iterable
from pathlib import Path

from armslength import trees
from armslength.errors import Abort
from armslength.gateway.conversation import read_conversation
from armslength.gateway.request_log import REQUESTS
from armslength.results.trial_records import Attempt
from armslength.study.parsing import read_if_whole
from armslength.trees import Tree
from armslength.trial.attempt_files import (
    ADVICE,
    AGENT_ERRORS,
    ATTEMPT,
    CHANGES,
    PREFLIGHT_CHANGES,
    PROMPT,
    TRANSCRIPT,
)
from armslength.trial.trial_folder import TrialFolder
from armslength.work.container import CONTAINER

# All that graders and audits read in an attempt's folder.
EVIDENCE = (
    PROMPT,
    ADVICE,
    PREFLIGHT_CHANGES,
    TRANSCRIPT,
    AGENT_ERRORS,
    CHANGES,
    CONTAINER,
    REQUESTS,
)


def read_whole_archive(path: Path) -> Tree:
    """For an archive that armslength wrote, and that has been on disk since."""
    if not _is_whole_archive(path):
        raise OSError(errno.EIO, "an archive is damaged", str(path))
    return trees.read_archive(path)


def _is_whole_archive(path: Path) -> bool:
    """tarfile takes a cut between two members, or a spoilt header, for the archive's end."""
    with path.open("rb") as file:
        try:
            with tarfile.open(fileobj=file, mode="r:") as archive:
                archive.getmembers()
                file.seek(archive.offset)
        except tarfile.TarError:
            return False
        return file.read(len(trees.ARCHIVE_END)) == trees.ARCHIVE_END


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def evidence_hashes(folder: Path) -> dict[str, str]:
    return {name: _sha256(folder / name) for name in EVIDENCE if (folder / name).is_file()}


def find_missing(trial: TrialFolder, also_needed: Iterable[str] = ()) -> str | None:
    for name in (*_needed_files(trial), *also_needed):
        if not (trial.last_folder / name).is_file():
            return f"{name} is missing"
    return None


def find_damage(trial: TrialFolder, hashes: dict[str, str]) -> str | None:
    """What keeps a trial's work from being graded. `hashes` are from when its attempt ended."""
    missing = find_missing(trial, hashes)
    if missing:
        return missing
    for name in dict.fromkeys([*_needed_files(trial), *hashes]):
        path = trial.last_folder / name
        try:
            if name in hashes:
                is_whole = _sha256(path) == hashes[name]
            else:
                is_whole = _looks_whole(path, trial.attempts[-1])
        except (OSError, Abort):
            is_whole = False
        if not is_whole:
            return f"{name} is damaged"
    return None


def _needed_files(trial: TrialFolder) -> list[str]:
    attempt = trial.attempts[-1]
    names = [
        ATTEMPT,
        PROMPT,
        TRANSCRIPT,
        AGENT_ERRORS,
    ]
    if attempt.usage.requests:
        names.append(REQUESTS)
    if trial.spec.arm.preflight:
        names += [ADVICE, PREFLIGHT_CHANGES]
    if attempt.ending != "tree_limit":
        names.append(CHANGES)
        if trial.spec.environment.own_login:
            names.append(CONTAINER)
    return names


def _looks_whole(path: Path, attempt: Attempt) -> bool:
    """As far as a file with no hash can show it."""
    if path.name == ATTEMPT:
        return read_if_whole(path, Attempt) is not None
    if path.name == REQUESTS:
        return read_conversation(path.parent).requests >= attempt.usage.requests
    if path.name in (CHANGES, PREFLIGHT_CHANGES):
        return _is_whole_archive(path)
    return True
