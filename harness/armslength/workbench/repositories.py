"""The git repositories that trials start from. Each is made once, while there is room for it."""

import shutil
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from armslength import trees
from armslength.trees import Tree
from armslength.workbench.git_repository import Repository

MOST_KEPT_BYTES = 1 << 30


class Repositories:
    """Those that come first are kept. A run goes round its tasks, so the latest are of no use."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._kept: dict[tuple[str, ...], Repository] = {}
        self._kept_bytes = 0
        self._lock = threading.Lock()

    @contextmanager
    def of(self, start: Tree, ignored: Sequence[str]) -> Iterator[Repository]:
        key = (trees.digest(start), *ignored)
        if key in self._kept:
            yield self._kept[key]
            return
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        is_kept = False
        try:
            repository = Repository(folder, start, ignored)
            is_kept = self._keep(key, repository)
            yield repository
        finally:
            if not is_kept:
                shutil.rmtree(folder, ignore_errors=True)

    def _keep(self, key: tuple[str, ...], repository: Repository) -> bool:
        size = trees.archive_size(repository.history)
        with self._lock:
            if key in self._kept or self._kept_bytes + size > MOST_KEPT_BYTES:
                return False
            self._kept[key] = repository
            self._kept_bytes += size
            return True
