"""The order in which an agent ran, read and edited things, also inside one script."""

import fnmatch
import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from armslength import trees
from armslength.activity.step import Step
from armslength.shell.shell_command import ShellCommand

SELDOM_FAIL = ("cd", "echo", "popd", "printf", "true")


class Moment(NamedTuple):
    """A place in a trial. Earlier ones sort first."""

    step: int
    command: int  # its place in the step's script


@dataclass(frozen=True)
class CommandRun:
    """A command that the agent ran, or tried to."""

    moment: Moment
    command: ShellCommand
    step: Step

    @property
    def succeeded(self) -> bool | None:
        """None where the script's status does not tell, as in `mypy | tail`."""
        if self.command.missing:
            return False
        if not self.command.decides_status or self.step.result == "unknown":
            return None
        if self.command.is_doubtful:
            return None
        if self.step.result == "succeeded":
            return True
        for later in self.step.commands[self.moment.command + 1 :]:
            if later.decides_status and later.program not in SELDOM_FAIL:
                return None
        return False


class FileUse(NamedTuple):
    """One read or edit of a file. A shell's may be of a folder, or have wildcards."""

    moment: Moment
    path: str
    command: ShellCommand | None  # None for a tool that is no shell

    @property
    def is_doubtful(self) -> bool:
        return bool(self.command and self.command.is_doubtful)


def runs_in(steps: Sequence[Step]) -> Iterator[CommandRun]:
    for step in steps:
        for place, command in enumerate(step.commands):
            yield CommandRun(Moment(step.number, place), command, step)


def reads_in(steps: Sequence[Step]) -> list[FileUse]:
    return _in_order(steps, attrgetter("read"), attrgetter("read"))


def edits_in(steps: Sequence[Step]) -> list[FileUse]:
    """Those that surely happened."""
    edits = _in_order(steps, attrgetter("edited"), attrgetter("written"))
    return [edit for edit in edits if not edit.is_doubtful]


def possible_edits_of(files: Sequence[str], steps: Sequence[Step]) -> Iterator[FileUse]:
    """By commands that write files which they do not name, or that may not have run."""
    for step in steps:
        for place, command in enumerate(step.commands):
            wildcards = command.may_write + (command.written if command.is_doubtful else ())
            for wildcard in wildcards:
                for path in fnmatch.filter(files, wildcard)[:1]:
                    yield FileUse(Moment(step.number, place), path, command)


def edits_of(files: Sequence[str], steps: Sequence[Step]) -> Iterator[tuple[FileUse, list[str]]]:
    """In order, each with those of the files that it may have changed."""
    by_place: dict[str, list[str]] = {}  # the files that a path is, or holds
    for path in files:
        for place in (path, *trees.parents(path)):
            by_place.setdefault(place, []).append(path)
    for edit in edits_in(steps):
        edited = by_place.get(edit.path, [])
        if not edited and "*" in edit.path:
            edited = fnmatch.filter(files, edit.path)
        if edited:
            yield edit, edited


def _in_order(
    steps: Sequence[Step],
    of_step: Callable[[Step], Sequence[str]],
    of_command: Callable[[ShellCommand], Sequence[str]],
) -> list[FileUse]:
    """Those inside the project."""
    uses = []
    for step in steps:
        by_commands = set()
        for place, command in enumerate(step.commands):
            for path in of_command(command):
                uses.append(FileUse(Moment(step.number, place), path, command))
                by_commands.add(path)
        for path in of_step(step):
            if path not in by_commands and step.result != "failed":
                uses.append(FileUse(Moment(step.number, len(step.commands)), path, None))
    return [use for use in uses if not posixpath.isabs(use.path)]
