"""Many TCP connections over one byte stream.

The harness imports this module, and a relay container runs it as a program on its standard
streams. So it uses the standard library alone, and runs on Python 3.7.
"""

from __future__ import annotations

import itertools
import socket
import struct
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

HEADER = struct.Struct("!Ii")  # connection, then a length or one of these:
OPEN = -1
CLOSE = 0
READY = -2
MAX_FRAME = 1 << 16


class Mux:
    """One end of the stream, with its connections by number."""

    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._write = write
        self._lock = threading.Lock()
        self._sockets: dict[int, socket.socket] = {}

    def send(self, number: int, length: int, data: bytes = b"") -> None:
        with self._lock:
            self._write(HEADER.pack(number, length) + data)

    def add(self, number: int, connection: socket.socket, announce: bool = False) -> None:
        self._sockets[number] = connection
        if announce:
            self.send(number, OPEN)
        threading.Thread(target=self._pump, args=(number, connection), daemon=True).start()

    def _pump(self, number: int, connection: socket.socket) -> None:
        with connection, suppress(OSError):
            for data in iter(lambda: connection.recv(MAX_FRAME), b""):
                self.send(number, len(data), data)
        del self._sockets[number]
        with suppress(OSError):
            self.send(number, CLOSE)

    def receive(self, read: Callable[[int], bytes], on_signal: Callable[[int, int], None]) -> None:
        """Deliver frames until the stream ends. `read` returns less than asked only then."""
        while True:
            header = read(HEADER.size)
            if len(header) < HEADER.size:
                return
            number, length = HEADER.unpack(header)
            if length < 0:
                on_signal(number, length)
                continue
            data = read(length)
            connection = self._sockets.get(number)
            with suppress(OSError):
                if connection and data:
                    connection.sendall(data)
                elif connection:
                    connection.shutdown(socket.SHUT_RDWR)


def main(port: int) -> None:
    def write(data: bytes) -> None:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()

    def accept() -> None:
        for number in itertools.count():
            with suppress(OSError, RuntimeError):  # a flood must not end the relay
                connection = listener.accept()[0]
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                mux.add(number, connection, announce=True)

    mux = Mux(write)
    if port:
        listener = socket.socket()
        listener.bind(("127.0.0.1", port))
        listener.listen(256)
        threading.Thread(target=accept, daemon=True).start()
    mux.send(0, READY)
    mux.receive(sys.stdin.buffer.read, lambda number, signal: None)


if __name__ == "__main__":
    main(int(sys.argv[1]))
