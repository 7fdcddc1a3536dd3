"""Process 1 of a bubblewrap sandbox: it starts commands and opens sockets for the harness.

The sandbox's own Python runs this file, so it uses the standard library alone. Requests and
replies are JSON, with file descriptors attached, on a socket that commands do not inherit.
"""

import ctypes
import json
import os
import resource
import select
import signal
import socket
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import NoReturn

CLONE_NEWUSER = 0x10000000
PR_SET_DUMPABLE = 4
PTRACE_CONT = 7
PTRACE_GETSIGINFO = 0x4202
PTRACE_SEIZE = 0x4206
PTRACE_LISTEN = 0x4208
SI_USER = 0
MEMORY_POLL_S = 0.1
ENDING_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)
LIBC = ctypes.CDLL(None)


def is_from_outside(code: int, sender: int) -> bool:
    """The kernel gives no process id for a sender that is outside this namespace."""
    return code == SI_USER and sender == 0


def end_sandbox(number: int) -> NoReturn:
    """Nothing that ran here is a result any more. The harness shows these words."""
    sys.exit(f"it got {signal.Signals(number).name} from outside")


def check_own_signals() -> None:
    for number in ENDING_SIGNALS:
        received = signal.sigtimedwait([number], 0)
        if received and is_from_outside(received.si_code, received.si_pid):
            end_sandbox(number)


def ptrace(request: int, pid: int, data: int = 0) -> bool:
    arguments = ctypes.c_long(request), ctypes.c_long(pid), None, ctypes.c_void_p(data)
    return bool(LIBC.ptrace(*arguments) == 0)


class SignalDetails(ctypes.Structure):
    """The kernel's siginfo_t, on a 64-bit machine."""

    _fields_ = (
        ("number", ctypes.c_int),
        ("errno", ctypes.c_int),
        ("code", ctypes.c_int),
        ("padding", ctypes.c_int),
        ("sender", ctypes.c_int),
        ("rest", ctypes.c_char * 108),
    )


class Tracer:
    """Learns who sends an agent a signal: `pkill claude` on the host looks like its own doing."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.is_attached = False
        self.is_frozen = False
        self.last_was_from_outside = False

    def attach(self) -> None:
        """The kernel allows it only once the program has started."""
        if not self.is_attached:
            self.is_attached = ptrace(PTRACE_SEIZE, self.pid)

    def resume(self, status: int) -> None:
        """A traced process waits for this at each signal, and as it is stopped or continued."""
        number = os.WSTOPSIG(status)
        is_signal = status >> 16 == 0
        self.is_frozen = False
        if is_signal:
            details = SignalDetails(sender=-1)
            ptrace(PTRACE_GETSIGINFO, self.pid, ctypes.addressof(details))
            self.last_was_from_outside = is_from_outside(details.code, details.sender)
            if self.last_was_from_outside and number in ENDING_SIGNALS:
                end_sandbox(number)
            ptrace(PTRACE_CONT, self.pid, number)
        elif number == signal.SIGTRAP:  # it was continued
            ptrace(PTRACE_CONT, self.pid)
        else:  # it was stopped, and stays so
            self.is_frozen = self.last_was_from_outside
            ptrace(PTRACE_LISTEN, self.pid)


def private_bytes(status_lines: Iterable[bytes]) -> int:
    """A process's memory without mapped files, from its /proc/PID/status."""
    total = 0
    for line in status_lines:
        if line.startswith((b"RssAnon", b"RssShmem")):
            total += int(line.split()[1]) * 1024
    return total


class Supervisor:
    """Runs one command at a time, within the limits on processes, memory and disk."""

    def __init__(
        self, workdir: str, processes: int, memory_bytes: int, disks: list[str], disk_bytes: int
    ) -> None:
        self.workdir = workdir
        self.processes = processes
        self.memory_bytes = memory_bytes
        self.disks = disks
        self.disk_bytes = disk_bytes  # 0 if the disks have sizes of their own
        self.most_disk_bytes = 0
        self.command: int | None = None
        self.tracer: Tracer | None = None
        self.status_pipe = -1
        self.ran_out_of_memory = False

    def start(self, argv: list[str], env: dict[str, str], descriptors: list[int]) -> int:
        *streams, self.status_pipe = descriptors
        # What is left on a full disk must still be read out.
        self.most_disk_bytes = max(self.disk_bytes, self.usage()["disk_bytes"])
        self.command = os.fork()
        if not self.command:
            try:
                self.prepare_child(streams)
                os.execvpe(argv[0], argv, env)
            except (OSError, ValueError) as error:
                os.write(2, f"{argv[0]}: {error}\n".encode())
            finally:
                os._exit(127)
        for stream in streams:
            os.close(stream)
        return self.command

    def prepare_child(self, streams: list[int]) -> None:
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        os.closerange(3, 1024)
        os.setsid()
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_NPROC, (self.processes, self.processes))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDING_SIGNALS)
        # With a full queue, the kernel would drop the sender's id from the next signal.
        queued = resource.getrlimit(resource.RLIMIT_SIGPENDING)[0] // 2
        resource.setrlimit(resource.RLIMIT_SIGPENDING, (queued, queued))
        os.chdir(self.workdir)

    def reap(self, stop: bool = False) -> None:
        """Collect ended processes. Once the command has ended, or on request, end them all."""
        exit_code = None
        with suppress(ChildProcessError):
            while True:
                if stop:
                    with suppress(ProcessLookupError):
                        os.kill(-1, signal.SIGKILL)
                pid, status = os.waitpid(-1, 0 if stop else os.WNOHANG)
                if not pid:
                    return
                if os.WIFSTOPPED(status):
                    if self.tracer and pid == self.tracer.pid:
                        self.tracer.resume(status)
                    if not stop:
                        return  # a flood of signals must not keep the harness waiting
                elif pid == self.command:
                    exit_code = os.waitstatus_to_exitcode(status)
                    stop = True
        if exit_code is not None:
            self.report_exit(exit_code)

    def report_exit(self, exit_code: int) -> None:
        check_own_signals()
        status = exit_code if exit_code >= 0 else 128 - exit_code  # a signal, as a shell has it
        with suppress(BrokenPipeError):  # the harness has stopped reading
            os.write(self.status_pipe, b"%d" % status)
        os.close(self.status_pipe)
        self.command = None
        self.tracer = None

    def limit_memory(self) -> None:
        """There is no cgroup here, so do as the kernel would in one: kill the largest."""
        sizes = {}
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError), open(f"/proc/{pid}/status", "rb") as status:
                sizes[int(pid)] = private_bytes(status)
        del sizes[1]
        if sum(sizes.values()) > self.memory_bytes:
            self.ran_out_of_memory = True
            with suppress(ProcessLookupError):
                os.kill(max(sizes, key=sizes.__getitem__), signal.SIGKILL)

    def limit_disk(self) -> None:
        if self.disk_bytes and self.usage()["disk_bytes"] > self.most_disk_bytes:
            self.reap(stop=True)

    def usage(self) -> dict[str, int]:
        disks = map(os.statvfs, self.disks)
        used = sum((disk.f_blocks - disk.f_bfree) * disk.f_frsize for disk in disks)
        return {
            "disk_bytes": used,
            "ran_out_of_memory": self.ran_out_of_memory,
            "is_frozen": bool(self.tracer and self.tracer.is_frozen),
        }

    def answer(self, control: socket.socket) -> None:
        message, descriptors, _, _ = socket.recv_fds(control, 1 << 20, 4)
        if not message:
            sys.exit()  # the harness has gone, and the kernel ends everything with process 1
        request = json.loads(message)
        reply = {}
        opened = []
        try:
            if request["do"] == "start":
                pid = self.start(request["argv"], request["env"], descriptors)
                self.tracer = Tracer(pid) if request["trace"] else None
            elif request["do"] == "stop":
                self.reap(stop=True)
            elif request["do"] == "usage":
                reply = self.usage()
            elif request["do"] == "socket":  # it stays in this network wherever it is used
                opened.append(socket.socket().detach())
            socket.send_fds(control, [json.dumps(reply).encode()], opened)
        finally:
            for descriptor in opened:
                os.close(descriptor)

    def serve(self, control: socket.socket) -> None:
        woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda number, frame: None)
        signal.pthread_sigmask(signal.SIG_BLOCK, ENDING_SIGNALS)  # to be read with their senders
        while True:
            timeout = MEMORY_POLL_S if self.command else None
            ready = select.select([control.fileno(), woken], [], [], timeout)[0]
            check_own_signals()
            if self.tracer:
                self.tracer.attach()
            if woken in ready:
                os.read(woken, 4096)
            self.reap()
            if control.fileno() in ready:
                self.answer(control)
            elif self.command:
                self.limit_memory()
                self.limit_disk()


def count_processes_apart(user: int) -> None:
    """The limit on processes is for one user in one user namespace, where those are allowed."""
    LIBC.prctl(PR_SET_DUMPABLE, 1, 0, 0, 0)  # or root keeps the files below
    if LIBC.unshare(CLONE_NEWUSER) != 0:
        return
    same_id = f"{user} {user} 1"
    for name, text in (("setgroups", "deny"), ("uid_map", same_id), ("gid_map", same_id)):
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)


def main(
    user: int,
    shares_user: bool,
    owned: list[str],
    processes: int,
    memory_bytes: int,
    disks: list[str],
    disk_bytes: int,
) -> None:
    """`owned` has the writable folders, the working directory first."""
    if os.getuid() == 0:
        for directory in owned:
            os.chown(directory, user, user)
        os.setgroups([])
        os.setgid(user)
        os.setuid(user)
    if shares_user:
        count_processes_apart(user)
    LIBC.prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)  # commands cannot trace this process
    os.umask(0o022)
    Supervisor(owned[0], processes, memory_bytes, disks, disk_bytes).serve(socket.socket(fileno=0))


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
