"""The order in which an agent ran, read and edited things, also inside one script."""

import posixpath
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from armslength.activity.step import Step
from armslength.activity.trial_activity import Activity
from armslength.rules.findings import Undecidable, quoted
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
    """One read or edit of a file, or of a whole folder."""

    moment: Moment
    path: str


def steps_of(activity: Activity) -> list[Step]:
    """Those that were not refused."""
    if activity.steps is None:
        raise Undecidable("No recorded request shows the agent's steps.")
    return [step for step in activity.steps if step.result != "refused"]


def all_runs(activity: Activity) -> Iterator[CommandRun]:
    for step in steps_of(activity):
        for place, command in enumerate(step.commands):
            yield CommandRun(Moment(step.number, place), command, step)


def runs_of(commands: Sequence[str], activity: Activity) -> list[CommandRun]:
    wanted = [tuple(shlex.split(command)) for command in commands]
    return [run for run in all_runs(activity) if any(map(run.command.starts_with, wanted))]


def reads(activity: Activity) -> list[FileUse]:
    found: list[FileUse] = []
    for step in steps_of(activity):
        found += _uses(step, step.read, [command.read for command in step.commands])
    return sorted(found)


def edits(activity: Activity) -> list[FileUse]:
    found: list[FileUse] = []
    for step in steps_of(activity):
        found += _uses(step, step.edited, [command.written for command in step.commands])
    return sorted(found)


def _uses(step: Step, paths: Sequence[str], by_command: list[tuple[str, ...]]) -> Iterator[FileUse]:
    """Those inside the project. A command's own paths start elsewhere, so names are compared."""
    places: dict[str, list[int]] = {}
    for place, own_paths in enumerate(by_command):
        for path in own_paths:
            places.setdefault(posixpath.basename(path), []).append(place)
    for path in paths:
        if not posixpath.isabs(path):
            for place in places.get(posixpath.basename(path), [0]):
                yield FileUse(Moment(step.number, place), path)
