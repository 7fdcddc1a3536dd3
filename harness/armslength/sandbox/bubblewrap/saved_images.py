"""What stands in for an image: a toolchain to show, and folders that an install has saved.

The folders came out of a sandbox. The host only mounts, renames and removes them.
"""

import os
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from armslength.sandbox import layout
from armslength.sandbox.bubblewrap.toolchain import Toolchain
from armslength.sandbox.sandbox_spec import Saving
from armslength.sandbox.saved_store import SavedStore
from armslength.storage import cache_root, remove_untrusted

SAVED_PLACES = (layout.WORKSPACE, layout.PACKAGES)
# When the harness is root, this user owns all saved files, and runs the sandboxes that have them.
OWNER_ID = 61183


def environments_root() -> Path:
    """Closed to other users, since an install may leave a program that runs as its owner."""
    root = cache_root() / "environments"
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    return root


@dataclass(frozen=True)
class LocalImage:
    """All that a sandbox sees of this machine."""

    toolchain: Toolchain
    saved: Path | None = None

    @property
    def overlays(self) -> list[str]:
        """Bubblewrap's arguments. What a sandbox changes there stays in its own memory."""
        if not self.saved:
            return []
        arguments = []
        for place in SAVED_PLACES:
            source = _folder_for(place, self.saved)
            arguments += ["--dir", os.path.dirname(place)]
            arguments += ["--overlay-src", str(source), "--tmp-overlay", place]
        return arguments


class UnfinishedImage:
    """The folders on this machine that one install writes to."""

    def __init__(self, saving: Saving) -> None:
        root = environments_root()
        self.finished = root / saving.name
        self.folder = _unfinished(saving.name)
        self.discard()
        self._places = {place: _folder_for(place, self.folder) for place in SAVED_PLACES}
        self._places[layout.INSTALL_CACHE] = root / saving.cache_name
        for folder in self._places.values():
            folder.mkdir(parents=True, exist_ok=True)
            if os.getuid() == 0:
                os.chown(folder, OWNER_ID, OWNER_ID)

    @property
    def binds(self) -> list[str]:
        arguments = []
        for place, folder in self._places.items():
            arguments += ["--dir", os.path.dirname(place), "--bind", str(folder), place]
        return arguments

    def finish(self) -> None:
        remove_untrusted(self.finished)
        self.folder.rename(self.finished)

    def discard(self) -> None:
        remove_untrusted(self.folder)


class SavedFolders(SavedStore):
    """Each image and each cache is a folder on this machine."""

    def __init__(self) -> None:
        super().__init__("bubblewrap")

    def _measure(self, name: str) -> int:
        answer = subprocess.run(
            ["du", "-sk", "--", environments_root() / name], capture_output=True
        )
        return int(answer.stdout.partition(b"\t")[0] or 0) << 10

    def _remove(self, name: str) -> bool:
        self._remove_unfinished(name)
        with suppress(FileNotFoundError):  # so that a half-removed one is never taken for whole
            (environments_root() / name).rename(_unfinished(name))
        self._remove_unfinished(name)
        return True

    def _remove_unfinished(self, name: str) -> None:
        remove_untrusted(_unfinished(name))


def _unfinished(name: str) -> Path:
    return environments_root() / f"{name}.partial"


def _folder_for(place: str, image: Path) -> Path:
    return image / os.path.basename(place)
