"""A shell command of the user's, with the files that it needs in a sandbox."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from armslength import trees
from armslength.errors import InputError
from armslength.trees import Entry, Tree

PLACE = "/agent"
WORD = re.compile(r"""(?:[^\s'"\\;&|<>()]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+""")
SYSTEM = ("/usr/", "/bin/", "/sbin/", "/dev/", "/proc/", "/etc/")  # the sandbox has its own


@dataclass(frozen=True)
class Program:
    text: str  # to show, with no path of the host's
    command: str
    files: Tree
    ends_in_file: bool


def pack_program(command: str, beside: Path | None = None) -> Program:
    """Each word that names a file here is copied in. So is all of `beside`."""
    if not command.strip():
        raise InputError("The command is empty. Give one such as 'python3 check.py'.")
    if beside and not beside.is_dir():
        raise InputError(f"{beside} is no folder. Name the one that has the command's files.")
    files = dict(trees.read_directory(beside) if beside else {})
    last = -1

    def moved(word: re.Match[str]) -> str:
        nonlocal last
        path = os.path.expanduser("".join(shlex.split(word[0])))
        if path.startswith(SYSTEM) or not os.path.isfile(path):
            return word[0]
        found, last = Path(path).resolve(), word.end()
        is_inside = beside and found.is_relative_to(beside.resolve())
        name = (
            found.relative_to(beside.resolve()).as_posix() if beside and is_inside else found.name
        )
        entry = Entry.of(found.read_bytes(), 0o755)
        if files.get(name, entry).sha256 != entry.sha256:
            raise InputError(f"The command has two files called {name}. Rename one.")
        files[name] = entry
        return shlex.quote(f"{PLACE}/{name}")

    inside = WORD.sub(moved, command := command.strip())
    return Program(
        inside.replace(f"{PLACE}/", ""), inside, trees.overlay(files), last == len(command)
    )
