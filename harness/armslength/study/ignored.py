"""Which files git ignores: its user's own word that they are not for publishing."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path

from armslength import trees
from armslength.storage import scratch_directory

LISTING = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
NOT_IGNORED = 1  # the status of check-ignore in a repository


def ignored_files(root: Path, paths: Collection[str]) -> set[str]:
    """Those of the paths under `root` that git ignores.

    If no repository has the folder, or one ignores it whole, its own .gitignore files decide.
    """
    if not (paths and shutil.which("git")):  # without git nothing runs, and each command says so
        return set()
    if _git(root, "check-ignore", "--quiet", ".")[0] == NOT_IGNORED or (root / ".git").exists():
        listed = _git(root, *LISTING)[1]
    else:
        with scratch_directory() as empty:
            _git(empty, "init", "--quiet", "--bare")
            listed = _git(root, f"--git-dir={empty}", "--work-tree=.", *LISTING)[1]
    ignored = {path.rstrip("/") for path in listed.split("\0")}
    return {path for path in paths if not ignored.isdisjoint([path, *trees.parents(path)])}


def _git(folder: Path, *arguments: str) -> tuple[int, str]:
    """Its exit status and output."""
    import git  # late: it fails on import where git is missing

    status, output, _ = git.Git(folder).execute(
        ["git", "-c", "core.fsmonitor=false", *arguments],
        with_extended_output=True,
        with_exceptions=False,
        stdout_as_string=False,
    )
    return status, os.fsdecode(output)
