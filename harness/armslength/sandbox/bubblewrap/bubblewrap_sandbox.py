"""A sandbox as bubblewrap namespaces: no daemon, no image, and files in memory."""

import posixpath
import socket
import threading
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from armslength.errors import SandboxError
from armslength.sandbox import layout
from armslength.sandbox.bubblewrap.namespaces import Namespaces
from armslength.sandbox.execution import Write
from armslength.sandbox.interface import Sandbox
from armslength.sandbox.sandbox_spec import Login, SandboxSpec, ServeConnection, ServiceSpec
from armslength.study.config import GATEWAY_PORT
from armslength.trees import Tree

MAX_SERVICE_CONNECTIONS = 128
# The tar program runs as the sandbox's user, who may have closed files to itself.
ARCHIVE = """chmod u+rX "$1"; cd "$1" && { [ -e "$2" ] || [ -h "$2" ]; } || exit 0
[ -h "$2" ] || chmod -R u+rX "$2"
exec tar --create --format=pax --blocking-factor=1 --file=- "$2"
"""
MakeCell = Callable[[Sequence[str], Mapping[str, Path | Tree]], Namespaces]


class BubblewrapSandbox(Sandbox):
    def __init__(
        self,
        spec: SandboxSpec,
        cancel: threading.Event,
        make_cell: MakeCell,
        mounted: Mapping[str, Path],
    ) -> None:
        super().__init__(spec, cancel)
        self._make_cell, self._mounted = make_cell, mounted
        self._service_cells: dict[int, Namespaces] = {}
        self._connection_slots = threading.Semaphore(MAX_SERVICE_CONNECTIONS)

    def _start(self) -> None:
        for service in self.spec.services:
            self._start_service(service)
        self._cell = self._open_cell({**self._mounted, **self.spec.read_only})
        if self.spec.gateway:
            self._listen(self._cell, GATEWAY_PORT, self.spec.gateway)
        self.put({layout.WORKSPACE: self.spec.workspace, layout.HOME: self.spec.home})

    def _open_cell(self, shown: Mapping[str, Path | Tree]) -> Namespaces:
        """A cell that can reach the services started so far."""
        cell = self._make_cell([service.config.name for service in self.spec.services], shown)
        self._cleanup.callback(cell.close)
        for port in self._service_cells:
            self._listen(cell, port, partial(self._forward, port))
        return cell

    def _start_service(self, service: ServiceSpec) -> None:
        cell = self._open_cell({})
        config = service.config
        output = bytearray()
        cell.put({layout.WORKSPACE: service.files})

        def run() -> None:
            argv = ["sh", "-c", config.command or ""]
            env = Login().variables | config.env
            with suppress(SandboxError):  # closing the cell is how a service ends
                for stream, data in cell.run(argv, env, []):
                    output[:] = (output + data)[-500:] if stream != 3 else output

        def listens() -> bool:
            with cell.socket() as probe:
                return probe.connect_ex(("127.0.0.1", config.port)) == 0

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        self._await_service(
            config, listens, lambda: None if thread.is_alive() else output.decode(errors="replace")
        )
        self._service_cells[config.port] = cell

    def _listen(self, cell: Namespaces, port: int, serve: ServeConnection) -> None:
        listener = self._cleanup.enter_context(cell.socket())
        listener.bind(("127.0.0.1", port))
        listener.listen(256)

        def accept() -> None:
            with suppress(OSError):
                while True:
                    serve(listener.accept()[0])

        thread = threading.Thread(target=accept, daemon=True)
        thread.start()
        self._cleanup.callback(thread.join)
        self._cleanup.callback(listener.shutdown, socket.SHUT_RDWR)

    def _forward(self, port: int, client: socket.socket) -> None:
        def copy(source: socket.socket, target: socket.socket) -> None:
            with suppress(OSError):
                while data := source.recv(1 << 16):
                    target.sendall(data)
            with suppress(OSError):
                target.shutdown(socket.SHUT_WR)

        def splice() -> None:
            service = self._service_cells[port]
            with client, suppress(OSError, SandboxError), service.socket() as server:
                server.connect(("127.0.0.1", port))
                upward = threading.Thread(target=copy, args=(client, server), daemon=True)
                upward.start()
                copy(server, client)
                upward.join()
            self._connection_slots.release()

        if self._connection_slots.acquire(blocking=False):
            threading.Thread(target=splice, daemon=True).start()
        else:
            client.close()

    def put(self, places: Mapping[str, Tree]) -> None:
        self._cell.put(places)

    def stop(self) -> None:
        self._cell.ask("stop")

    def _run(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        login: Login,
        stdin: bytes,
        write: Write,
    ) -> int:
        # Tests are not traced, since debuggers and leak checkers then fail.
        is_agent = self.spec.gateway is not None and not self.spec.is_grader
        for stream, data in self._cell.run(argv, env, [stdin], trace=is_agent):
            if stream != 3:
                write(stream, data)
        return int(data)

    def _archive(self, path: str) -> Generator[bytes, None, None]:
        argv = ["sh", "-c", ARCHIVE, "sh", *posixpath.split(path)]
        try:
            for stream, data in self._cell.run(argv, {}, []):
                if stream == 1:
                    yield data
        finally:
            self.stop()  # the archive may have been left half read
        if int(data):
            raise SandboxError(f"tar could not read {path} in the sandbox")

    def _is_running(self) -> bool:
        cells = [self._cell, *self._service_cells.values()]
        return not any(cell.ask("usage")["is_frozen"] for cell in cells)

    def _check_undisturbed(self) -> None:
        for cell in (self._cell, *self._service_cells.values()):
            cell.ask("usage")  # a supervisor ends at a signal from outside, and then this raises

    def _disk_bytes(self) -> int:
        return self._cell.ask("usage")["disk_bytes"]

    def _ran_out_of_memory(self) -> bool:
        return bool(self._cell.ask("usage")["ran_out_of_memory"])
