"""The order in which an agent ran, read and edited things, also inside one script."""

import math
import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from armslength.activity.step import Step
from armslength.activity.trial_activity import Activity
from armslength.rules.findings import Undecidable, quoted
from armslength.shell.script_parser import first_words_of
from armslength.shell.shell_command import ShellCommand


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
    def shown(self) -> str:
        return quoted(" ".join(self.command.words))

    @property
    def succeeded(self) -> bool | None:
        """None where the script's status does not tell, as in `mypy | tail`."""
        if not self.command.decides_status or self.step.result == "unknown":
            return None
        if self.step.result == "succeeded":
            return True
        deciding = [each for each in self.step.commands if each.decides_status]
        suspects = [each for each in deciding if each.program != "cd"]
        return False if len(suspects) <= 1 else None


class FileUse(NamedTuple):
    """One read or edit of a file. A shell's may be of a folder, or have wildcards."""

    moment: Moment
    path: str
    command: ShellCommand | None  # None for a tool that is no shell


def steps_of(activity: Activity) -> list[Step]:
    """Those that were not refused."""
    if activity.steps is None:
        raise Undecidable("No recorded request shows the agent's steps.")
    return [step for step in activity.steps if step.result != "refused"]


def require_clear(activity: Activity, first: int = 1, last: float = math.inf) -> None:
    """Before concluding that something did not happen in these steps."""
    for step in steps_of(activity):
        if step.is_unclear and first <= step.number <= last:
            raise Undecidable("One of its steps does not show all that it did.", step.number)


def all_runs(activity: Activity) -> Iterator[CommandRun]:
    for step in steps_of(activity):
        for place, command in enumerate(step.commands):
            yield CommandRun(Moment(step.number, place), command, step)


def runs_of(commands: Sequence[str], activity: Activity) -> list[CommandRun]:
    wanted = [first_words_of(command) for command in commands]
    return [run for run in all_runs(activity) if any(map(run.command.starts_with, wanted))]


def reads(activity: Activity) -> list[FileUse]:
    return _in_order(activity, attrgetter("read"), attrgetter("read"))


def edits(activity: Activity) -> list[FileUse]:
    return _in_order(activity, attrgetter("edited"), attrgetter("written"))


def _in_order(
    activity: Activity,
    of_step: Callable[[Step], Sequence[str]],
    of_command: Callable[[ShellCommand], Sequence[str]],
) -> list[FileUse]:
    """Those inside the project."""
    uses = []
    for step in steps_of(activity):
        by_commands = set()
        for place, command in enumerate(step.commands):
            for path in of_command(command):
                uses.append(FileUse(Moment(step.number, place), path, command))
                by_commands.add(path)
        for path in of_step(step):
            if path not in by_commands and step.result != "failed":
                uses.append(FileUse(Moment(step.number, len(step.commands)), path, None))
    return [use for use in uses if not posixpath.isabs(use.path)]
