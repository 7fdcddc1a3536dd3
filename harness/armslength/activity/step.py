"""One thing that an agent did."""

from dataclasses import dataclass, replace
from typing import Self

from armslength.activity.tried_commands import tried_commands
from armslength.results.step_records import StepResult
from armslength.shell.shell_command import ShellCommand


@dataclass(frozen=True)
class Step:
    """A tool call of the agent or of a subagent. A refused one ran, read and edited nothing."""

    number: int  # from 1
    turn: int  # which of the model's answers asked for it, from 1
    tool: str
    text: str  # the script, the path or the arguments, for people
    result: StepResult
    output: str = ""
    commands: tuple[ShellCommand, ...] = ()
    read: tuple[str, ...] = ()  # paths from the project's root; absolute, if outside it
    edited: tuple[str, ...] = ()  # the same: by an editing tool, a patch or the shell
    seconds: float | None = None
    subagent: str | None = None  # the same in all the steps of one
    # It may have run, read or edited more than is listed, so it cannot show that anything was not.
    is_unclear: bool = False

    def with_commands(self, commands: tuple[ShellCommand, ...]) -> Self:
        """Those of a whole script that it tried, and what they read and edit."""
        commands = tried_commands(commands, self.result == "failed", self.output)
        read = list(self.read)
        edited = list(self.edited)
        is_unclear = self.is_unclear
        for command in commands:
            read += command.read
            edited += command.written
            is_unclear |= "$" in command.program
        return replace(
            self,
            commands=commands,
            read=tuple(dict.fromkeys(read)),
            edited=tuple(dict.fromkeys(edited)),
            is_unclear=is_unclear,
        )
