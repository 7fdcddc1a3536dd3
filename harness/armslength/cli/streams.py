"""Standard streams that outlive their reader, as after `| head` or a lost terminal."""

import errno
import io
import sys
from typing import Any, TextIO

READER_IS_GONE = (errno.EPIPE, errno.EIO, errno.ECONNRESET)  # a pipe, a terminal, a socket


class _Stream(io.FileIO):
    """A file descriptor on which a write still succeeds once nobody reads it."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in READER_IS_GONE:
                raise
            return len(data)


def outlive_readers() -> None:
    """Drop what nobody reads any more, so that a run goes on and stores its results."""
    if sys.stdout is sys.__stdout__ and sys.stdout is not None:
        sys.stdout = _reopened(sys.stdout)
    if sys.stderr is sys.__stderr__ and sys.stderr is not None:
        sys.stderr = _reopened(sys.stderr)


def _reopened(stream: TextIO) -> TextIO:
    stream.flush()
    raw = _Stream(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(
        io.BufferedWriter(raw), stream.encoding, stream.errors, line_buffering=True
    )
