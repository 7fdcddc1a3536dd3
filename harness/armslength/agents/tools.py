"""What an agent's tools do, and what its own output says of their calls."""

from dataclasses import dataclass
from typing import Any

from armslength.results.step_records import StepResult


@dataclass(frozen=True)
class Tools:
    """How one agent's tool calls look in its requests, or any agent's."""

    # Tools, by what they do.
    shells: tuple[str, ...] = ()
    lasting_shells: tuple[str, ...] = ()  # those whose next call starts where the last one ended
    reading: tuple[str, ...] = ()  # a file, by its path
    editing: tuple[str, ...] = ()  # the same
    patching: tuple[str, ...] = ()
    scripting: tuple[str, ...] = ()  # they run JavaScript that calls other tools
    waiting: tuple[str, ...] = ()  # for a call that is still running
    delegating: tuple[str, ...] = ()  # they end when a subagent does
    others: tuple[str, ...] = ()  # known to run no command and edit no file

    # Their arguments.
    command_arguments: tuple[str, ...] = ()  # a script, or a list of words
    folder_arguments: tuple[str, ...] = ()
    path_arguments: tuple[str, ...] = ()  # a path, or a list of them
    patch_arguments: tuple[str, ...] = ()
    running_arguments: tuple[str, ...] = ()  # the id of what is waited for
    typing_arguments: tuple[str, ...] = ()  # what is sent to its input
    viewing_commands: tuple[str, ...] = ()  # given as its command, an editing tool only reads

    # Regular expressions for their results.
    exit_codes: tuple[str, ...] = ()  # with the code as the one group, which may be empty for 0
    still_running: tuple[str, ...] = ()  # with the id as the one group
    durations: tuple[str, ...] = ()  # with the seconds as the one group
    refusals: tuple[str, ...] = ()  # at the start
    failures: tuple[str, ...] = ()  # at the start, of a tool that is no shell


@dataclass
class ReportedCall:
    """A tool call as the agent's own output has it."""

    tool: str
    arguments: dict[str, Any]
    id: str = ""  # as in its requests
    subagent: str | None = None
    output: str | None = None  # None if it did not end
    result: StepResult = "unknown"
    seconds: float | None = None
