"""A sandbox as a Docker container, with one more for each service."""

import threading
import time
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError, NotFound

from armslength import trees
from armslength.errors import Abort, SandboxError
from armslength.sandbox import layout
from armslength.sandbox.archiving import archive_command
from armslength.sandbox.docker import (
    connection,
    container_changes,
    container_files,
    container_settings,
)
from armslength.sandbox.docker.connection import engine_errors
from armslength.sandbox.docker.container_files import rooted
from armslength.sandbox.docker.install_images import commit
from armslength.sandbox.docker.relay import Relay, RelayPool
from armslength.sandbox.docker.service_containers import ServiceContainers
from armslength.sandbox.execution import Write
from armslength.sandbox.interface import ImageChanges, ImageSandbox
from armslength.sandbox.sandbox_spec import Login, SandboxSpec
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


class DockerSandbox(ImageSandbox):
    """A container that runs while a command does, and is stopped to end all of its processes."""

    def __init__(
        self,
        spec: SandboxSpec,
        cancel: threading.Event,
        api: docker.APIClient,
        relays: RelayPool,
        volumes: Mapping[str, str],
        limits: Mapping[str, Any],
        remove_later: Callable[[Callable[[], None]], None],
    ) -> None:
        super().__init__(spec, cancel)
        self._api = api
        self._relays = relays
        self._volumes = volumes
        self._limits = limits  # as Docker takes them
        self._remove_later = remove_later
        self._relay: Relay | None = None
        self._state_lock = threading.RLock()
        self._stopped = True
        self._had_room = False  # the last command could still write to the disk as it ended
        self._services = ServiceContainers(api, self._create)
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
                final_output = partial(self._services.final_output, self._services.start(service))
                listens = partial(self._relay.listens, service.config.port)
                self._await_service(service.config, listens, final_output)
        mounts = container_settings.mounts(self._api, self._volumes, spec.saving)
        # The first process belongs to another user, so a command cannot kill it.
        host = {"cap_drop": ["ALL"], "mounts": mounts}
        config: dict[str, Any] = {"entrypoint": connection.IDLE}
        if spec.own_login:  # it may be root, and install packages
            host |= {"cap_drop": ["NET_RAW", "MKNOD"], "init": False, "security_opt": []}
            config = {"entrypoint": ["sh", "-c", KEEPER], "working_dir": spec.login.workdir}
        self._container = self._create(spec.image, host, user=connection.NOBODY, **config)
        places = {spec.login.home: spec.home}  # which may be the working directory too
        places[spec.login.workdir] = {**places.get(spec.login.workdir, {}), **spec.workspace}
        if spec.saving:
            places |= {layout.PACKAGES: {}, layout.INSTALL_CACHE: {}}
        self._put(places, spec.read_only)

    def _create(self, image: str, host: dict[str, Any], **config: Any) -> str:
        host = {"init": True, **self._limits, **host}
        if self._relay:
            host["network_mode"] = f"container:{self._relay.container}"
        else:
            host |= {"network_mode": "none", "extra_hosts": {"sandbox": "127.0.0.1"}}
            config["hostname"] = "sandbox"
        container = connection.create(self._api, image, host, **config)
        self._cleanup.callback(connection.remove, self._api, container)
        return container

    @engine_errors()
    def put(self, places: Mapping[str, Tree]) -> None:
        self._put(places, {})

    def _put(self, places: Mapping[str, Tree], read_only: Mapping[str, Tree]) -> None:
        tree = rooted(places)
        if self.spec.own_login:
            tree = container_changes.without_present_folders(self._api, self._container, tree)
        owned = {self.spec.login.uid: tree}
        owned[0] = {**owned.get(0, {}), **rooted(read_only)}
        container_files.put(self._api, self._container, owned)

    @engine_errors()
    def save(self) -> str:
        assert self.spec.saving
        self._had_room = True  # or a probe's file would be saved. A full disk fails the commit
        self.stop()
        return commit(self._api, self._container, self.spec.saving.name)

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
        process, frames = self._begin(argv, env, login, stdin)
        with closing(frames):
            for stream, data in frames:
                write(1 if stream == 1 else 2, data)
        exit_code = connection.exit_status(self._api, process)
        self._had_room = not self.spec.own_login and exit_code <= 128
        if exit_code > 128:  # the wrapper may have died before it could end the others
            self.stop()
        return exit_code

    def _begin(
        self, argv: Sequence[str], env: Mapping[str, str], login: Login, stdin: bytes
    ) -> tuple[str, Generator[tuple[int, bytes], None, None]]:
        """Start a command, and return its id and its output."""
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
        return process, attachment.exchange(b"%d\n%b" % (len(stdin), stdin))

    def _archive(self, path: str) -> Generator[bytes, None, None]:
        with engine_errors():
            if path == layout.WORKSPACE and self.spec.installed_paths:
                yield from self._archive_without_installed(path)
                return
            try:
                yield from self._api.get_archive(self._container, path, trees.CHUNK_BYTES)[0]
            except NotFound:
                self._state()  # raises if it is the container that is gone

    def _archive_without_installed(self, path: str) -> Generator[bytes, None, None]:
        """An engine can only give a folder whole, and what is installed may be gigabytes."""
        argv = archive_command(path, self.spec.installed_paths)
        # Official images begin PATH with folders that anyone can write to.
        process, frames = self._begin(argv, {"PATH": Login.path}, Login(workdir="/"), b"")
        has_begun = False
        try:
            with closing(frames):
                for data in (data for stream, data in frames if stream == 1):
                    has_begun = True
                    yield data
            exit_code = connection.exit_status(self._api, process)
            self._had_room = not exit_code
        finally:
            self.stop()  # the archive may have been left half read
        if not has_begun:  # as where the tools are BusyBox's
            installed = self.spec.installed_paths
            yield from container_files.get_without(self._api, self._container, path, installed)
        elif exit_code:
            raise SandboxError(f"tar could not read {path} in the sandbox")

    @engine_errors()
    def _is_running(self) -> bool:
        self._services.look()  # soon, since an engine keeps only its latest events
        ours = [self._container, *self._services.containers]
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

    @engine_errors()
    def _check_undisturbed(self) -> None:
        self._services.look()
        if self._services.one_was_killed:
            raise SandboxError("a service was ended from outside while the trial ran")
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
