"""A shell command of the user's, with the files that it needs in a sandbox."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from armslength import trees
from armslength.errors import InputError
from armslength.trees import Entry, Tree

PLACE = "/agent"
WORD = re.compile(r"""(?:[^\s'"\\;&|<>()]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+""")
FIRST_SCRIPT = re.compile(r"(?:(?:python3?|bash|sh|node|ruby|perl) +)?([\w.~/-]+)(?!\S)")
SYSTEM = ("/usr/", "/bin/", "/sbin/", "/dev/", "/proc/", "/etc/")  # the sandbox has its own


@dataclass(frozen=True)
class Program:
    """A command whose paths are those of the sandbox, and the files that it names."""

    text: str  # to show, with no path of the host's
    command: str
    files: Tree
    ends_in_file: bool
    sources: Sequence[Path]  # where the files that it names are on this machine


def pack_program(command: str, beside: Path | None = None) -> Program:
    """Each word that names a file here is copied in. So is all of `beside`."""
    command = command.strip()
    if not command:
        raise InputError("The command is empty. Give one such as 'python3 check.py'.")
    if beside and not beside.is_dir():
        raise InputError(f"{beside} is no folder. Name the one that has the command's files.")
    files = dict(trees.read_directory(beside) if beside else {})
    in_sandbox = ""
    position = 0
    sources = []
    for word in WORD.finditer(command):
        path = os.path.expanduser("".join(shlex.split(word[0])))
        if path.startswith(SYSTEM) or not os.path.isfile(path):
            continue
        source = Path(path).resolve()
        sources.append(source)
        name = _add_file(source, beside, files)
        in_sandbox += command[position : word.start()] + shlex.quote(f"{PLACE}/{name}")
        position = word.end()
    in_sandbox += command[position:]
    return Program(
        text=in_sandbox.replace(f"{PLACE}/", ""),
        command=in_sandbox,
        files=trees.overlay(files),
        ends_in_file=position == len(command),
        sources=sources,
    )


def _add_file(path: Path, beside: Path | None, files: dict[str, Entry]) -> str:
    """It returns the file's name in the sandbox."""
    name = path.name
    if beside and path.is_relative_to(beside.resolve()):
        name = path.relative_to(beside.resolve()).as_posix()
    entry = Entry.of(path.read_bytes(), 0o755)
    if name in files and files[name].sha256 != entry.sha256:
        raise InputError(f"The command has two files called {name}. Rename one.")
    files[name] = entry
    return name
