"""The images on a Docker engine: pulled, built from a recipe, or made from a container."""

import hashlib
import os
import posixpath
from collections.abc import Mapping

import docker
from docker.errors import APIError, BuildError, NotFound

from armslength import trees
from armslength.errors import InputError, SetupError
from armslength.sandbox.docker import connection
from armslength.sandbox.docker.engine_facts import ARCHITECTURES
from armslength.sandbox.engine import Notify
from armslength.sandbox.layout import HOME, USER_ID
from armslength.sandbox.sandbox_spec import Login
from armslength.storage import cache_entry, cache_lock, write_atomically
from armslength.trees import Tree

ADD_USER = f"useradd --uid {USER_ID} --home-dir {HOME} --no-create-home --shell /bin/bash agent"
DOCKERFILE = f"""\
FROM debian:bookworm-slim
RUN apt-get update \\
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \\
    python3 python3-pytest python-is-python3 git procps ca-certificates \\
 && rm -rf /var/lib/apt/lists/* \\
 && {ADD_USER}
""".encode()
WHO = 'id -u; echo "$(id -un)"; [ -w "$HOME" ] && [ "$HOME" != / ] && echo "${HOME%/}" || echo'
PLATFORM_VARIABLE = "DOCKER_DEFAULT_PLATFORM"  # the docker command reads it, and the SDK does not
USUAL_PLATFORM = "linux/amd64"  # most benchmarks' images have no other


def image_tag(recipe: bytes) -> str:
    return f"{connection.IMAGE_REPOSITORY}:{hashlib.sha256(recipe).hexdigest()[:12]}"


class ImageStore:
    """Images are known by their ids, which cannot move."""

    def __init__(self, client: docker.DockerClient, architecture: str, notify: Notify) -> None:
        """`architecture` is the engine's own."""
        self._client = client
        self._architecture = architecture
        self._architectures: dict[str, str] = {}  # by image
        self._emulated: set[str] = set()  # the architectures that were seen to run
        self.api = client.api
        self.notify = notify

    def find(self, image: str) -> str | None:
        try:
            return str(self.api.inspect_image(image)["Id"])
        except NotFound:
            return None

    def pull(self, image: str) -> str:
        try:
            found = self.find(image)
            if found:
                return found
            if image.startswith(f"{connection.IMAGE_REPOSITORY}:"):  # no registry has ours
                raise SetupError(
                    f"The image '{image}' was removed from the engine. Name another with --image, "
                    "or have `armslength validate` make it again."
                )
            self.notify(f"Pulling {image}")
            return self._pull(image)
        except APIError as error:
            raise SetupError(
                f"The image '{image}' is not on the engine and could not be pulled: "
                f"{error.explanation}. Check its name, or build or pull it first."
            ) from None

    def _pull(self, image: str) -> str:
        platform = os.environ.get(PLATFORM_VARIABLE) or None
        try:
            return str(self._client.images.pull(image, platform=platform).id)
        except APIError:
            if platform or self._architecture == "x86_64":
                raise
        return str(self._client.images.pull(image, platform=USUAL_PLATFORM).id)

    def architecture_of(self, image: str) -> str:
        if image not in self._architectures:
            name = self.api.inspect_image(image).get("Architecture") or self._architecture
            self._architectures[image] = ARCHITECTURES.get(name, name)
        return self._architectures[image]

    def require_runnable(self, image: str, name: str) -> None:
        """An image of another architecture needs an engine that emulates it."""
        architecture = self.architecture_of(image)
        if architecture == self._architecture or architecture in self._emulated:
            return
        status = self._exit_status(image, ["sh", "-c", ":"])
        if status is None:  # a service's image may have no shell
            return
        if status:
            raise SetupError(
                f"{name} is for {architecture}, which this {self._architecture} engine cannot run. "
                f"Turn on its emulation, or point DOCKER_HOST at an engine on {architecture}."
            )
        self._emulated.add(architecture)
        self.notify(
            f"warning: images for {architecture} are emulated on this engine. That is slow, "
            "so you may need higher limits on time"
        )

    def build(self, source: bytes | Tree, name: str, remedy: str) -> str:
        """From a Dockerfile, or a folder that has one."""
        if isinstance(source, Mapping):
            recipe = trees.digest(source).encode()
            context = source
            platform = os.environ.get(PLATFORM_VARIABLE) or None
        else:
            platform = None  # our own recipes follow the engine, or the image that they add to
            recipe = source
            context = {"Dockerfile": trees.Entry.of(source)}
        with cache_lock(f"image-{hashlib.sha256(recipe).hexdigest()[:12]}", "building an image"):
            found = self.find(image_tag(recipe))
            if found:
                return found
            self.notify(f"{name} is being built (once)")
            try:
                image, _ = self._client.images.build(
                    fileobj=trees.archive_chunks(context),  # type: ignore[arg-type]
                    custom_context=True,
                    tag=image_tag(recipe),
                    labels={connection.LABEL: "1"},
                    network_mode="host",  # works without a bridge, and behind a local proxy
                    platform=platform,
                    rm=True,
                    forcerm=True,
                )
            except (APIError, BuildError) as error:
                log = "".join(line.get("stream", "") for line in getattr(error, "build_log", ()))
                raise SetupError(
                    f"{name} could not be built: {error}\n{log[-600:]}\n{remedy}"
                ) from None
            return str(image.id)

    def path(self, image: str) -> str:
        """The value of PATH in it."""
        config = self.api.inspect_image(image)["Config"] or {}
        variables = dict(pair.split("=", 1) for pair in config.get("Env") or ())
        return str(variables.get("PATH", Login.path))

    def login(self, image: str, user: str, workdir: str) -> Login:
        config = self.api.inspect_image(image)["Config"] or {}
        volumes = config.get("Volumes")
        if volumes:
            raise InputError(
                f"its image has a VOLUME at {min(volumes)}, and work there would be lost. "
                "Build it without, or exclude the task in study.toml."
            )
        user = user or config.get("User") or "0"
        workdir = workdir or config.get("WorkingDir") or "/"
        uid, name, home = self.ask(image, WHO, user).splitlines()
        return Login(
            user=user,
            uid=int(uid),
            name=name,
            home=home or HOME,
            workdir=posixpath.normpath(workdir),
            path=self.path(image),
        )

    def ask(self, image: str, script: str, user: str) -> str:
        """What a shell script prints in it. That cannot change, so it runs only once."""
        cached = cache_entry("image-answers", image, script, user)
        if cached.exists():
            return cached.read_text()
        argv = ["sh", "-c", script]
        with connection.scratch_container(self.api, image, argv, user=user) as container:
            try:
                self.api.start(container)
            except APIError as error:
                raise InputError(
                    f"the image cannot start a shell as '{user}': {error.explanation}. "
                    "Check the user, and that the image has sh."
                ) from None
            self.api.wait(container)
            answer = str(self.api.logs(container, stderr=False).decode(errors="replace"))
        write_atomically(cached, answer)
        return answer

    def has_python(self, image: str) -> bool:
        argv = ["python3", "-ISc", "import socket, sys; sys.exit(sys.version_info < (3, 7))"]
        return self._exit_status(image, argv) == 0

    def _exit_status(self, image: str, argv: list[str]) -> int | None:
        """None if the image lacks the program."""
        with connection.scratch_container(self.api, image, argv) as container:
            try:
                self.api.start(container)
            except APIError:
                return None
            return int(self.api.wait(container)["StatusCode"])
