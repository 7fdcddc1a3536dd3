"""A sandbox as bubblewrap namespaces: no daemon, no image, and files in memory."""

import shutil
import socket
import threading
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from armslength.errors import SandboxError
from armslength.sandbox import layout
from armslength.sandbox.archiving import archive_command
from armslength.sandbox.bubblewrap.namespaces import EXIT_STATUS, Namespaces
from armslength.sandbox.bubblewrap.saved_images import UnfinishedImage
from armslength.sandbox.execution import Write
from armslength.sandbox.interface import Sandbox
from armslength.sandbox.sandbox_spec import Login, SandboxSpec, ServeConnection, ServiceSpec
from armslength.study.config import GATEWAY_PORT
from armslength.trees import Tree

MAX_SERVICE_CONNECTIONS = 128
MIN_FREE_BYTES = 1 << 30  # that an install must leave on this machine's disk
MakeNamespaces = Callable[
    [Sequence[str], Mapping[str, Path | Tree], UnfinishedImage | None], Namespaces
]


class BubblewrapSandbox(Sandbox):
    """One set of namespaces for commands, and one for each service, joined by forwarded ports."""

    def __init__(
        self,
        spec: SandboxSpec,
        cancel: threading.Event,
        make_namespaces: MakeNamespaces,
        mounted: Mapping[str, Path],
        find_saved: Callable[[str, str], str | None],
    ) -> None:
        super().__init__(spec, cancel)
        self._make_namespaces = make_namespaces
        self._mounted = mounted
        self._find_saved = find_saved
        self._unfinished: UnfinishedImage | None = None
        self._services: dict[int, Namespaces] = {}  # by port
        self._connection_slots = threading.Semaphore(MAX_SERVICE_CONNECTIONS)

    def _start(self) -> None:
        if self.spec.saving:
            self._unfinished = UnfinishedImage(self.spec.saving)
            self._cleanup.callback(self._unfinished.discard)
        for service in self.spec.services:
            self._start_service(service)
        self._own = self._open_namespaces({**self._mounted, **self.spec.read_only})
        if self.spec.gateway:
            self._listen(self._own, GATEWAY_PORT, self.spec.gateway)
        self.put({layout.WORKSPACE: self.spec.workspace, layout.HOME: self.spec.home})

    def _open_namespaces(self, shown: Mapping[str, Path | Tree]) -> Namespaces:
        """They can reach the services that have started so far."""
        hosts = [service.config.name for service in self.spec.services]
        namespaces = self._make_namespaces(hosts, shown, self._unfinished)
        self._cleanup.callback(namespaces.close)
        for port in self._services:
            self._listen(namespaces, port, partial(self._forward, port))
        return namespaces

    def _start_service(self, service: ServiceSpec) -> None:
        namespaces = self._open_namespaces({})
        config = service.config
        output = bytearray()
        namespaces.put({layout.WORKSPACE: service.files})

        def run() -> None:
            argv = ["sh", "-c", config.command or ""]
            env = Login().variables | config.env
            with suppress(SandboxError):  # closing its namespaces is how a service ends
                for stream, data in namespaces.run(argv, env, []):
                    if stream != EXIT_STATUS:
                        output[:] = (output + data)[-500:]

        def listens() -> bool:
            with namespaces.socket() as probe:
                return probe.connect_ex(("127.0.0.1", config.port)) == 0

        def final_output() -> str | None:
            return None if thread.is_alive() else output.decode(errors="replace")

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        self._await_service(config, listens, final_output)
        self._services[config.port] = namespaces

    def _listen(self, namespaces: Namespaces, port: int, serve: ServeConnection) -> None:
        listener = self._cleanup.enter_context(namespaces.socket())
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
        if self._connection_slots.acquire(blocking=False):
            threading.Thread(target=self._splice, args=(port, client), daemon=True).start()
        else:
            client.close()

    def _splice(self, port: int, client: socket.socket) -> None:
        """Copies both ways between a client and the service on that port."""
        service = self._services[port]
        with client, suppress(OSError, SandboxError), service.socket() as server:
            server.connect(("127.0.0.1", port))
            upward = threading.Thread(target=_copy, args=(client, server), daemon=True)
            upward.start()
            _copy(server, client)
            upward.join()
        self._connection_slots.release()

    def put(self, places: Mapping[str, Tree]) -> None:
        self._own.put(places)

    def stop(self) -> None:
        self._own.ask("stop")

    def save(self) -> str:
        assert self._unfinished and self.spec.saving
        self.stop()
        self._unfinished.finish()
        return str(self._find_saved(self.spec.saving.name, self.spec.image))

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
        for stream, data in self._own.run(argv, env, [stdin], trace=is_agent):
            if stream != EXIT_STATUS:
                write(stream, data)
        return int(data)

    def _archive(self, path: str) -> Generator[bytes, None, None]:
        argv = archive_command(path, self.spec.installed_paths if path == layout.WORKSPACE else ())
        try:
            for stream, data in self._own.run(argv, {}, []):
                if stream == 1:
                    yield data
        finally:
            self.stop()  # the archive may have been left half read
        if int(data):
            raise SandboxError(f"tar could not read {path} in the sandbox")

    def _is_running(self) -> bool:
        all_namespaces = [self._own, *self._services.values()]
        return not any(namespaces.ask("usage")["is_frozen"] for namespaces in all_namespaces)

    def _check_undisturbed(self) -> None:
        # A supervisor ends at a signal from outside, and then asking it raises.
        for namespaces in (self._own, *self._services.values()):
            namespaces.ask("usage")

    def _disk_is_full(self) -> bool:
        if self._unfinished and shutil.disk_usage(self._unfinished.folder).free < MIN_FREE_BYTES:
            return True
        return super()._disk_is_full()

    def _disk_bytes(self) -> int:
        return self._own.ask("usage")["disk_bytes"]

    def _ran_out_of_memory(self) -> bool:
        return bool(self._own.ask("usage")["ran_out_of_memory"])


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)
