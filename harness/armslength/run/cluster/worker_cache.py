"""A worker keeps a paid attempt in its cache until a client has it.

The client calls the coroutines here. They must not block the loop by which a worker answers Dask.
"""

import asyncio
import hashlib
import shutil
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from armslength import trees
from armslength.run.cluster.client_calls import CHUNK_BYTES
from armslength.storage import cache_root
from armslength.trial.attempt_files import ATTEMPT

KEPT_S = 30 * 24 * 3600
FINISHING_S = 30  # for an agent that is still at work when its attempt is asked for
STOPPING_S = 60


class CachedTrial:
    """The files of one trial on this worker. Its lock is held while the trial runs."""

    def __init__(self, visit: str) -> None:
        # Hashed, since the name may come from a stored run.
        self.folder = _root() / hashlib.sha256(visit.encode()).hexdigest()[:32]
        self.trial = self.folder / "trial"
        self.archive = self.folder / "attempt.tar"
        self.stop_sign = self.folder / "stop"
        self.lock = FileLock(self.folder / "lock")

    def create(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True)
        self.trial.mkdir()

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def pack(self, attempt: str) -> bool:
        """Whether the attempt came to an end, and so is now in the archive."""
        if not self._ends_within(FINISHING_S):
            self.stop_sign.touch()
            if not self._ends_within(STOPPING_S):
                return False
        if not (self.trial / attempt / ATTEMPT).exists():
            return False
        trees.write_archive(trees.read_directory(self.trial / attempt), self.archive)
        return True

    def _ends_within(self, seconds: float) -> bool:
        with suppress(Timeout), self.lock.acquire(timeout=seconds):
            return True
        return False


def _root() -> Path:
    return cache_root() / "visits"


def remove_forgotten() -> None:
    for folder in _root().glob("*"):
        with suppress(OSError):  # another worker that shares this cache was quicker
            if folder.stat().st_mtime < time.time() - KEPT_S:
                shutil.rmtree(folder)


async def has(visit: str) -> bool:
    return CachedTrial(visit).folder.exists()


async def pack(visit: str, attempt: str) -> bool:
    return await asyncio.to_thread(CachedTrial(visit).pack, attempt)


async def read(visit: str, offset: int) -> bytes:
    with CachedTrial(visit).archive.open("rb") as file:
        file.seek(offset)
        return file.read(CHUNK_BYTES)


async def remove(visit: str) -> None:
    await asyncio.to_thread(CachedTrial(visit).remove)
