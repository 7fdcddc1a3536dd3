"""What every sandbox does, and the watchdog that holds commands to their limits from outside."""

import socket
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from types import TracebackType
from typing import Literal, Protocol, Self

from armslength import trees
from armslength.errors import InputError, Interrupted, ServiceFailed, Suspended
from armslength.sandbox.pulse import Pulse
from armslength.study.config import MEGABYTE, Limits, Service
from armslength.study.secret_values import NO_SECRETS, BlankedStream, SecretValues
from armslength.trees import Tree
from armslength.wheels import Wheel

# The same in every sandbox and every arm.
WORKSPACE = "/workspace"
HOME = "/home/agent"
AGENT_FILES = "/agent"
AGENT_BUILD = "/opt/agent"
PACKAGES = "/opt/packages"
SOURCES = "/source"
USER_ID = 1000

KILLED = 128 + 9
NOT_RUNNABLE = (126, 127)  # as a shell reports it
WITH_PACKAGES = ("sh", "-c", f'PATH={PACKAGES}/bin:$PATH; exec "$@"', "sh")
GRACE_S = 10.0
SERVICE_START_S = 60.0
DISK_POLL_S = 2.0
HARMFUL_GAP_S = 5.0  # a suspension in which a command's own time limits may run out
SIGNAL_SPREAD_S = 0.25  # for a signal that goes to many processes to reach them all
MAX_LINE_BYTES = 16 * MEGABYTE

Notify = Callable[[str], None]
ServeConnection = Callable[[socket.socket], None]
Write = Callable[[int, bytes], None]  # to stream 1 or 2
Ending = Literal[
    "exited", "lingered", "stopped", "timeout", "output_limit", "memory_limit", "disk_limit"
]


class Installable(Protocol):
    """A read-only folder to install once and mount: an agent's build, or a task's packages."""

    def cache_name(self, architecture: str) -> str:
        """A name that differs whenever the folder's content does."""

    def fetch(self, architecture: str, notify: Notify) -> Path:
        """The folder on this machine, downloaded if it is not there yet."""


@dataclass(frozen=True)
class ServiceSpec:
    config: Service
    image: str
    files: Tree


@dataclass(frozen=True)
class Login:
    """Whom commands run as, and where. Only a task that is in its image has its own."""

    user: str = f"{USER_ID}:{USER_ID}"
    uid: int = USER_ID
    name: str = "agent"
    home: str = HOME
    workdir: str = WORKSPACE
    path: str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"  # the image's

    @property
    def variables(self) -> dict[str, str]:
        return {"HOME": self.home, "USER": self.name, "LANG": "C.UTF-8"}


@dataclass(frozen=True)
class ImageChanges:
    """How a container differs from its image. Paths are from its root, and untrusted."""

    archive: Path
    deleted: Sequence[str]


@dataclass(frozen=True)
class SandboxSpec:
    image: str  # from Engine.resolve_image
    limits: Limits
    workspace: Tree
    home: Tree = field(default_factory=dict)
    agent_files: Tree = field(default_factory=dict)
    build: Wheel | None = None
    services: Sequence[ServiceSpec] = ()
    gateway: ServeConnection | None = None  # gets each connection made to the gateway's port
    is_grader: bool = False
    packages: Installable | None = None
    sources: Tree = field(default_factory=dict)
    own_login: Login | None = None
    secrets: SecretValues = NO_SECRETS  # set for its commands, and blanked in all that comes out

    @property
    def login(self) -> Login:
        return self.own_login or Login()

    @property
    def read_only(self) -> dict[str, Tree]:
        wanted = {AGENT_FILES: self.agent_files, SOURCES: self.sources}
        return {place: content for place, content in wanted.items() if content}

    @property
    def mounted(self) -> dict[str, Installable]:
        """Read-only, by place. `Engine.install` makes each ready."""
        wanted = {AGENT_BUILD: self.build, PACKAGES: self.packages}
        return {place: content for place, content in wanted.items() if content}


@dataclass(frozen=True)
class Command:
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
    ending: Ending
    exit_code: int
    seconds: float
    suspended_s: float = 0.0  # the longest that anything stood still while it ran

    @property
    def limit(self) -> str | None:
        return None if self.ending in ("exited", "lingered") else self.ending


class Sandbox(ABC):
    """Entering it starts it; leaving it removes all that it made."""

    def __init__(self, spec: SandboxSpec, cancel: threading.Event) -> None:
        self.spec, self._cancel = spec, cancel
        self._cleanup = ExitStack()
        self._last_words: dict[str, Callable[[], str | None]] = {}

    def __enter__(self) -> Self:
        if self._cancel.is_set():
            raise Interrupted
        try:
            self._start()
        except BaseException:
            self._cleanup.close()
            raise
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._remove()

    def _remove(self) -> None:
        self._cleanup.close()

    @abstractmethod
    def put(self, places: Mapping[str, Tree]) -> None:
        """Lay each tree over an absolute directory, owned by the sandbox's user."""

    @abstractmethod
    def stop(self) -> None:
        """End every process but the services'. Files stay, and commands can follow.

        It raises SandboxError if the engine may have spoilt what ran.
        """

    def ended_services(self) -> list[str]:
        return [name for name, words in self._last_words.items() if words() is not None]

    def get(self, path: str, archive: Path, max_bytes: int) -> Tree:
        """Save a file or directory as an archive. The tree is keyed from its last component."""
        with archive.open("wb") as file, closing(self._archive(path)) as chunks:
            for chunk in chunks:
                if file.tell() + len(chunk) > max_bytes:
                    raise trees.TreeTooLarge(f"more than {max_bytes // MEGABYTE} MB")
                file.write(chunk)
        self.spec.secrets.blank_archive(archive)
        return trees.read_archive(archive, trees.MAX_ENTRIES) if archive.stat().st_size else {}

    def get_changes(self, archive: Path, max_bytes: int, skip: Collection[str]) -> ImageChanges:
        """All but what is at or under `skip`."""
        raise NotImplementedError("only an image can be compared with")

    def put_changes(self, changes: ImageChanges, is_wanted: Callable[[str], bool]) -> None:
        raise NotImplementedError("only an image can be compared with")

    def exec(self, command: Command) -> CommandResult:
        """Run in the workspace. When the command ends, so does every process that it started.

        An outcome is the command's own doing. Where something outside may have caused it, this
        raises SandboxError or Interrupted.
        """
        login = command.login or self.spec.login
        env = {**login.variables, **self.spec.secrets.variables, **command.env}
        argv = [*WITH_PACKAGES, *command.argv] if self.spec.packages else command.argv
        started = time.monotonic()
        with (
            _Output(command, self.spec.limits.output_mb * MEGABYTE, self.spec.secrets) as output,
            Pulse(self._is_running) as pulse,
            ThreadPoolExecutor(1) as pool,
        ):
            running = pool.submit(self._run, argv, env, login, command.stdin, output.write)
            try:
                ending = self._watch(command, running, output, pulse, started)
                finished, lost_s, gap_s = time.monotonic(), pulse.lost_s, pulse.longest_gap_s
            finally:
                while not running.done():  # again, if the stop overtook the command's start
                    self.stop()
                    wait([running], 1)
            exit_code = running.result()
        if not ending and exit_code > 128:
            self._cancel.wait(SIGNAL_SPREAD_S)
        if not ending and exit_code and self._cancel.is_set():
            raise Interrupted
        self._check_undisturbed()
        if ending == "lingered":
            finished = output.ended_at or finished
        seconds = max(finished - started - command.excused_s() - lost_s, 0)
        outcome = CommandResult(
            ending or self._diagnose(exit_code, output), exit_code, seconds, gap_s
        )
        if gap_s >= HARMFUL_GAP_S and not self._outlasts_suspension(outcome):
            raise Suspended(gap_s)
        return outcome

    def _watch(
        self,
        command: Command,
        running: Future[int],
        output: "_Output",
        pulse: Pulse,
        started: float,
    ) -> Ending | None:
        """Wait until the command ends by itself, or say why it has to be stopped."""
        next_disk_poll = started + DISK_POLL_S
        while not wait([running], 0.05).done:
            now = time.monotonic()
            deadline = started + command.timeout_s + command.excused_s() + pulse.lost_s
            if self._cancel.is_set():
                raise Interrupted
            if output.overflowed:
                return "output_limit"
            if command.must_stop():
                return "stopped"
            if output.ended_at and now > output.ended_at + GRACE_S:
                return "lingered"
            if now > deadline:
                return "lingered" if output.ended_at else "timeout"
            if now > next_disk_poll:
                if self._disk_is_full():
                    return "disk_limit"
                next_disk_poll = time.monotonic() + DISK_POLL_S
        return None

    def _outlasts_suspension(self, outcome: CommandResult) -> bool:
        """Whether the outcome can be trusted, though timers and connections may have run out."""
        if self.spec.is_grader:  # it can exit 0 with failed tests, and costs nothing to run again
            return False
        if outcome.ending == "exited":
            return outcome.exit_code == 0
        return outcome.ending != "timeout"

    def _diagnose(self, exit_code: int, output: "_Output") -> Ending:
        if output.overflowed:
            return "output_limit"
        if exit_code == KILLED and self._ran_out_of_memory():
            return "memory_limit"
        return "disk_limit" if exit_code and self._disk_is_full() else "exited"

    def _disk_is_full(self) -> bool:
        return self._disk_bytes() >= self.spec.limits.disk_mb * MEGABYTE

    def _await_service(
        self, service: Service, listens: Callable[[], bool], last_words: Callable[[], str | None]
    ) -> None:
        """`last_words` gives the service's output once it has ended, and None until then."""
        deadline = time.monotonic() + SERVICE_START_S
        self._last_words[service.name] = last_words
        while not listens():
            if self._cancel.wait(0.05):
                raise Interrupted
            if (output := last_words()) is not None or time.monotonic() > deadline:
                raise ServiceFailed(
                    f"service '{service.name}' did not listen on port {service.port}. "
                    f"Check its command and port in task.toml. {output or ''}".strip()
                )

    @abstractmethod
    def _start(self) -> None: ...

    @abstractmethod
    def _run(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        login: Login,
        stdin: bytes,
        write: Write,
    ) -> int:
        """Block until the command has ended, and return its exit status."""

    @abstractmethod
    def _archive(self, path: str) -> Generator[bytes, None, None]:
        """A tar stream, empty if the path is not there."""

    @abstractmethod
    def _is_running(self) -> bool:
        """While the sandbox is frozen from outside, this is false or does not return."""

    @abstractmethod
    def _check_undisturbed(self) -> None:
        """Raise SandboxError if the sandbox or a service got a signal from outside."""

    @abstractmethod
    def _disk_bytes(self) -> int: ...

    @abstractmethod
    def _ran_out_of_memory(self) -> bool: ...


class _Output(ExitStack):
    """A command's output files, their common cap, and the time at which it said it was done."""

    def __init__(self, command: Command, max_bytes: int, secrets: SecretValues) -> None:
        super().__init__()
        stdout = self.enter_context(command.stdout.open("wb"))
        stderr = self.enter_context(command.stderr.open("wb")) if command.stderr else stdout
        self._files = {1: stdout, 2: stderr}
        self._blanked = {1: BlankedStream(secrets), 2: BlankedStream(secrets)}
        self.callback(self._finish)
        self._is_last_line = command.is_last_line
        self._room, self._line = max_bytes, bytearray()
        self.ended_at: float | None = None

    @property
    def overflowed(self) -> bool:
        return self._room < 0

    def _store(self, stream: int, data: bytes) -> None:
        self._files[stream].write(data[: max(self._room, 0)])
        self._room -= len(data)

    def _finish(self) -> None:
        for stream, blanked in self._blanked.items():
            self._store(stream, blanked.finish())

    def write(self, stream: int, data: bytes) -> None:
        self._store(stream, self._blanked[stream].feed(data))
        if stream == 1:
            lines, newline, rest = data.rpartition(b"\n")
            if newline:
                last = bytes(self._line + lines).rpartition(b"\n")[2]
                self.ended_at = time.monotonic() if self._is_last_line(last) else None
                self._line.clear()
            self._line += rest[: MAX_LINE_BYTES - len(self._line)]


class Engine(ABC):
    """Makes sandboxes of one kind. Use it in `contextlib.closing`."""

    name: str
    description: str
    architecture: str
    cores: int
    memory_bytes: int

    @abstractmethod
    def resolve_image(self, image: str | Tree | None, setup: Sequence[str] = ()) -> str:
        """Make an image ready, and return a name that cannot move.

        It is the default, a named one, or built from a Dockerfile's folder. Each `setup` command
        runs in it once, as root and with the network.
        """

    def login(self, image: str, user: str, workdir: str) -> Login:
        """In a resolved image. What is empty is as the image has it."""
        raise InputError(f"[container] needs an image, and {self.name} has none. Use Docker.")

    @abstractmethod
    def is_custom(self, image: str) -> bool:
        """Whether the user chose what is in this resolved image."""

    @abstractmethod
    def remove_abandoned(self) -> None:
        """Remove what killed runs left."""

    @abstractmethod
    def install(self, build: Installable) -> None:
        """Make an agent's build, or a task's packages, ready to be mounted."""

    @abstractmethod
    def sandbox(self, spec: SandboxSpec, cancel: threading.Event) -> Sandbox: ...

    @abstractmethod
    def close(self) -> None: ...
