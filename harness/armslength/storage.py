"""Writes that either happen whole or not at all, and the cache that is built from them."""

import errno
import hashlib
import os
import secrets
import shutil
import stat
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
from filelock import BaseFileLock, FileLock, Timeout

from armslength.errors import Interrupted

LOCK_POLL_S = 0.2
QUIET_WAIT_S = 5.0
# Set by a signal that the program handles. It ends waits in threads that have no event of theirs.
signalled = threading.Event()
_own_locks: set[Path] = set()
_watched: dict[Path, os.stat_result] = {}


@contextmanager
def watching(folder: Path) -> Iterator[None]:
    """If the folder is moved or deleted meanwhile, writes fail instead of making a second one."""
    _watched[folder.absolute()] = folder.stat()
    try:
        yield
    finally:
        del _watched[folder.absolute()]


def has_moved(path: Path) -> bool:
    """Whether a watched folder that holds this path is no longer in its place."""
    for folder, status in _watched.copy().items():
        if path.absolute().is_relative_to(folder):
            if not (folder.exists() and os.path.samestat(status, folder.stat())):
                return True
    return False


def make_folder(folder: Path) -> None:
    """With any missing folders above it."""
    if has_moved(folder):
        raise OSError(errno.ENOENT, "the run's folder was moved or deleted")
    folder.mkdir(parents=True, exist_ok=True)


def write_atomically(path: Path, content: str | Iterable[bytes]) -> None:
    make_folder(path.parent)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with partial.open("wb") as file:
            file.writelines([content.encode()] if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def flush_to_disk(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())


def tail(path: Path, length: int = 400) -> str:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - length, 0))
        return file.read().decode(errors="replace").strip()


@contextmanager
def scratch_directory() -> Iterator[Path]:
    """A private folder. It is locked while in use, so one that a killed run left can be told."""
    # Another run may take the lock while this one removes the folder, and then removes it itself.
    temporary = tempfile.TemporaryDirectory(prefix="armslength-", ignore_cleanup_errors=True)
    with temporary as name, FileLock(Path(name, ".lock")):
        folder = Path(name, "scratch")
        folder.mkdir()
        yield folder


def remove_abandoned_scratch() -> None:
    for folder in Path(tempfile.gettempdir()).glob("armslength-*/scratch"):
        with suppress(Timeout, OSError), FileLock(folder.with_name(".lock"), timeout=0):
            shutil.rmtree(folder.parent)


def remove_untrusted(folder: Path) -> None:
    """Remove a folder that a sandbox wrote, however closed or deep. No link is followed."""
    if os.path.lexists(folder):
        subprocess.run(["chmod", "-R", "u+rwX", "--", folder], capture_output=True)
        subprocess.run(["rm", "-rf", "--", folder], capture_output=True)


def cache_root() -> Path:
    chosen = os.environ.get("ARMSLENGTH_CACHE")
    return Path(chosen or platformdirs.user_cache_dir("armslength")).resolve()


def cache_entry(kind: str, *identity: object) -> Path:
    """A file in the cache for whatever depends on these values alone, as their repr shows them."""
    return cache_root() / kind / hashlib.sha256(ascii(identity).encode()).hexdigest()


def studies_root() -> Path:
    """Where `compare` keeps the studies that it builds."""
    chosen = os.environ.get("ARMSLENGTH_STUDIES")
    return Path(chosen or platformdirs.user_data_dir("armslength")).resolve()


def default_place(source: Path, purpose: str = "") -> Path:
    """Outside the user's own folders, and the same each time for one source."""
    digest = hashlib.sha256(bytes(source.resolve())).hexdigest()[:6]
    return studies_root() / f"{source.resolve().name}-{digest}{purpose}"


@contextmanager
def cache_lock(name: str, work: str, cancel: threading.Event | None = None) -> Iterator[None]:
    """Raise Interrupted if a signal or `cancel` ends the wait. `work` is what a holder is doing."""
    path = cache_root() / "locks" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    waited_s = 0.0  # for other processes, since this one tells of its own work
    has_told = False
    while not _try_to_acquire(lock):
        if signalled.is_set() or (cancel and cancel.is_set()):
            raise Interrupted
        waited_s += 0 if path in _own_locks else LOCK_POLL_S
        if waited_s > QUIET_WAIT_S and not has_told:
            print(f"Waiting for another armslength process, which is {work}", file=sys.stderr)
            has_told = True
    try:
        _own_locks.add(path)
        yield
    finally:
        _own_locks.discard(path)
        lock.release()


def _try_to_acquire(lock: BaseFileLock) -> bool:
    try:
        lock.acquire(timeout=LOCK_POLL_S)
    except Timeout:
        return False
    return True


def cached_directory(name: str, fill: Callable[[Path], None]) -> Path:
    """A folder in the cache that `fill` makes once, and that any sandbox user can read."""
    directory = cache_root() / name
    if directory.is_dir():
        return directory
    with cache_lock(name, f"fetching {name}"):
        if not directory.is_dir():
            partial = directory.with_name(f"{name}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            fill(partial)
            for path in (partial, *partial.rglob("*")):
                if not path.is_symlink():
                    path.chmod(0o755 if path.stat().st_mode & stat.S_IXUSR else 0o644)
            partial.rename(directory)
    return directory
