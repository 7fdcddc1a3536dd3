"""A sandbox as a Docker container, with one more for each service."""

import threading
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from typing import Any

import docker
from docker.errors import APIError, NotFound
from docker.types import Mount, Ulimit

from armslength import trees
from armslength.errors import SandboxError
from armslength.sandbox import base, docker_api
from armslength.sandbox.base import Sandbox, SandboxSpec, ServiceSpec, Write
from armslength.sandbox.docker_api import engine_errors
from armslength.sandbox.docker_relay import Relay, RelayPool
from armslength.study.config import MEGABYTE
from armslength.trees import Tree

USER = f"{base.USER_ID}:{base.USER_ID}"
OUR_SIGNAL = 10  # Linux's SIGUSR1, which no engine uses to end a container
# Reading a length first gives the command an end of input without half-closing the connection,
# which TLS and ssh cannot do. It also holds output back until the SDK has handed the socket over.
WRAPPER = 'read n; head -c "$n" | "$@"; status=$?; kill -9 -1 2>/dev/null; exit $status'


def _rooted(places: Mapping[str, Tree], owner: int) -> Iterator[bytes]:
    tree = {}
    for directory, content in places.items():
        tree.update(trees.under(directory.lstrip("/"), content))
    return (chunk for chunk in trees.archive_chunks(tree, owner) if chunk)


class DockerSandbox(Sandbox):
    def __init__(
        self,
        spec: SandboxSpec,
        cancel: threading.Event,
        api: docker.APIClient,
        relays: RelayPool,
        volumes: Mapping[str, str],
    ) -> None:
        super().__init__(spec, cancel)
        self._api, self._relays, self._volumes = api, relays, volumes
        self._relay: Relay | None = None
        self._stopped, self._state_lock = True, threading.RLock()

    @engine_errors()
    def _start(self) -> None:
        spec = self.spec
        if spec.gateway or spec.services:
            self._relay = self._cleanup.enter_context(self._relays.lend(spec))
            for service in spec.services:
                self._start_service(service, self._relay)
        mounts = [
            Mount(at, name, read_only=True, no_copy=True) for at, name in self._volumes.items()
        ]
        # The first process belongs to another user, so a command cannot kill it.
        self._container = self._create(
            spec.image,
            {"cap_drop": ["ALL"], "mounts": mounts},
            entrypoint=["sleep", "2147483647"],
            user=docker_api.NOBODY,
        )
        self.put({base.WORKSPACE: spec.workspace, base.HOME: spec.home})
        if spec.agent_files:
            owned_by_root = _rooted({base.AGENT_FILES: spec.agent_files}, 0)
            self._api.put_archive(self._container, "/", owned_by_root)

    def _create(self, image: str, host: dict[str, Any], **config: Any) -> str:
        limits = self.spec.limits
        disk_bytes = limits.disk_mb * MEGABYTE
        host = {
            "init": True,
            "mem_limit": limits.memory_mb * MEGABYTE,
            "memswap_limit": limits.memory_mb * MEGABYTE,
            "pids_limit": limits.processes,
            "ulimits": [
                Ulimit(name="fsize", soft=disk_bytes, hard=disk_bytes),
                Ulimit(name="core", soft=0, hard=0),
            ],
            **host,
        }
        if self._relay:
            host["network_mode"] = f"container:{self._relay.container}"
        else:
            host |= {"network_mode": "none", "extra_hosts": {"sandbox": "127.0.0.1"}}
            config["hostname"] = "sandbox"
        container = docker_api.create(self._api, image, host, **config)
        self._cleanup.callback(docker_api.remove, self._api, container)
        return container

    def _start_service(self, service: ServiceSpec, relay: Relay) -> None:
        config: dict[str, Any] = {"environment": service.config.env}
        # An image of its own may start as root and change user, as databases do.
        dropped = "NET_RAW" if service.config.image else "ALL"
        if not service.config.image:
            config = {"environment": base.BASE_ENVIRONMENT | service.config.env, "user": USER}
        if command := service.config.command:
            config |= {"entrypoint": ["sh", "-c", command], "working_dir": base.WORKSPACE}
        log = {"type": "json-file", "config": {"max-size": "1m"}}
        container = self._create(
            service.image, {"cap_drop": [dropped], "log_config": log}, **config
        )
        places = {base.WORKSPACE: service.files, base.HOME: {}}
        self._api.put_archive(container, "/", _rooted(places, base.USER_ID))
        self._api.start(container)

        @engine_errors()
        def last_words() -> str | None:
            if self._api.inspect_container(container)["State"]["Running"]:
                return None
            return str(self._api.logs(container, tail=5).decode(errors="replace"))

        self._await_service(service.config, lambda: relay.listens(service.config.port), last_words)

    @engine_errors()
    def put(self, places: Mapping[str, Tree]) -> None:
        self._api.put_archive(self._container, "/", _rooted(places, base.USER_ID))

    @engine_errors()
    def stop(self) -> None:
        with self._state_lock:
            if self._stopped:
                return
            with suppress(APIError):  # it is not running
                self._api.kill(self._container, OUR_SIGNAL)
            status = self._api.wait(self._container, timeout=120)["StatusCode"]
            # The engine restarted or someone else ended it: that is no result of the command.
            if status != 128 + OUR_SIGNAL or (self._relay and not self._relay.alive):
                raise SandboxError("a container ended from outside while the trial ran")
            self._stopped = True
            # Nor is a failure to write, where it was the engine's disk that was full.
            self.put({"/.armslength": {"room": trees.Entry.of(bytes(1 << 16))}})

    @engine_errors()
    def _run(self, argv: Sequence[str], env: Mapping[str, str], stdin: bytes, write: Write) -> int:
        with self._state_lock:
            if self._stopped:
                self._api.start(self._container)
                self._stopped = False
            process = self._api.exec_create(
                self._container,
                ["sh", "-c", WRAPPER, "sh", *argv],
                stdin=True,
                user=USER,
                workdir=base.WORKSPACE,
                environment=dict(env),
            )["Id"]
            attachment = docker_api.Attachment(self._api.exec_start(process, socket=True))

        def feed() -> None:
            with suppress(OSError):  # the command may end without reading
                attachment.send(b"%d\n%b" % (len(stdin), stdin))

        with closing(attachment):
            threading.Thread(target=feed, daemon=True).start()
            with suppress(ConnectionResetError):  # unread input resets it; the status decides
                for stream, data in attachment.frames():
                    write(1 if stream == 1 else 2, data)
        while (state := self._api.exec_inspect(process))["Running"]:
            time.sleep(0.02)
        exit_code = base.KILLED if state["ExitCode"] is None else int(state["ExitCode"])
        if exit_code > 128:  # the wrapper may have died before it could end the others
            self.stop()
        return exit_code

    def _archive(self, path: str) -> Generator[bytes, None, None]:
        with engine_errors():
            try:
                yield from self._api.get_archive(self._container, path, trees.CHUNK_BYTES)[0]
            except NotFound:
                self._state()  # raises if it is the container that is gone

    @engine_errors()
    def _disk_bytes(self) -> int:
        listed = self._api.containers(all=True, size=True, filters={"id": self._container})
        return sum(int(container.get("SizeRw", 0)) for container in listed)

    @engine_errors()
    def _ran_out_of_memory(self) -> bool:
        return bool(self._state()["OOMKilled"])

    def _state(self) -> dict[str, Any]:
        return dict(self._api.inspect_container(self._container)["State"])
