"""Benchmarks that are rows of a dataset, and whose tasks are repositories in images."""

import json
import shlex
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from armslength.benchmarks.benchmark import Source
from armslength.benchmarks.official_judge import OFFICIAL, Official
from armslength.errors import Abort, InputError
from armslength.external.rows import read_text
from armslength.oracles.scoring import SOLUTION
from armslength.sandbox.engine import Notify
from armslength.storage import scratch_directory
from armslength.study.load_task import SOLVE
from armslength.trees import Entry, Tree

Row = dict[str, Any]
HUB = replace(OFFICIAL["swebench"], driver="datasets")  # whose environment has that library
LOADING_S = 3600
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


def load(judge: Official, request: object, notify: Notify) -> list[Row]:
    """What a benchmark's own package says about its tasks."""
    judge.install(notify)
    with scratch_directory() as scratch:
        try:
            return list(judge.ask("load", request, scratch, threading.Event(), LOADING_S))
        except Abort as failure:
            raise InputError(f"The tasks could not be read. {failure}") from None


def read_rows(source: Source) -> list[Row]:
    path = Path(source.place)
    is_json = path.suffix.lower() in (".json", ".jsonl")
    if not path.exists() and (is_json or len(path.parts) != 2 or path.is_absolute()):
        raise InputError(f"{path} is missing. Name a file of rows, or a dataset as OWNER/NAME.")
    if not is_json:
        place = str(path.resolve()) if path.exists() else source.place
        return load(HUB, {"place": place, "split": source.split or "test"}, source.notify)
    text, rows = read_text(path), list[Row]()
    is_list = text.lstrip().startswith("[")
    for number, line in enumerate([text] if is_list else text.split("\n"), start=1):
        try:
            rows += json.loads(line) if is_list else [json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            where = error.lineno if is_list else number
            raise InputError(
                f"{path}: line {where} is not valid JSON: {error.msg}. Give a list of rows, or "
                "one row on each line."
            ) from None
    if not rows or not all(isinstance(row, dict) for row in rows):
        raise InputError(f"{path} has no rows that are JSON objects. Name the benchmark's file.")
    return rows


def require(rows: Sequence[Row], keys: Iterable[str], source: Source) -> None:
    """Each of the keys must be text in every row."""
    for key in keys:
        for number, row in enumerate(rows, start=1):
            if not isinstance(row.get(key), str):
                raise InputError(
                    f"{source.place}: row {number} has no '{key}' that is text. "
                    "Check that it is this benchmark's file."
                )


def in_repository(image: str, workdir: str, commit: str | None = None) -> dict[str, Any]:
    """The settings of a task in an image's repository, which keeps no later history."""
    reset = f"git reset -q --hard {shlex.quote(commit)}\n" if commit else ""
    setup = f"git config --system safe.directory '*'\ncd {workdir}\n{reset}{FORGET_HISTORY}"
    return {"image": image, "setup": setup, "container": {"user": "root", "workdir": workdir}}


def oracle_of(row: Mapping[str, Any], patch: str | None) -> Tree:
    """The row for the judge, and a solution that applies the gold patch."""
    instance = Entry.of(json.dumps(row, indent=1, default=str).encode())
    return {"official/instance.json": instance, **(solution_of(patch.encode()) if patch else {})}


def solution_of(patch: bytes) -> Tree:
    gold = f"{SOLUTION}/gold.patch"
    solve = f"#!/bin/bash\ngit apply {gold} || patch --batch --fuzz=5 -p1 -i {gold}\n"
    return {"solution/gold.patch": Entry.of(patch), f"solution/{SOLVE}": Entry.of(solve.encode())}
