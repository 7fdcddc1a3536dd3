"""One set of bubblewrap namespaces, driven through the supervisor inside it."""

import inspect
import json
import os
import secrets
import selectors
import socket
import subprocess
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from armslength import trees
from armslength.errors import PutRefused, SandboxError
from armslength.sandbox import execution, layout
from armslength.sandbox.bubblewrap import supervisor
from armslength.sandbox.bubblewrap.toolchain import PATH, Toolchain, read_only
from armslength.storage import scratch_directory
from armslength.study.config import MEGABYTE, Limits
from armslength.trees import Entry, Tree

WRITABLE = (layout.WORKSPACE, layout.HOME, "/tmp", "/var/tmp", "/dev/shm")
SPARE_USER_IDS = range(61184, 65520)  # what systemd keeps free for short-lived users
SUPERVISOR = inspect.getsource(supervisor)


def isolation() -> tuple[list[str], int]:
    """Bubblewrap's arguments for new namespaces, and the user that commands will run as."""
    arguments = ["--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts"]
    arguments += ["--unshare-cgroup-try", "--hostname", "sandbox", "--new-session", "--as-pid-1"]
    if os.getuid():
        user = str(layout.USER_ID)
        return [*arguments, "--unshare-user", "--uid", user, "--gid", user], layout.USER_ID
    # Root in a user namespace would still own root's files and escape the limit on processes,
    # so the supervisor keeps just enough power to become a user of its own.
    arguments += ["--cap-drop", "ALL"]
    for capability in ("CAP_SETUID", "CAP_SETGID", "CAP_CHOWN"):
        arguments += ["--cap-add", capability]
    return arguments, secrets.choice(SPARE_USER_IDS)


class Namespaces:
    def __init__(
        self,
        bwrap: Path,
        toolchain: Toolchain,
        limits: Limits,
        hosts: Sequence[str],
        shown: Mapping[str, Path | Tree],
    ) -> None:
        namespaces, user = isolation()
        account = f"agent:x:{user}:{user}::{layout.HOME}:/bin/bash"
        settings = {
            "/etc/passwd": f"root:x:0:0::/root:/bin/sh\n{account}\n",
            "/etc/group": f"root:x:0:\nagent:x:{user}:\n",
            "/etc/hosts": f"127.0.0.1 localhost sandbox {' '.join(hosts)}\n::1 localhost\n",
        }
        self._lock = threading.Lock()
        with ExitStack() as cleanup:
            scratch = cleanup.enter_context(scratch_directory())
            arguments = [str(bwrap), *namespaces, "--proc", "/proc", "--dev", "/dev"]
            for directory in WRITABLE:
                size = str(limits.disk_mb * MEGABYTE)
                arguments += ["--size", size, "--tmpfs", directory]
            arguments += toolchain.mounts
            generated = {path[1:]: Entry.of(text.encode()) for path, text in settings.items()}
            for target, source in shown.items():
                if not isinstance(source, Path):
                    generated |= trees.under(target[1:], source)
            trees.write_directory(generated, scratch)
            for target in (*settings, *shown):
                source = shown.get(target, {})
                source = source if isinstance(source, Path) else scratch / target[1:]
                arguments += read_only(source, target)
            options = json.dumps([user, limits.processes, limits.memory_mb * MEGABYTE, WRITABLE])
            arguments += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/"]
            self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            self._complaints = cleanup.enter_context((scratch / "stderr").open("w+b"))
            with theirs:
                process = subprocess.Popen(
                    [*arguments, toolchain.python, "-ISc", SUPERVISOR, options],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=self._complaints,
                    env={"LANG": "C.UTF-8"},
                    start_new_session=True,  # Ctrl-C is for the harness to handle
                )
            cleanup.callback(process.wait)
            cleanup.callback(self._control.close)
            self.ask("usage")
            self.close = cleanup.pop_all().close

    def _exchange(self, request: dict[str, Any], sent: Sequence[int]) -> tuple[Any, list[int]]:
        with self._lock, suppress(OSError):
            socket.send_fds(self._control, [json.dumps(request).encode()], sent)
            reply, received, _, _ = socket.recv_fds(self._control, 4096, 1)
            if reply:
                return json.loads(reply), received
        raise self._failure()

    def _failure(self) -> SandboxError:
        cause = b"" if self._complaints.closed else os.pread(self._complaints.fileno(), 2000, 0)
        words = cause.decode(errors="replace").strip() or "it was killed from outside"
        return SandboxError(f"bubblewrap ended: {words}")

    def ask(self, action: str) -> dict[str, int]:
        return dict(self._exchange({"do": action}, [])[0])

    def socket(self) -> socket.socket:
        """An unconnected socket on the cell's own loopback."""
        return socket.socket(fileno=self._exchange({"do": "socket"}, [])[1][0])

    def run(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        stdin: Iterable[bytes],
        trace: bool = False,
    ) -> Iterator[tuple[int, bytes]]:
        """Yield output from streams 1 and 2, and last the exit status, as stream 3."""
        pipes = [os.pipe() for _ in range(4)]
        theirs = [pipes[0][0], *(pipe[1] for pipe in pipes[1:])]

        def feed() -> None:
            with suppress(BrokenPipeError), open(pipes[0][1], "wb") as pipe:
                pipe.writelines(stdin)

        threading.Thread(target=feed, daemon=True).start()
        with ExitStack() as cleanup:
            selector = cleanup.enter_context(selectors.DefaultSelector())
            for stream, (readable, _) in enumerate(pipes[1:], start=1):
                cleanup.callback(os.close, readable)
                selector.register(readable, selectors.EVENT_READ, stream)
            with ExitStack() as handed_over:
                for descriptor in theirs:
                    handed_over.callback(os.close, descriptor)
                    os.fchmod(descriptor, 0o666)  # so that another user can open /dev/stdout
                request = {"do": "start", "argv": list(argv), "env": {"PATH": PATH, **env}}
                self._exchange({**request, "trace": trace}, theirs)
            status = b""
            while selector.get_map():
                for key, _ in selector.select():
                    data = os.read(key.fd, trees.CHUNK_BYTES)
                    if not data:
                        selector.unregister(key.fd)
                    elif key.data == 3:
                        status += data
                    else:
                        yield key.data, data
        if not status:
            raise self._failure()
        yield 3, status

    def put(self, places: Mapping[str, Tree]) -> None:
        tree: dict[str, Entry] = {}
        for directory, content in places.items():
            tree |= trees.under(directory.lstrip("/"), content)
        argv = ["tar", "--extract", "--preserve-permissions", "--file=-", "--directory=/"]
        *output, (_, status) = self.run(argv, {}, trees.archive_chunks(tree))
        if int(status):
            time.sleep(execution.SIGNAL_SPREAD_S)
            self.ask("usage")  # raises if it was a signal from outside that ended tar
            cause = b"".join(data for _, data in output).decode(errors="replace")
            raise PutRefused(f"files could not be put in the sandbox: {cause[:500].strip()}")
