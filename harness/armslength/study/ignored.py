"""Which files git ignores: its user's own word that they are not for publishing."""

import os
import shutil
from pathlib import Path

from armslength.storage import scratch_directory


def ignored_files(root: Path, *below: str) -> set[str]:
    """By their paths from `root`. Outside a repository, the folder's .gitignore files decide."""
    if not shutil.which("git"):
        return set()  # nothing can run, and the command will say so
    listing = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", *below]
    listed = _git(root, *listing)
    if listed is None:
        with scratch_directory() as empty:
            _git(empty, "init", "--quiet", "--bare")
            listed = _git(root, f"--git-dir={empty}", "--work-tree=.", *listing)
    ignored = set()
    for path in filter(None, (listed or "").split("\0")):
        if path.endswith("/"):  # another repository, such as a skill that was cloned here
            inner = (root / path).rglob("*")
            ignored |= {file.relative_to(root).as_posix() for file in inner}
        else:
            ignored.add(path)
    return ignored


def _git(folder: Path, *arguments: str) -> str | None:
    """Its output, or None if it failed."""
    import git  # late: it fails on import where git is missing

    status, output, _ = git.Git(folder).execute(
        ["git", "-c", "core.fsmonitor=false", *arguments],
        with_extended_output=True,
        with_exceptions=False,
        stdout_as_string=False,
    )
    return None if status else os.fsdecode(output)
