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
from armslength.sandbox.bubblewrap.saved_images import OWNER_ID, LocalImage, UnfinishedImage
from armslength.sandbox.bubblewrap.toolchain import read_only
from armslength.storage import scratch_directory
from armslength.study.config import MEGABYTE, Limits
from armslength.trees import Entry, Tree

WRITABLE = (layout.WORKSPACE, layout.HOME, "/tmp", "/var/tmp", "/dev/shm")
SPARE_USER_IDS = range(61184, 65520)  # what systemd keeps free for short-lived users
SUPERVISOR = inspect.getsource(supervisor)
EXIT_STATUS = 3  # the stream after standard output and standard error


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


def _file_arguments(
    user: int, hosts: Sequence[str], shown: Mapping[str, Path | Tree], scratch: Path
) -> list[str]:
    """Bubblewrap's arguments for /etc and for `shown`, whose trees are written to `scratch`."""
    account = f"agent:x:{user}:{user}::{layout.HOME}:/bin/bash"
    settings = {
        "/etc/passwd": f"root:x:0:0::/root:/bin/sh\n{account}\n",
        "/etc/group": f"root:x:0:\nagent:x:{user}:\n",
        "/etc/hosts": f"127.0.0.1 localhost sandbox {' '.join(hosts)}\n::1 localhost\n",
    }
    generated: dict[str, Entry] = {}
    arguments = []
    for target, text in settings.items():
        generated[target[1:]] = Entry.of(text.encode())
        arguments += read_only(scratch / target[1:], target)
    for target, source in shown.items():
        if isinstance(source, Path):
            arguments += read_only(source, target)
        else:
            generated |= trees.under(target[1:], source)
            arguments += read_only(scratch / target[1:], target)
    trees.write_directory(generated, scratch)
    return arguments


def _read_until_closed(selector: selectors.BaseSelector) -> Iterator[tuple[int, bytes]]:
    """What arrives on each registered pipe, with its stream's number."""
    while selector.get_map():
        for key, _ in selector.select():
            data = os.read(key.fd, trees.CHUNK_BYTES)
            if data:
                yield key.data, data
            else:
                selector.unregister(key.fd)


class Namespaces:
    """A running bubblewrap process, and the socket to its supervisor."""

    def __init__(
        self,
        bwrap: Path,
        image: LocalImage,
        limits: Limits,
        hosts: Sequence[str],
        shown: Mapping[str, Path | Tree],
        unfinished: UnfinishedImage | None = None,
    ) -> None:
        toolchain = image.toolchain
        namespaces, user = isolation()
        shares_user = os.getuid() == 0 and bool(image.saved or unfinished)
        if shares_user:
            user = OWNER_ID
        self._path = toolchain.path
        self._lock = threading.Lock()
        with ExitStack() as cleanup:
            scratch = cleanup.enter_context(scratch_directory())
            arguments = [str(bwrap), *namespaces, "--proc", "/proc", "--dev", "/dev"]
            for directory in WRITABLE:
                arguments += ["--size", str(limits.disk_mb * MEGABYTE), "--tmpfs", directory]
            arguments += toolchain.mounts
            arguments += unfinished.binds if unfinished else image.overlays
            arguments += _file_arguments(user, hosts, shown, scratch)
            arguments += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/"]
            memory_bytes = limits.memory_mb * MEGABYTE
            owned = [*WRITABLE, layout.PACKAGES] if image.saved else WRITABLE
            # Overlays share one disk, and an install's workspace is on this machine's own.
            counted = WRITABLE[1:] if unfinished else WRITABLE
            # An overlay's disk cannot be given a size, so the supervisor watches it.
            disk_bytes = limits.disk_mb * MEGABYTE if image.saved else 0
            options = json.dumps(
                [user, shares_user, owned, limits.processes, memory_bytes, counted, disk_bytes]
            )

            self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            self._stderr = cleanup.enter_context((scratch / "stderr").open("w+b"))
            with theirs:
                process = subprocess.Popen(
                    [*arguments, toolchain.python, "-ISc", SUPERVISOR, options],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=self._stderr,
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
        stderr = b"" if self._stderr.closed else os.pread(self._stderr.fileno(), 2000, 0)
        cause = stderr.decode(errors="replace").strip() or "it was killed from outside"
        return SandboxError(f"bubblewrap ended: {cause}")

    def ask(self, action: str) -> dict[str, int]:
        reply, _ = self._exchange({"do": action}, [])
        return dict(reply)

    def socket(self) -> socket.socket:
        """An unconnected socket on the loopback of these namespaces."""
        _, descriptors = self._exchange({"do": "socket"}, [])
        return socket.socket(fileno=descriptors[0])

    def run(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        stdin: Iterable[bytes],
        trace: bool = False,
    ) -> Iterator[tuple[int, bytes]]:
        """Yield output from streams 1 and 2, and last the exit status, as EXIT_STATUS."""
        their_stdin, our_stdin = os.pipe()
        outputs = {stream: os.pipe() for stream in (1, 2, EXIT_STATUS)}
        theirs = [their_stdin]

        def feed() -> None:
            with suppress(BrokenPipeError), open(our_stdin, "wb") as pipe:
                pipe.writelines(stdin)

        threading.Thread(target=feed, daemon=True).start()
        with ExitStack() as cleanup:
            selector = cleanup.enter_context(selectors.DefaultSelector())
            for stream, (readable, writable) in outputs.items():
                cleanup.callback(os.close, readable)
                selector.register(readable, selectors.EVENT_READ, stream)
                theirs.append(writable)
            self._start(argv, env, trace, theirs)
            status = b""
            for stream, data in _read_until_closed(selector):
                if stream == EXIT_STATUS:
                    status += data
                else:
                    yield stream, data
        if not status:
            raise self._failure()
        yield EXIT_STATUS, status

    def _start(
        self, argv: Sequence[str], env: Mapping[str, str], trace: bool, descriptors: Sequence[int]
    ) -> None:
        """Starts a command on these descriptors, and closes our copies of them."""
        request = {
            "do": "start",
            "argv": list(argv),
            "env": {"PATH": self._path, **env},
            "trace": trace,
        }
        with ExitStack() as handed_over:
            for descriptor in descriptors:
                handed_over.callback(os.close, descriptor)
                os.fchmod(descriptor, 0o666)  # so that another user can open /dev/stdout
            self._exchange(request, descriptors)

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
