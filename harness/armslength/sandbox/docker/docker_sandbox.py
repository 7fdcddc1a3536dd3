"""A sandbox as a Docker container, with one more for each service."""

import threading
import time
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError, NotFound
from docker.types import Mount, Ulimit

from armslength import trees
from armslength.errors import Abort, SandboxError
from armslength.sandbox import execution, layout
from armslength.sandbox.docker import connection, container_changes
from armslength.sandbox.docker.connection import engine_errors
from armslength.sandbox.docker.relay import Relay, RelayPool
from armslength.sandbox.execution import Write
from armslength.sandbox.interface import ImageChanges, ImageSandbox
from armslength.sandbox.sandbox_spec import Login, SandboxSpec, ServiceSpec
from armslength.study.config import MEGABYTE
from armslength.trees import Tree

OUR_SIGNAL = 10  # Linux's SIGUSR1, which no engine uses to end a container
# Reading a length first gives the command an end of input without half-closing the connection,
# which TLS and ssh cannot do. It also holds output back until the SDK has handed the socket over.
WRAPPER = 'read n; head -c "$n" | "$@"; status=$?; kill -9 -1 2>/dev/null; %s; exit $status'
# Far quicker than putting a file, which then only has to tell whose fault a failure is.
HAS_ROOM = "{ printf %65536s >/tmp/.room && rm /tmp/.room; } 2>/dev/null || status=255"
# As process 1, not even root can kill it from inside.
KEEPER = f"trap 'exit {128 + OUR_SIGNAL}' USR1; while :; do sleep 2147483647 & wait; done"
LONGEST_PAUSE_S = 60.0
ENDED_FROM_OUTSIDE = "a container was ended from outside while the trial ran"


def _rooted(places: Mapping[str, Tree]) -> Tree:
    """One tree from the container's root."""
    tree = {}
    for directory, content in places.items():
        tree.update(trees.under(directory, content))
    return {path.lstrip("/"): entry for path, entry in tree.items() if path != "/"}


def _chunks(by_owner: Mapping[int, Tree]) -> Iterator[bytes]:
    """One archive, since each costs an engine far more than its bytes."""
    for owner, tree in by_owner.items():
        yield from filter(None, trees.member_chunks(tree, owner))
    yield trees.ARCHIVE_END


class DockerSandbox(ImageSandbox):
    """A container that runs while a command does, and is stopped to end all of its processes."""

    def __init__(
        self,
        spec: SandboxSpec,
        cancel: threading.Event,
        api: docker.APIClient,
        relays: RelayPool,
        volumes: Mapping[str, str],
        remove_later: Callable[[Callable[[], None]], None],
    ) -> None:
        super().__init__(spec, cancel)
        self._api = api
        self._relays = relays
        self._volumes = volumes
        self._remove_later = remove_later
        self._relay: Relay | None = None
        self._state_lock = threading.RLock()
        self._stopped = True
        self._had_room = False  # the last command could still write to the disk as it ended
        self._services: list[str] = []
        self._ended_services: set[str] = set()
        self._paused_since: float | None = None
        self._disturbance: str | None = None

    def _remove(self) -> None:
        """The next trial need not wait for it, unless something may still be running."""
        is_quiet = not self.spec.services and (self._stopped or not self.spec.gateway)
        if is_quiet:
            self._remove_later(self._cleanup.close)
        else:
            self._cleanup.close()

    @engine_errors()
    def _start(self) -> None:
        spec = self.spec
        # Joining a relay's loopback takes an engine half as long as making a new one.
        if spec.gateway or spec.services or (spec.is_grader and not spec.own_login):
            self._relay = self._cleanup.enter_context(self._relays.lend(spec))
            for service in spec.services:
                self._start_service(service, self._relay)
        mounts = [
            Mount(at, name, read_only=True, no_copy=True) for at, name in self._volumes.items()
        ]
        # The first process belongs to another user, so a command cannot kill it.
        host = {"cap_drop": ["ALL"], "mounts": mounts}
        config: dict[str, Any] = {"entrypoint": ["sleep", "2147483647"]}
        if spec.own_login:  # it may be root, and install packages
            host |= {"cap_drop": ["NET_RAW", "MKNOD"], "init": False, "security_opt": []}
            config = {"entrypoint": ["sh", "-c", KEEPER], "working_dir": spec.login.workdir}
        self._container = self._create(spec.image, host, user=connection.NOBODY, **config)
        places = {spec.login.home: spec.home}  # which may be the working directory too
        places[spec.login.workdir] = {**places.get(spec.login.workdir, {}), **spec.workspace}
        self._put(places, spec.read_only)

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
        if limits.cpus:  # unlike nano_cpus, a quota may be more than the engine has
            host |= {"cpu_period": 100_000, "cpu_quota": round(limits.cpus * 100_000)}
        if self._relay:
            host["network_mode"] = f"container:{self._relay.container}"
        else:
            host |= {"network_mode": "none", "extra_hosts": {"sandbox": "127.0.0.1"}}
            config["hostname"] = "sandbox"
        container = connection.create(self._api, image, host, **config)
        self._cleanup.callback(connection.remove, self._api, container)
        return container

    def _start_service(self, service: ServiceSpec, relay: Relay) -> None:
        config: dict[str, Any] = {"environment": service.config.env}
        # An image of its own may start as root and change user, as databases do.
        dropped = "NET_RAW" if service.config.has_own_image else "ALL"
        if not service.config.has_own_image:
            usual = Login()
            config = {"environment": usual.variables | service.config.env, "user": usual.user}
        command = service.config.command
        if command:
            config |= {"entrypoint": ["sh", "-c", command], "working_dir": layout.WORKSPACE}
        log = {"type": "json-file", "config": {"max-size": "1m"}}
        container = self._create(
            service.image, {"cap_drop": [dropped], "log_config": log}, **config
        )
        places = {layout.WORKSPACE: service.files, layout.HOME: {}}
        self._api.put_archive(container, "/", _chunks({layout.USER_ID: _rooted(places)}))
        self._api.start(container)
        self._services.append(container)

        @engine_errors()
        def final_output() -> str | None:
            if self._api.inspect_container(container)["State"]["Running"]:
                return None
            return str(self._api.logs(container, tail=5).decode(errors="replace"))

        self._await_service(
            service.config, lambda: relay.listens(service.config.port), final_output
        )

    @engine_errors()
    def put(self, places: Mapping[str, Tree]) -> None:
        self._put(places, {})

    def _put(self, places: Mapping[str, Tree], read_only: Mapping[str, Tree]) -> None:
        tree = _rooted(places)
        if self.spec.own_login:
            tree = container_changes.without_present_folders(self._api, self._container, tree)
        owned = {self.spec.login.uid: tree}
        owned[0] = {**owned.get(0, {}), **_rooted(read_only)}
        self._api.put_archive(self._container, "/", _chunks(owned))

    def save(self) -> str:
        raise SandboxError("a container cannot be saved yet")

    @engine_errors()
    def get_changes(self, archive: Path, max_bytes: int, skip: Collection[str]) -> ImageChanges:
        ours = ("/.armslength", *self._volumes, *self.spec.read_only)
        skipped = [path.lstrip("/") for path in (*skip, *ours)]
        try:
            found = container_changes.capture(
                self._api, self._container, archive, max_bytes, skipped
            )
            self.spec.secrets.blank_archive(archive)
        except BaseException:
            archive.unlink(missing_ok=True)  # what it has so far is not blanked
            raise
        return found

    @engine_errors()
    def put_changes(self, changes: ImageChanges, is_wanted: Callable[[str], bool]) -> None:
        deleted = [f"/{path}" for path in changes.deleted if is_wanted(path)]
        if deleted:
            listed = "\0".join(deleted).encode()
            root = Login("0", workdir="/")
            if self._run(["xargs", "-0", "rm", "-rf"], {}, root, listed, lambda *_: None):
                raise Abort("no_verdict", "what the agent deleted could not be deleted again")
        chunks = container_changes.chunks(changes.archive, is_wanted)
        self._api.put_archive(self._container, "/", chunks)

    @engine_errors()
    def stop(self) -> None:
        with self._state_lock:
            if self._stopped:
                return
            if self._paused_since is not None:
                self._end_paused()
            with suppress(APIError):  # it is not running
                self._api.kill(self._container, OUR_SIGNAL)
            status = self._api.wait(self._container, timeout=120)["StatusCode"]
            # The engine restarted or someone else ended it: that is no result of the command.
            if status != 128 + OUR_SIGNAL or (self._relay and not self._relay.alive):
                raise SandboxError(self._disturbance or ENDED_FROM_OUTSIDE)
            self._stopped = True
            # Nor is a failure to write, where it was the engine's disk that was full.
            if not self._had_room:
                self.put({"/.armslength": {"room": trees.Entry.of(bytes(1 << 16))}})

    @engine_errors()
    def _run(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        login: Login,
        stdin: bytes,
        write: Write,
    ) -> int:
        with self._state_lock:
            if self._stopped:
                self._api.start(self._container)
                self._stopped = False
            self._had_room = False
            checks_room = not self.spec.own_login  # a task's own image may have /tmp closed
            wrapper = WRAPPER % (HAS_ROOM if checks_room else ":")
            process = self._api.exec_create(
                self._container,
                ["sh", "-c", wrapper, "sh", *argv],
                stdin=True,
                user=login.user,
                workdir=login.workdir,
                environment=dict(env),
            )["Id"]
            attachment = connection.ContainerStreams(self._api.exec_start(process, socket=True))

        def feed() -> None:
            with suppress(OSError):  # the command may end without reading
                attachment.send(b"%d\n%b" % (len(stdin), stdin))

        with closing(attachment):
            threading.Thread(target=feed, daemon=True).start()
            with suppress(ConnectionResetError):  # unread input resets it; the status decides
                for stream, data in attachment.frames():
                    write(1 if stream == 1 else 2, data)
        exit_code = self._wait_for_exit(process)
        self._had_room = checks_room and exit_code <= 128
        if exit_code > 128:  # the wrapper may have died before it could end the others
            self.stop()
        return exit_code

    def _wait_for_exit(self, process: str) -> int:
        state = self._api.exec_inspect(process)
        while state["Running"]:
            time.sleep(0.02)
            state = self._api.exec_inspect(process)
        if state["ExitCode"] is None:
            return execution.KILLED
        return int(state["ExitCode"])

    def _archive(self, path: str) -> Generator[bytes, None, None]:
        with engine_errors():
            try:
                yield from self._api.get_archive(self._container, path, trees.CHUNK_BYTES)[0]
            except NotFound:
                self._state()  # raises if it is the container that is gone

    @engine_errors()
    def _is_running(self) -> bool:
        self._look_at_services()  # soon, since an engine keeps only its latest events
        ours = [self._container, *self._services]
        if self._relay:
            ours.append(self._relay.container)
        if not self._api.containers(filters={"id": ours, "status": "paused"}):
            self._paused_since = None
            return True
        if self._paused_since is None:
            self._paused_since = time.monotonic()
        if time.monotonic() - self._paused_since > LONGEST_PAUSE_S:
            self._end_paused()
        return False

    def _end_paused(self) -> None:
        """A paused container heeds no other signal."""
        self._disturbance = "a container was paused from outside while the trial ran"
        if self._relay:
            self._relay.alive = False  # it may be the one, and must not be lent again
        with suppress(APIError):  # it is not running
            self._api.kill(self._container)

    def _look_at_services(self) -> None:
        """One that ends by itself may be the agent's doing. The engine knows who ended it."""
        for container in self._services:
            state = self._api.inspect_container(container)["State"]
            if state["Running"] or container in self._ended_services:
                continue
            if connection.was_killed(self._api, container, state):
                self._disturbance = "a service was ended from outside while the trial ran"
            self._ended_services.add(container)

    @engine_errors()
    def _check_undisturbed(self) -> None:
        self._look_at_services()
        if self._disturbance:
            raise SandboxError(self._disturbance)
        if self._relay and not self._relay.alive:
            raise SandboxError(ENDED_FROM_OUTSIDE)

    @engine_errors()
    def _disk_bytes(self) -> int:
        listed = self._api.containers(all=True, size=True, filters={"id": self._container})
        return sum(int(container.get("SizeRw", 0)) for container in listed)

    @engine_errors()
    def _ran_out_of_memory(self) -> bool:
        return bool(self._state()["OOMKilled"])

    def _state(self) -> dict[str, Any]:
        return dict(self._api.inspect_container(self._container)["State"])
