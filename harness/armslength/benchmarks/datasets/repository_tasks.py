"""The parts of a task that is a repository in an image, graded by an official judge."""

import json
import shlex
from collections.abc import Mapping
from typing import Any

from armslength.study.task_files import SOLUTION_FOLDER, SOLUTION_SCRIPT
from armslength.trees import Entry, Tree

ROOM_TO_BUILD = {"disk_mb": 16 << 10, "tree_mb": 8 << 10}  # compilers' caches count as work
# One commit of all that is there, so that a patch has only the agent's work.
FORGET_HISTORY = """\
git ls-files -z --cached --ignored --exclude-standard >/tmp/tracked
rm -rf .git
git init -q
git add --all
xargs -0 git update-index --add --remove -- </tmp/tracked || true
git -c user.name=Developer -c user.email=developer@example.invalid commit -qnm 'Initial commit'
rm /tmp/tracked"""


def in_repository(image: str, workdir: str, commit: str | None = None) -> dict[str, Any]:
    """The settings of a task in an image's repository, which keeps no later history."""
    reset = f"git reset -q --hard {shlex.quote(commit)}\n" if commit else ""
    setup = f"git config --system safe.directory '*'\ncd {workdir}\n{reset}{FORGET_HISTORY}"
    return {"image": image, "setup": setup, "container": {"user": "root", "workdir": workdir}}


def oracle_of(row: Mapping[str, Any], patch: str | None) -> Tree:
    """The row for the judge, and a solution that applies the gold patch."""
    instance = json.dumps(row, indent=1, default=str)
    files = {"official/instance.json": Entry.of(instance.encode())}
    if patch:
        files.update(solution_of(patch.encode()))
    return files


def solution_of(patch: bytes) -> Tree:
    gold = f"{SOLUTION_FOLDER}/gold.patch"
    solve = f"#!/bin/bash\ngit apply {gold} || patch --batch --fuzz=5 -p1 -i {gold}\n"
    return {
        "solution/gold.patch": Entry.of(patch),
        f"solution/{SOLUTION_SCRIPT}": Entry.of(solve.encode()),
    }
