"""What installs have left on an engine: which of it is in use, and which goes first.

Each thing has a note in this machine's cache. A process that uses the thing holds a shared lock on
the note. The note's time is that of the last use, and its text is the size, once that is known.
"""

import fcntl
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from armslength.errors import InputError
from armslength.storage import cache_root

LIMIT_VARIABLE = "ARMSLENGTH_SAVED_GB"
USUAL_LIMIT_GB = 30
CACHE_PREFIX = "cache-"


def size_limit() -> float:
    """In bytes."""
    given = os.environ.get(LIMIT_VARIABLE) or str(USUAL_LIMIT_GB)
    if not given.replace(".", "", 1).isdecimal():
        raise InputError(f"{LIMIT_VARIABLE} is {given!r}. Set it to a number of gigabytes.")
    return float(given) * (1 << 30)


class SavedStore(ABC):
    """One engine's saved images and install caches, by name."""

    def __init__(self, engine_id: str) -> None:
        self._notes = cache_root() / "saved" / engine_id
        self._limit_bytes = size_limit()
        self._held: dict[str, TextIO] = {}
        self._lock = threading.Lock()

    def use(self, name: str) -> None:
        """Call it before looking for the thing or making it. It then stays until `close`."""
        with self._lock:
            while name not in self._held:
                self._notes.mkdir(parents=True, exist_ok=True)
                note = (self._notes / name).open("a+")  # NFS shares a lock only among readers
                fcntl.flock(note, fcntl.LOCK_SH)
                if os.fstat(note.fileno()).st_nlink:
                    os.utime(note.fileno())
                    self._held[name] = note
                else:  # it was removed while we waited
                    note.close()

    def use_to_write(self, name: str) -> None:
        self.use(name)
        self._held[name].truncate(0)

    def close(self) -> None:
        while self._held:
            self._held.popitem()[1].close()

    def remove_unfinished(self) -> None:
        """What the installs of killed runs left."""
        for name in self._oldest_first():
            with self._if_unused(name) as is_unused:
                if is_unused:
                    self._remove_unfinished(name)

    def trim(self) -> None:
        """Remove the least recently used, until the rest are within the limit or in use."""
        sizes = {name: self._size(name) for name in self._oldest_first()}
        excess = sum(sizes.values()) - self._limit_bytes
        for name, size in sizes.items():
            if excess > 0 and self._try_to_remove(name):
                excess -= size

    def clear(self) -> list[str]:
        """Remove all that is not in use, and say what was done."""
        names = self._oldest_first()
        removed = sum(map(self._try_to_remove, names))
        done = []
        if removed:
            done.append(f"Saved environments and install caches removed: {removed}")
        if removed < len(names):
            done.append(f"Saved environments and install caches in use: {len(names) - removed}")
        return done

    @property
    def is_empty(self) -> bool:
        return not self._oldest_first()

    def _oldest_first(self) -> list[str]:
        used_at = {}
        for note in self._notes.glob("*"):
            with suppress(FileNotFoundError):  # another process has removed it
                used_at[note.name] = note.stat().st_mtime_ns
        return sorted(used_at, key=used_at.__getitem__)

    def _size(self, name: str) -> int:
        with suppress(FileNotFoundError), (self._notes / name).open("r+") as note:
            known = note.read()
            if known.isdecimal():
                return int(known)
            size = self._measure(name)
            if size:  # or it is not finished
                _write_keeping_time(self._notes / name, str(size))
            return size
        return 0

    def _try_to_remove(self, name: str) -> bool:
        with self._if_unused(name) as is_unused:
            if not (is_unused and self._remove(name)):
                return False
            (self._notes / name).unlink()
            return True

    @contextmanager
    def _if_unused(self, name: str) -> Iterator[bool]:
        """While it says so, nobody can start to use the thing."""
        with (self._notes / name).open("a") as note:
            try:
                fcntl.flock(note, fcntl.LOCK_EX | fcntl.LOCK_NB)
                is_unused = bool(os.fstat(note.fileno()).st_nlink)
            except BlockingIOError:
                is_unused = False
            yield is_unused

    @abstractmethod
    def _measure(self, name: str) -> int:
        """In bytes. 0 if it is not there."""

    @abstractmethod
    def _remove(self, name: str) -> bool:
        """False if the engine still needs it."""

    @abstractmethod
    def _remove_unfinished(self, name: str) -> None: ...


def _write_keeping_time(note: Path, text: str) -> None:
    before = note.stat()
    note.write_text(text)
    os.utime(note, ns=(before.st_atime_ns, before.st_mtime_ns))
