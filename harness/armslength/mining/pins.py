"""A file of pins: the commits that the user chose as tasks, with one id on each line."""

import re
from collections.abc import Iterable
from pathlib import Path

from armslength.errors import InputError
from armslength.mining.candidate import Candidate
from armslength.mining.history import Change, History
from armslength.mining.mining_options import MiningOptions
from armslength.study.parsing import read_user_text
from armslength.study.task_files import PINS_FILE

NO_ORACLE_MARK = "# no-oracle"  # a line that says what kind of tasks the commits are for
COMMIT_ID = re.compile(r"[0-9a-fA-F]{7,40}")


def find_pins(history: History) -> Path | None:
    """The repository's own file, if it has one."""
    path = history.root / PINS_FILE
    return path if path.exists() else None


def wants_no_oracle(options: MiningOptions, history: History) -> bool:
    """By the flag, or by the pins, unless a flag asks for tests."""
    path = options.pins or find_pins(history)
    if options.no_oracle or not path or options.test_command or options.whole_suite:
        return options.no_oracle
    return NO_ORACLE_MARK in map(str.strip, read_user_text(path).splitlines())


def read_pins(path: Path, history: History) -> list[Change]:
    changes = {}
    for line in read_user_text(path).splitlines():
        words = line.partition("#")[0].split()
        if not words:
            continue
        name, *subject = words  # as `git log --oneline` has it
        if not COMMIT_ID.fullmatch(name) or any(map(COMMIT_ID.fullmatch, subject[:1])):
            raise InputError(
                f"{path}: {' '.join(words)[:60]!r} is not a commit id. Put one id on each line."
            )
        change = history.change(history.commit(name))
        if not change:
            raise InputError(
                f"{path}: commit {name} has no parent in this clone. Remove it from the file, or "
                "if the clone is shallow, run `git fetch --unshallow`."
            )
        changes[change.commit.hexsha] = change
    if not changes:
        raise InputError(f"{path} names no commit. Put one id on each line, or delete the file.")
    return list(changes.values())


def format_pins(candidates: Iterable[Candidate], has_oracle: bool) -> str:
    lines = [] if has_oracle else [NO_ORACLE_MARK]
    lines += [f"{each.commit_id}  # {each.subject[:70]}" for each in candidates]
    return "".join(f"{line}\n" for line in lines)
