"""A Docker engine and a disk of our own, which can be broken at no cost to anyone."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from armslength.sandbox.docker.docker_engine import DockerEngine
from armslength.sandbox.docker.image_store import DOCKERFILE, image_tag

PATIENCE_S = 600
PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {PATIENCE_S} s for {what}.")
        time.sleep(0.1)


class Engine:
    def __init__(self, folder: Path) -> None:
        self.host, self._folder = f"unix://{folder}/docker.sock", folder
        self._docker = ["docker", "--host", self.host]
        folder.mkdir()
        (folder / "daemon.json").write_text("{}")

    def start(self) -> None:
        folder = self._folder
        # Without a network of its own, --bridge=none would delete another engine's docker0.
        command = ["unshare", "--net", "dockerd", "--bridge=none", "--iptables=false"]
        command += [f"--config-file={folder}/daemon.json", f"--pidfile={folder}/pid"]
        command += [f"--data-root={folder}/data", f"--exec-root={folder}/exec"]
        command += [f"--containerd-namespace=chaos-{os.getpid()}", f"--host={self.host}"]
        with (folder.parent / "engine.log").open("a") as log:
            self._process = subprocess.Popen(
                command, stdout=log, stderr=log, env={"PATH": PATH}, start_new_session=True
            )
        wait_until(self._answers, "the engine to start")

    def _answers(self) -> bool:
        if self._process.poll() is not None:
            raise ChildProcessError("The engine did not start. See engine.log.")
        return not subprocess.run([*self._docker, "version"], capture_output=True).returncode

    def stop(self, number: signal.Signals = signal.SIGTERM) -> None:
        self._process.send_signal(number)
        self._process.wait(PATIENCE_S)
        # Its containerd dies with it, but would pass for alive until someone has reaped it.
        (self._folder / "exec/containerd/containerd.pid").unlink(missing_ok=True)

    def close(self) -> None:
        if self._process.poll() is not None:
            self.start()  # which ends the containers that outlived a crash
        self.stop()

    def containers(self, *flags: str) -> list[str]:
        return subprocess.check_output([*self._docker, "ps", "--quiet", *flags], text=True).split()

    def copy_default_image(self) -> None:
        """From the usual engine, which builds it if it has to."""
        with closing(DockerEngine(None, print)) as usual:
            usual.resolve_image(None)
        command = ["docker", "save", image_tag(DOCKERFILE)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as saved:
            subprocess.check_output([*self._docker, "load"], stdin=saved.stdout)


@contextmanager
def private_engine(folder: Path) -> Iterator[Engine]:
    (engine := Engine(folder)).start()
    try:
        engine.copy_default_image()
        yield engine
    finally:
        engine.close()
        for line in reversed(Path("/proc/mounts").read_text().splitlines()):
            if Path(point := line.split()[1]).is_relative_to(folder):  # left by its crash
                subprocess.run(["umount", point], check=True)
        shutil.rmtree(folder)


@contextmanager
def small_disk(folder: Path, megabytes: int) -> Iterator[None]:
    """What it holds at the end stays in the folder."""
    folder.mkdir()
    subprocess.run(
        ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "chaos", folder], check=True
    )
    try:
        yield
    finally:
        kept = shutil.copytree(folder, folder.with_suffix(".kept"))
        subprocess.run(["umount", folder], check=True)
        kept.replace(folder)


@contextmanager
def filled(disk: Path) -> Iterator[None]:
    filler = disk / "filler"
    try:
        with filler.open("wb", buffering=0) as file, suppress(OSError):
            while True:
                file.write(bytes(1 << 20))
        yield
    finally:
        filler.unlink(missing_ok=True)
