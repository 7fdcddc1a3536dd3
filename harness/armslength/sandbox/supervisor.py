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
from contextlib import suppress

PR_SET_DUMPABLE = 4
MEMORY_POLL_S = 0.1


class Supervisor:
    def __init__(self, processes: int, memory_bytes: int, directories: list[str]) -> None:
        self.processes, self.memory_bytes, self.directories = processes, memory_bytes, directories
        self.command: int | None = None
        self.status_pipe = -1
        self.ran_out_of_memory = False

    def start(self, argv: list[str], env: dict[str, str], descriptors: list[int]) -> None:
        *streams, self.status_pipe = descriptors
        self.command = os.fork()
        if not self.command:
            try:
                for number, stream in enumerate(streams):
                    os.dup2(stream, number)
                os.closerange(3, 1024)
                os.setsid()
                for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
                    signal.signal(ignored, signal.SIG_DFL)
                resource.setrlimit(resource.RLIMIT_NPROC, (self.processes, self.processes))
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                os.chdir(self.directories[0])
                os.execvpe(argv[0], argv, env)
            except (OSError, ValueError) as error:
                os.write(2, f"{argv[0]}: {error}\n".encode())
            finally:
                os._exit(127)
        for stream in streams:
            os.close(stream)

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
                if pid == self.command:
                    exit_code, stop = os.waitstatus_to_exitcode(status), True
        if exit_code is not None:
            status = exit_code if exit_code >= 0 else 128 - exit_code
            with suppress(BrokenPipeError):  # the harness has stopped reading
                os.write(self.status_pipe, b"%d" % status)
            os.close(self.status_pipe)
            self.command = None

    def limit_memory(self) -> None:
        """There is no cgroup here, so do as the kernel would in one: kill the largest."""
        sizes = {}
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError), open(f"/proc/{pid}/status", "rb") as status:
                private = (line for line in status if line.startswith((b"RssAnon", b"RssShmem")))
                sizes[int(pid)] = sum(int(line.split()[1]) * 1024 for line in private)
        del sizes[1]
        if sum(sizes.values()) > self.memory_bytes:
            self.ran_out_of_memory = True
            with suppress(ProcessLookupError):
                os.kill(max(sizes, key=sizes.__getitem__), signal.SIGKILL)

    def usage(self) -> dict[str, int]:
        disks = map(os.statvfs, self.directories)
        used = sum((disk.f_blocks - disk.f_bfree) * disk.f_frsize for disk in disks)
        return {"disk_bytes": used, "ran_out_of_memory": self.ran_out_of_memory}

    def answer(self, control: socket.socket) -> None:
        message, descriptors, _, _ = socket.recv_fds(control, 1 << 20, 4)
        if not message:
            sys.exit()  # the harness has gone, and the kernel ends everything with process 1
        request, reply, opened = json.loads(message), {}, []
        try:
            if request["do"] == "start":
                self.start(request["argv"], request["env"], descriptors)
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
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # process 1 gets only signals that it handles
        while True:
            timeout = MEMORY_POLL_S if self.command else None
            ready = select.select([control.fileno(), woken], [], [], timeout)[0]
            if woken in ready:
                os.read(woken, 4096)
                self.reap()
            if control.fileno() in ready:
                self.answer(control)
            elif self.command:
                self.limit_memory()


def main(user: int, processes: int, memory_bytes: int, directories: list[str]) -> None:
    if os.getuid() == 0:
        for directory in directories:
            os.chown(directory, user, user)
        os.setgroups([])
        os.setgid(user)
        os.setuid(user)
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)  # commands cannot trace this process
    os.umask(0o022)
    Supervisor(processes, memory_bytes, directories).serve(socket.socket(fileno=0))


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
