"""Relays: containers with no network, whose loopback a trial's containers join.

A relay passes connections to the gateway's port on to the harness, over its attach stream. That
needs no Docker network, published port or bind mount.
"""

import inspect
import socket
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

import docker

from armslength.errors import SandboxError
from armslength.sandbox.docker import connection, mux
from armslength.sandbox.sandbox_spec import SandboxSpec, ServeConnection
from armslength.study.config import GATEWAY_PORT

PROBE = "import socket, sys; socket.create_connection(('127.0.0.1', int(sys.argv[1])), 1)"


class Relay:
    """One relay container, and the harness's end of its stream."""

    def __init__(self, api: docker.APIClient, image: str, hosts: Sequence[str], port: int) -> None:
        self._api = api
        self._ready = threading.Event()
        self._buffer = bytearray()
        self._stderr = b""
        self.serve: ServeConnection | None = None
        self.alive = True
        host = {
            "network_mode": "none",
            "extra_hosts": dict.fromkeys(("sandbox", *hosts), "127.0.0.1"),
            # Else a port that one trial used could still be taken in the next.
            "sysctls": {"net.ipv4.tcp_max_tw_buckets": "0"},
            "cap_drop": ["ALL"],
            "read_only": True,
        }
        with ExitStack() as cleanup:
            self.container = connection.create(
                api,
                image,
                host,
                entrypoint=["python3", "-ISc", inspect.getsource(mux), str(port)],
                user=connection.NOBODY,
                hostname="sandbox",
                stdin_open=True,  # it ends with its input, so it cannot outlive the harness
            )
            cleanup.callback(connection.remove, api, self.container)
            streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
            attachment = connection.ContainerStreams(api.attach_socket(self.container, streams))
            self.hang_up = cleanup.callback(attachment.close)
            self._frames = attachment.frames()
            self._mux = mux.Mux(attachment.send)
            api.start(self.container)
            threading.Thread(target=self._receive, daemon=True).start()
            if not (self._ready.wait(60) and self.alive):
                cause = self._stderr.decode(errors="replace")
                raise SandboxError(f"the relay container did not start: {cause}")
            self.close = cleanup.pop_all().close

    def listens(self, port: int) -> bool:
        probe = self._api.exec_create(self.container, ["python3", "-ISc", PROBE, str(port)])
        self._api.exec_start(probe["Id"])
        return bool(self._api.exec_inspect(probe["Id"])["ExitCode"] == 0)

    def _receive(self) -> None:
        with suppress(OSError, ValueError, *connection.ENGINE_FAILURES):
            self._mux.receive(self._read, self._on_signal)
        self.alive = False
        self._ready.set()

    def _read(self, length: int) -> bytes:
        while len(self._buffer) < length:
            frame = next(self._frames, None)
            if not frame:
                break
            stream, content = frame
            if stream == 1:
                self._buffer += content
            else:
                self._stderr = (self._stderr + content)[-500:]
        data = bytes(self._buffer[:length])
        del self._buffer[:length]
        return data

    def _on_signal(self, number: int, signal: int) -> None:
        serve = self.serve  # another thread may take it away
        if signal == mux.READY:
            self._ready.set()
        elif serve:
            ours, theirs = socket.socketpair()
            self._mux.add(number, ours)
            serve(theirs)
        else:
            self._mux.send(number, mux.CLOSE)


class RelayPool:
    """Lends each relay to one sandbox at a time. A grader never gets one that an agent had."""

    def __init__(self, api: docker.APIClient, image: Callable[[], str]) -> None:
        self._api = api
        self._image = image
        self._lock = threading.Lock()
        self._idle: dict[object, list[Relay]] = defaultdict(list)

    @contextmanager
    def lend(self, spec: SandboxSpec) -> Iterator[Relay]:
        hosts = tuple(service.config.name for service in spec.services)
        port = GATEWAY_PORT if spec.gateway else 0
        kind = (hosts, port, spec.is_grader)
        with self._lock:
            relay = self._idle[kind].pop() if self._idle[kind] else None
        if relay and not relay.alive:
            relay.close()
        if not (relay and relay.alive):
            relay = Relay(self._api, self._image(), hosts, port)
        relay.serve = spec.gateway
        try:
            yield relay
        finally:
            relay.serve = None
            if spec.own_login:  # root could write to its /etc/hosts, for the next trial to read
                relay.alive = False
            with self._lock:
                self._idle[kind].append(relay)

    def close(self) -> None:
        idle = []
        for relays in self._idle.values():
            idle += relays
        self._idle.clear()
        for relay in idle:  # so that they end side by side
            relay.hang_up()
        for relay in idle:
            relay.close()
