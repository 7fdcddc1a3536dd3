"""Stores what a command prints, with secrets blanked and up to a limit."""

import time
from contextlib import ExitStack

from armslength.sandbox.execution import Command
from armslength.study.config import MEGABYTE
from armslength.study.secret_values import BlankedStream, SecretValues

MAX_LINE_BYTES = 16 * MEGABYTE


class CommandOutput(ExitStack):
    """A command's output files, their common cap, and the time at which it said it was done."""

    def __init__(self, command: Command, max_bytes: int, secrets: SecretValues) -> None:
        super().__init__()
        stdout = self.enter_context(command.stdout.open("wb"))
        stderr = self.enter_context(command.stderr.open("wb")) if command.stderr else stdout
        self._files = {1: stdout, 2: stderr}
        self._blanked = {1: BlankedStream(secrets), 2: BlankedStream(secrets)}
        self.callback(self._finish)
        self._is_last_line = command.is_last_line
        self._bytes_left = max_bytes
        self._unfinished_line = bytearray()
        self.ended_at: float | None = None

    @property
    def overflowed(self) -> bool:
        return self._bytes_left < 0

    def write(self, stream: int, data: bytes) -> None:
        self._store(stream, self._blanked[stream].feed(data))
        if stream == 1:
            self._watch_for_last_line(data)

    def _watch_for_last_line(self, data: bytes) -> None:
        lines, newline, rest = data.rpartition(b"\n")
        if newline:
            latest_line = bytes(self._unfinished_line + lines).rpartition(b"\n")[2]
            self.ended_at = time.monotonic() if self._is_last_line(latest_line) else None
            self._unfinished_line.clear()
        self._unfinished_line += rest[: MAX_LINE_BYTES - len(self._unfinished_line)]

    def _store(self, stream: int, data: bytes) -> None:
        self._files[stream].write(data[: max(self._bytes_left, 0)])
        self._bytes_left -= len(data)

    def _finish(self) -> None:
        for stream, blanked in self._blanked.items():
            self._store(stream, blanked.finish())
