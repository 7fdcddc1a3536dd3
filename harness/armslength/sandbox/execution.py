"""A command to run in a sandbox, and how it ended."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from armslength.sandbox.sandbox_spec import Login

KILLED = 128 + 9
NOT_RUNNABLE = (126, 127)  # as a shell reports it
SIGNAL_SPREAD_S = 0.25  # for a signal that goes to many processes to reach them all

Write = Callable[[int, bytes], None]  # to stream 1 or 2
Ending = Literal[
    "exited", "lingered", "stopped", "timeout", "output_limit", "memory_limit", "disk_limit"
]


@dataclass(frozen=True)
class Command:
    """A program to run, where its output goes, and when to stop it."""

    argv: Sequence[str]
    timeout_s: float
    stdout: Path
    stderr: Path | None = None  # None joins it to stdout
    stdin: bytes = b""
    env: Mapping[str, str] = field(default_factory=dict)
    login: Login | None = None  # another than the sandbox's, in a task's own image
    is_last_line: Callable[[bytes], bool] = lambda line: False
    must_stop: Callable[[], bool] = lambda: False
    excused_s: Callable[[], float] = lambda: 0.0  # time that does not count


@dataclass(frozen=True)
class CommandResult:
    """How a command ended. It "lingered" if it printed its last line and did not exit."""

    ending: Ending
    exit_code: int
    seconds: float
    suspended_s: float = 0.0  # the longest that anything stood still while it ran

    @property
    def limit(self) -> str | None:
        return None if self.ending in ("exited", "lingered") else self.ending
