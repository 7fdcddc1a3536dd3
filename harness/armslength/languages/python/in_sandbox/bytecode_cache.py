"""Keeping the bytecode of released packages between one repository's installs."""

from __future__ import annotations

import hashlib
import os
import shutil
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from .recipe import INSTALL_CACHE
from .venv_contents import SITE_PACKAGES, installed

PARTIAL_COPY = f"{INSTALL_CACHE}/partial"
SOURCE_TIME = 1_600_000_000  # bytecode holds the time of its source


def restore_bytecode(own_names: Collection[str]) -> None:
    for kept, sources in _releases(own_names):
        for source in sources:
            os.utime(SITE_PACKAGES / source, (SOURCE_TIME, SOURCE_TIME))
        if kept.is_dir():
            shutil.copytree(kept, SITE_PACKAGES, dirs_exist_ok=True)


def keep_bytecode(own_names: Collection[str]) -> None:
    for kept, sources in _releases(own_names):
        modules = {(source.parent, source.stem) for source in sources}
        for folder in {source.parent for source in sources}:
            for compiled in (SITE_PACKAGES / folder).glob("__pycache__/*.pyc"):
                copy = kept / compiled.relative_to(SITE_PACKAGES)
                if (folder, compiled.name.partition(".")[0]) in modules and not copy.exists():
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(compiled, PARTIAL_COPY)
                    os.replace(PARTIAL_COPY, copy)


def _releases(own_names: Collection[str]) -> Iterator[tuple[Path, list[Path]]]:
    """Each one's folder in the cache, which is named after its files' hashes, and its modules."""
    for name, distribution in installed().items():
        if name in own_names:
            continue
        record = distribution.read_text("RECORD") or ""
        lines = [line for line in record.splitlines() if ".py,sha256=" in line]
        lines = [line for line in lines if not line.startswith(("..", '"'))]
        digest = hashlib.sha256("\n".join([sys.version, *lines]).encode()).hexdigest()
        sources = [Path(line.partition(",")[0]) for line in lines]
        present = [source for source in sources if (SITE_PACKAGES / source).is_file()]
        yield Path(INSTALL_CACHE, "bytecode", digest), present
