"""The connection to a Docker engine, and the labels by which our resources are found again."""

import math
import os
import socket
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from typing import Any

import docker
import requests
import urllib3
from docker.errors import APIError, DockerException
from docker.types import Mount
from docker.utils.socket import SocketError, frames_iter

from armslength.errors import SandboxError, SetupError
from armslength.sandbox.execution import KILLED

LABEL = "armslength"
OWNER_LABEL = "armslength.owner"
IMAGE_REPOSITORY = "armslength"
NOBODY = "65534:65534"
IDLE = ["sleep", "2147483647"]
ENGINE_FAILURES = (
    DockerException,
    requests.RequestException,
    urllib3.exceptions.HTTPError,
    SocketError,
    ConnectionError,
)


def connect(timeout_s: int = 300) -> docker.DockerClient:
    """Follows DOCKER_HOST, DOCKER_CONTEXT and the current context, as the docker command does."""
    try:
        client = docker.from_env(timeout=timeout_s, max_pool_size=64, use_ssh_client=True)
        system = client.version()["Os"]
    except ENGINE_FAILURES as error:
        raise SetupError(
            f"No Docker engine answers: {error}. "
            "Start Docker, or check DOCKER_HOST and `docker context ls`."
        ) from None
    if system != "linux":
        raise SetupError("The Docker engine runs Windows containers. Switch it to Linux ones.")
    return client


def endpoint(client: docker.DockerClient) -> str:
    adapter = client.api.get_adapter(client.api.base_url)
    socket_path = getattr(adapter, "socket_path", None)
    if socket_path:
        return f"unix://{socket_path}"
    ssh_host = getattr(adapter, "ssh_host", None)
    if ssh_host:
        return f"ssh://{ssh_host}"
    return client.api.base_url


@contextmanager
def engine_errors() -> Iterator[None]:
    try:
        yield
    except ENGINE_FAILURES as error:
        cause = error.explanation if isinstance(error, APIError) else error
        raise SandboxError(f"Docker failed: {cause}") from error


def _machine() -> str:
    # Process ids mean nothing across pid namespaces, as when CI jobs share one engine.
    path = "/proc/self/ns/pid"
    namespace = os.stat(path).st_ino if os.path.exists(path) else 0
    return f"{socket.gethostname()}/{namespace}"


def _owner() -> str:
    return f"{_machine()}/{os.getpid()}"


def create(api: docker.APIClient, image: str, host: dict[str, Any], **config: Any) -> str:
    """A labelled container that gets nothing from the user's Docker settings."""
    host = {"log_config": {"type": "none"}, "security_opt": ["no-new-privileges"], **host}
    created = api.create_container(
        image,
        labels={LABEL: "1", OWNER_LABEL: _owner()},
        host_config=api.create_host_config(**host),
        healthcheck={"test": ["NONE"]},
        use_config_proxy=False,
        **config,
    )
    return str(created["Id"])


def remove(api: docker.APIClient, container: str) -> None:
    # A failed removal must not cost a finished trial. `clean` finds what is left.
    with suppress(*ENGINE_FAILURES):
        api.remove_container(container, force=True, v=True)


@contextmanager
def scratch_container(
    api: docker.APIClient, image: str, argv: list[str], *mounts: Mount, user: str = NOBODY
) -> Iterator[str]:
    closed = {"network_mode": "none", "cap_drop": ["ALL"]}
    host = {**closed, "mounts": list(mounts), "log_config": {"type": "json-file"}}
    container = create(api, image, host, entrypoint=argv, user=user)
    try:
        yield container
    finally:
        remove(api, container)


def exit_status(api: docker.APIClient, process: str) -> int:
    """Of a command in a container, once it has ended."""
    state = api.exec_inspect(process)
    while state["Running"]:
        time.sleep(0.02)
        state = api.exec_inspect(process)
    if state["ExitCode"] is None:
        return KILLED
    return int(state["ExitCode"])


def was_killed(api: docker.APIClient, container: str, state: dict[str, Any]) -> bool:
    """Whether someone had the engine signal this ended container, as `docker stop` does."""
    # By the engine's own clock, and a little later, since it notes a kill after sending it.
    ended = datetime.fromisoformat(state["FinishedAt"]).timestamp()
    wanted = {"container": container, "event": "kill"}
    with closing(api.events(since=1, until=math.ceil(ended) + 1, filters=wanted)) as events:
        return any(events)


def _is_abandoned(owner: str) -> bool:
    machine, _, pid = owner.rpartition("/")
    if machine != _machine():
        return False
    try:
        os.kill(int(pid), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def remove_own(api: docker.APIClient) -> None:
    """Those that could not be removed in their time, as while the engine restarted."""
    with suppress(*ENGINE_FAILURES):
        for container in api.containers(all=True, filters={"label": f"{OWNER_LABEL}={_owner()}"}):
            remove(api, container["Id"])


def remove_abandoned(api: docker.APIClient, **filters: str) -> tuple[list[str], int]:
    """The containers that were removed, and how many of ours are kept."""
    ours = api.containers(all=True, filters={"label": OWNER_LABEL, **filters})
    abandoned = [each["Id"] for each in ours if _is_abandoned(each["Labels"][OWNER_LABEL])]
    for container in abandoned:
        try:
            api.remove_container(container, force=True, v=True)
        except APIError as error:
            if error.status_code not in (404, 409):  # gone, or going
                raise
    return abandoned, len(ours) - len(abandoned)


class ContainerStreams:
    """A connection that the engine has handed over to a process's standard streams."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._socket = getattr(stream, "_sock", stream)

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def frames(self) -> Iterator[tuple[int, bytes]]:
        yield from frames_iter(self._stream, tty=False)

    def exchange(self, stdin: bytes) -> Generator[tuple[int, bytes], None, None]:
        """Send all of its input while its output is read, and then close."""

        def feed() -> None:
            with suppress(OSError):  # the command may end without reading
                self.send(stdin)

        with closing(self):
            threading.Thread(target=feed, daemon=True).start()
            with suppress(ConnectionResetError):  # unread input resets it; the status decides
                yield from self.frames()

    def close(self) -> None:
        with suppress(OSError, AttributeError):  # an ssh stream cannot be shut down
            self._socket.shutdown(socket.SHUT_RDWR)
        self._stream._response.close()
        self._socket.close()
