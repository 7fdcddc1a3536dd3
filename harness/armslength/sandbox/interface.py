"""What every sandbox does, and the watchdog that holds commands to their limits from outside."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType
from typing import Self

from armslength import trees
from armslength.errors import Interrupted, ServiceFailed, Suspended
from armslength.sandbox.command_output import CommandOutput
from armslength.sandbox.execution import (
    KILLED,
    SIGNAL_SPREAD_S,
    Command,
    CommandResult,
    Ending,
    Write,
)
from armslength.sandbox.heartbeat import Heartbeat
from armslength.sandbox.layout import PACKAGES
from armslength.sandbox.sandbox_spec import Login, SandboxSpec
from armslength.study.config import MEGABYTE, Service
from armslength.trees import Tree

WITH_PACKAGES = ("sh", "-c", f'PATH={PACKAGES}/bin:$PATH; exec "$@"', "sh")
GRACE_S = 10.0
SERVICE_START_S = 60.0
DISK_POLL_S = 2.0
HARMFUL_GAP_S = 5.0  # a suspension in which a command's own time limits may run out


class Sandbox(ABC):
    """An isolated place to run commands. Entering starts it; leaving removes all that it made."""

    def __init__(self, spec: SandboxSpec, cancel: threading.Event) -> None:
        self.spec = spec
        self._cancel = cancel
        self._cleanup = ExitStack()
        self._final_output: dict[str, Callable[[], str | None]] = {}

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

    @abstractmethod
    def save(self) -> str:
        """With `spec.saving`: make an image that has the workspace and PACKAGES as they are now.

        It returns the image's name. No command can follow.
        """

    def ended_services(self) -> list[str]:
        return [name for name, output in self._final_output.items() if output() is not None]

    def get(self, path: str, archive: Path, max_bytes: int) -> Tree:
        """Save a file or directory as an archive. The tree is keyed from its last component."""
        with archive.open("wb") as file, closing(self._archive(path)) as chunks:
            for chunk in chunks:
                if file.tell() + len(chunk) > max_bytes:
                    raise trees.TreeTooLarge(f"more than {max_bytes // MEGABYTE} MB")
                file.write(chunk)
        self.spec.secrets.blank_archive(archive)
        if not archive.stat().st_size:
            return {}
        return trees.read_archive(archive, trees.MAX_ENTRIES)

    def exec(self, command: Command) -> CommandResult:
        """Run in the workspace. When the command ends, so does every process that it started.

        An outcome is the command's own doing. Where something outside may have caused it, this
        raises SandboxError or Interrupted.
        """
        login = command.login or self.spec.login
        env = {**login.variables, **self.spec.secrets.variables, **command.env}
        argv = [*WITH_PACKAGES, *command.argv] if self.spec.packages else command.argv
        max_output_bytes = self.spec.limits.output_mb * MEGABYTE
        started = time.monotonic()
        with (
            CommandOutput(command, max_output_bytes, self.spec.secrets) as output,
            Heartbeat(self._is_running) as heartbeat,
            ThreadPoolExecutor(1) as pool,
        ):
            running = pool.submit(self._run, argv, env, login, command.stdin, output.write)
            try:
                ending = self._watch(command, running, output, heartbeat, started)
                finished = time.monotonic()
                lost_s = heartbeat.lost_s
                gap_s = heartbeat.longest_gap_s
            finally:
                while not running.done():  # again, if the stop overtook the command's start
                    self.stop()
                    wait([running], 1)
            exit_code = running.result()
        if not ending:
            self._check_not_interrupted(exit_code)
        self._check_undisturbed()

        if ending == "lingered":
            finished = output.ended_at or finished
        seconds = max(finished - started - command.excused_s() - lost_s, 0)
        ending = ending or self._diagnose(exit_code, output)
        outcome = CommandResult(ending, exit_code, seconds, suspended_s=gap_s)
        if gap_s >= HARMFUL_GAP_S and not self._outlasts_suspension(outcome):
            raise Suspended(gap_s)
        return outcome

    def _check_not_interrupted(self, exit_code: int) -> None:
        """The signal that ended the command may be on its way to the harness too."""
        if exit_code > 128:
            self._cancel.wait(SIGNAL_SPREAD_S)
        if exit_code and self._cancel.is_set():
            raise Interrupted

    def _watch(
        self,
        command: Command,
        running: Future[int],
        output: CommandOutput,
        heartbeat: Heartbeat,
        started: float,
    ) -> Ending | None:
        """Wait until the command ends by itself, or say why it has to be stopped."""
        next_disk_poll = started + DISK_POLL_S
        while not wait([running], 0.05).done:
            now = time.monotonic()
            deadline = started + command.timeout_s + command.excused_s() + heartbeat.lost_s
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

    def _diagnose(self, exit_code: int, output: CommandOutput) -> Ending:
        if output.overflowed:
            return "output_limit"
        if exit_code == KILLED and self._ran_out_of_memory():
            return "memory_limit"
        if exit_code and self._disk_is_full():
            return "disk_limit"
        return "exited"

    def _disk_is_full(self) -> bool:
        return self._disk_bytes() >= self.spec.limits.disk_mb * MEGABYTE

    def _await_service(
        self, service: Service, listens: Callable[[], bool], final_output: Callable[[], str | None]
    ) -> None:
        """`final_output` gives the service's output once it has ended, and None until then."""
        deadline = time.monotonic() + SERVICE_START_S
        self._final_output[service.name] = final_output
        while not listens():
            if self._cancel.wait(0.05):
                raise Interrupted
            output = final_output()
            if output is not None or time.monotonic() > deadline:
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
        """A tar stream, empty if the path is not there. It lacks `spec.installed_paths`."""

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


@dataclass(frozen=True)
class ImageChanges:
    """How a container differs from its image. Paths are from its root, and untrusted."""

    archive: Path
    deleted: Sequence[str]


class ImageSandbox(Sandbox):
    """A sandbox that is made from an image, so that it can be compared with that image."""

    @staticmethod
    def of(sandbox: Sandbox) -> "ImageSandbox":
        """For a sandbox with a login of its own, which only an engine with images gives."""
        assert isinstance(sandbox, ImageSandbox)
        return sandbox

    @abstractmethod
    def get_changes(self, archive: Path, max_bytes: int, skip: Collection[str]) -> ImageChanges:
        """All changes but those at or under `skip`."""

    @abstractmethod
    def put_changes(self, changes: ImageChanges, is_wanted: Callable[[str], bool]) -> None:
        """Repeat here the changes that another sandbox made to the same image."""
