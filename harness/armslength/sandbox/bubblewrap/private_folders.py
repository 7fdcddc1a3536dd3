"""Folders that may hold an answer, and so are hidden where they lie among the system's."""

import hashlib
import os
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from armslength.sandbox.bubblewrap.toolchain import is_inside, system_mounts
from armslength.storage import cache_root, studies_root, write_atomically
from armslength.study.written import PACKAGE, bundled_source

SOURCE_FOLDERS = (Path("/usr/src"), Path("/usr/local/src"))  # where images keep a project
STUDY_FOLDERS = ("oracles", "benchmarks", "arms", "results")  # each may be a link to elsewhere


def private_folders(study: Path) -> list[Path]:
    folders = [study, *(study / name for name in STUDY_FOLDERS), *_checkout_folders(study)]
    with suppress(OSError):  # the working directory is gone, or the note cannot be written
        folders += _checkout_folders(Path.cwd())
        remember_checkout(Path.cwd())
    folders += [Path.home(), PACKAGE, bundled_source(), cache_root(), studies_root()]
    folders += [Path(tempfile.gettempdir()), *SOURCE_FOLDERS]
    for note in _notes().glob("[0-9a-f]*"):
        folders.append(Path(os.fsdecode(note.read_bytes())))
    return folders


def remember_checkout(place: Path) -> None:
    """Hide the repository at this place from now on, since a study does not name its source."""
    shown = system_mounts()[1]
    for folder in _checkout_folders(place):
        note = _notes() / hashlib.sha256(bytes(folder)).hexdigest()
        if is_inside(folder, shown) and not note.exists():
            write_atomically(note, [bytes(folder)])


def _notes() -> Path:
    return studies_root() / ".hidden-checkouts"


def _checkout_folders(place: Path) -> list[Path]:
    """All work trees of the repository at this place, and wherever it keeps its history."""
    asked = ("--git-common-dir", "--show-superproject-working-tree", "--show-toplevel")
    names = _git(place, "rev-parse", *asked)
    if not names:
        return []
    names += _values(_git(place, "worktree", "list", "--porcelain"), "worktree ")
    names += _values(_git(place, "count-objects", "-v"), "alternate: ")
    return [(place / name).resolve() for name in names]


def _values(lines: Iterable[str], prefix: str) -> list[str]:
    return [line.removeprefix(prefix) for line in lines if line.startswith(prefix)]


def _git(place: Path, *arguments: str) -> list[str]:
    # In CI a checkout often belongs to another user. These commands run nothing of its own.
    command = ["git", "-c", "safe.directory=*", "-c", "core.quotePath=false", "-C", str(place)]
    try:
        answer = subprocess.run([*command, *arguments], capture_output=True)
    except FileNotFoundError:  # `doctor` opens a sandbox even where git is missing
        return []
    return os.fsdecode(answer.stdout).splitlines()
