"""What a Docker engine needs once: images, and agents' builds in volumes."""

import hashlib
import json
import posixpath
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from docker.errors import APIError, BuildError, NotFound
from docker.types import Mount

from armslength import trees
from armslength.errors import InputError, SetupError
from armslength.sandbox import layout
from armslength.sandbox.docker import connection
from armslength.sandbox.docker.connection import engine_errors
from armslength.sandbox.docker.docker_sandbox import DockerSandbox
from armslength.sandbox.docker.relay import RelayPool
from armslength.sandbox.engine import Engine, Notify
from armslength.sandbox.interface import Sandbox
from armslength.sandbox.layout import HOME, USER_ID
from armslength.sandbox.sandbox_spec import Installable, Login, SandboxSpec
from armslength.sandbox.toolchains import ToolchainImage, WantedToolchain
from armslength.storage import cache_entry, cache_lock, write_atomically
from armslength.trees import Tree
from armslength.wheels import Wheel

DOCKERFILE = f"""\
FROM debian:bookworm-slim
RUN apt-get update \\
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \\
    python3 python3-pytest python-is-python3 git procps ca-certificates \\
 && rm -rf /var/lib/apt/lists/* \\
 && useradd --uid {USER_ID} --home-dir {HOME} --no-create-home --shell /bin/bash agent
""".encode()
DEFAULT_REMEDY = "Give --image one with python3, pytest, git and bash, or use --sandbox bubblewrap."
ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}
WHO = 'id -u; echo "$(id -un)"; [ -w "$HOME" ] && [ "$HOME" != / ] && echo "${HOME%/}" || echo'
MOST_REMOVALS = 16
COMPLETE = "~complete"  # sorts last, so it is written last


def image_tag(recipe: bytes) -> str:
    return f"{connection.IMAGE_REPOSITORY}:{hashlib.sha256(recipe).hexdigest()[:12]}"


class DockerEngine(Engine):
    """Makes sandboxes as containers, on a local or a remote engine."""

    name = "docker"

    def __init__(self, default_image: str | None, notify: Notify) -> None:
        self._client = connection.connect()
        self._api = self._client.api
        self._default_image = default_image
        self.notify = notify
        with engine_errors():
            version = self._api.version()
            info = self._api.info()
        self.cores = info["NCPU"]
        self.memory_bytes = info["MemTotal"]
        self.description = f"Docker {version['Version']}"
        self.architecture = ARCHITECTURES.get(version["Arch"], version["Arch"])
        self.endpoint = connection.endpoint(self._client)
        self._relays = RelayPool(self._api, self._relay_image)
        self._resolved: dict[str | None, str] = {}
        self._python_image: str | None = None
        self._lock = threading.Lock()
        self._removals = ThreadPoolExecutor(MOST_REMOVALS)
        self._removal_slots = threading.Semaphore(MOST_REMOVALS)

    @engine_errors()
    def resolve_image(self, image: str | Tree | None, setup: Sequence[str] = ()) -> str:
        if isinstance(image, Mapping):
            resolved = self._build(image, "A task's image", "Fix its Dockerfile.")
            self._resolved[resolved] = resolved
        else:
            resolved = self._resolve(image or self._default_image)
        if not setup:
            return resolved
        steps = "".join(f"RUN {json.dumps(['sh', '-ec', command])}\n" for command in setup)
        recipe = f"FROM {resolved}\nUSER 0\nENV HOME=/root\n{steps}".encode()
        return self._build(recipe, "The image with 'setup'", "Fix the commands in 'setup'.")

    def toolchain_image(
        self, wanted: WantedToolchain, image: str | Tree | None, setup: Sequence[str], project: Tree
    ) -> ToolchainImage:
        raise SetupError("[install] does not work in Docker yet. Use --sandbox bubblewrap.")

    def find_saved(self, name: str, base: str) -> str | None:
        return None

    @engine_errors()
    def login(self, image: str, user: str, workdir: str) -> Login:
        config = self._api.inspect_image(image)["Config"] or {}
        volumes = config.get("Volumes")
        if volumes:
            raise InputError(
                f"its image has a VOLUME at {min(volumes)}, and work there would be lost. "
                "Build it without, or exclude the task in study.toml."
            )
        user = user or config.get("User") or "0"
        workdir = workdir or config.get("WorkingDir") or "/"
        cached = cache_entry("logins", image, user)
        if not cached.exists():
            write_atomically(cached, self._describe_user(image, user))
        uid, name, home = cached.read_text().splitlines()
        variables = dict(pair.split("=", 1) for pair in config.get("Env") or ())
        return Login(
            user=user,
            uid=int(uid),
            name=name,
            home=home or HOME,
            workdir=posixpath.normpath(workdir),
            path=variables.get("PATH", Login.path),
        )

    def _describe_user(self, image: str, user: str) -> str:
        """Three lines: its id, its name, and its home folder if it can write there."""
        with self._scratch_container(image, ["sh", "-c", WHO], user=user) as container:
            try:
                self._api.start(container)
            except APIError as error:
                raise InputError(
                    f"the image cannot start a shell as '{user}': {error.explanation}. "
                    "Check the user, and that the image has sh."
                ) from None
            self._api.wait(container)
            return str(self._api.logs(container, stderr=False).decode())

    def is_custom(self, image: str) -> bool:
        return image != self._resolved.get(None)

    @engine_errors()
    def remove_abandoned(self) -> None:
        connection.remove_abandoned(self._api)

    def _resolve(self, image: str | None) -> str:
        if image in self._resolved:
            return self._resolved[image]
        if image:
            self._resolved[image] = self._pull(image)
        else:
            self._resolved[image] = self._build(DOCKERFILE, "The default image", DEFAULT_REMEDY)
        return self._resolved[image]

    def _find(self, image: str) -> str | None:
        try:
            return str(self._api.inspect_image(image)["Id"])
        except NotFound:
            return None

    def _pull(self, image: str) -> str:
        try:
            found = self._find(image)
            if found:
                return found
            self.notify(f"Pulling {image}")
            return str(self._client.images.pull(image).id)
        except APIError as error:
            raise SetupError(
                f"The image '{image}' is not on the engine and could not be pulled: "
                f"{error.explanation}. Check its name, or build or pull it first."
            ) from None

    def _build(self, source: bytes | Tree, name: str, remedy: str) -> str:
        """From a Dockerfile, or a folder that has one."""
        context: Tree
        if isinstance(source, bytes):
            recipe = source
            context = {"Dockerfile": trees.Entry.of(source)}
        else:
            recipe = trees.digest(source).encode()
            context = source
        with cache_lock(f"image-{hashlib.sha256(recipe).hexdigest()[:12]}"):
            found = self._find(image_tag(recipe))
            if found:
                return found
            self.notify(f"{name} is being built (once)")
            try:
                image, _ = self._client.images.build(
                    fileobj=filter(None, trees.archive_chunks(context)),  # type: ignore[arg-type]
                    custom_context=True,
                    tag=image_tag(recipe),
                    labels={connection.LABEL: "1"},
                    network_mode="host",  # works without a bridge, and behind a local proxy
                    rm=True,
                    forcerm=True,
                )
            except (APIError, BuildError) as error:
                log = "".join(line.get("stream", "") for line in getattr(error, "build_log", ()))
                raise SetupError(
                    f"{name} could not be built: {error}\n{log[-600:]}\n{remedy}"
                ) from None
            return str(image.id)

    def _relay_image(self) -> str:
        with self._lock:
            if not self._python_image:
                self._python_image = self._find_python_image()
            return self._python_image

    def _find_python_image(self) -> str:
        """A relay needs Python. An image that is already here saves building ours for it."""
        for name, image in list(self._resolved.items()):
            if not name or self._has_python(image):
                return image
        return self._resolve(None)

    def _has_python(self, image: str) -> bool:
        check = "import socket, sys; sys.exit(sys.version_info < (3, 7))"
        with self._scratch_container(image, ["python3", "-ISc", check]) as container:
            try:
                self._api.start(container)
            except APIError:
                return False
            return bool(self._api.wait(container)["StatusCode"] == 0)

    @contextmanager
    def _scratch_container(
        self, image: str, argv: list[str], *mounts: Mount, user: str = connection.NOBODY
    ) -> Iterator[str]:
        closed = {"network_mode": "none", "cap_drop": ["ALL"]}
        host = {**closed, "mounts": list(mounts), "log_config": {"type": "json-file"}}
        container = connection.create(self._api, image, host, entrypoint=argv, user=user)
        try:
            yield container
        finally:
            connection.remove(self._api, container)

    def _volume(self, build: Installable) -> str:
        return f"armslength-{build.cache_name(self.architecture)}"

    @engine_errors()
    def install(self, build: Installable) -> None:
        volume = self._volume(build)
        self._api.create_volume(volume, labels={connection.LABEL: "1"})
        mount = Mount(layout.AGENT_BUILD, volume, no_copy=True)
        with (
            cache_lock(volume),
            self._scratch_container(self._relay_image(), ["true"], mount) as container,
        ):
            try:
                list(self._api.get_archive(container, f"{layout.AGENT_BUILD}/{COMPLETE}")[0])
            except NotFound:
                folder = build.fetch(self.architecture, self.notify)
                content = trees.read_directory(folder, caches=frozenset())
                if isinstance(build, Wheel):
                    self.notify(f"Copying {build.program} to the engine (once)")
                chunks = trees.archive_chunks({**content, COMPLETE: trees.Entry.of(b"")})
                self._api.put_archive(container, layout.AGENT_BUILD, chunks)

    def sandbox(self, spec: SandboxSpec, cancel: threading.Event) -> Sandbox:
        volumes = {place: self._volume(content) for place, content in spec.mounted.items()}
        return DockerSandbox(spec, cancel, self._api, self._relays, volumes, self._remove_later)

    def _remove_later(self, removal: Callable[[], None]) -> None:
        """In the background, but never so many that containers pile up."""
        self._removal_slots.acquire()
        self._removals.submit(removal).add_done_callback(lambda _: self._removal_slots.release())

    def close(self) -> None:
        self._removals.shutdown()
        self._relays.close()
        connection.remove_own(self._api)
        self._client.close()
