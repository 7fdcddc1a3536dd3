"""Docker as an engine: which image a sandbox gets, and agents' builds in volumes."""

import json
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from docker.errors import NotFound
from docker.types import Mount

from armslength import trees
from armslength.builds.pinned_build import Build
from armslength.errors import SetupError
from armslength.sandbox import layout
from armslength.sandbox.docker import connection, container_settings, install_images
from armslength.sandbox.docker.connection import engine_errors
from armslength.sandbox.docker.docker_sandbox import DockerSandbox
from armslength.sandbox.docker.engine_facts import EngineFacts
from armslength.sandbox.docker.image_store import DOCKERFILE, ImageStore, image_tag
from armslength.sandbox.docker.relay import RelayPool
from armslength.sandbox.docker.saved_on_engine import SavedOnEngine, saved_tag
from armslength.sandbox.docker.setup_images import SETUP_BEGAN, SetupImages
from armslength.sandbox.engine import Engine, Notify
from armslength.sandbox.interface import Sandbox
from armslength.sandbox.sandbox_spec import Installable, Login, SandboxSpec
from armslength.sandbox.toolchains import CustomImage, ToolchainImage, WantedToolchain
from armslength.storage import cache_lock
from armslength.study.config import Limits
from armslength.trees import Tree

DEFAULT_REMEDY = "Give --image one with python3, pytest, git and bash, or use --sandbox bubblewrap."
DOCKERFILE_REMEDY = (
    "Fix its Dockerfile. If its base is for another architecture, set DOCKER_DEFAULT_PLATFORM."
)
MOST_REMOVALS = 16
COMPLETE = "~complete"  # sorts last, so it is written last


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
        self._facts = EngineFacts.read(version, info)
        self.description = self._facts.description
        self.architecture = self._facts.architecture
        self._warned: set[str] = set()
        self._warn(Limits())
        self.endpoint = connection.endpoint(self._client)
        self._relays = RelayPool(self._api, self._relay_image)
        self._images = ImageStore(self._client, self.architecture, notify)
        self.saved = SavedOnEngine(self._client)
        self._setups = SetupImages(self._images, self.saved)
        self._official: dict[str, str] = {}
        self._resolved: dict[str | None, str] = {}
        self._python_image: str | None = None
        self._lock = threading.Lock()
        self._removals = ThreadPoolExecutor(MOST_REMOVALS)
        self._removal_slots = threading.Semaphore(MOST_REMOVALS)

    def _warn(self, limits: Limits) -> None:
        for warning in self._facts.warnings(limits):
            if warning not in self._warned:
                self._warned.add(warning)
                self.notify(f"warning: {warning}")

    @engine_errors()
    def resolve_image(self, image: str | Tree | None, setup: Sequence[str] = ()) -> str:
        if isinstance(image, Mapping):
            resolved = self._images.build(image, "A task's image", DOCKERFILE_REMEDY)
            self._images.require_runnable(resolved, "A task's image")
            self._resolved[resolved] = resolved
        else:
            resolved = self._resolve(image or self._default_image)
        if not setup:
            return resolved
        steps = "".join(f"RUN {json.dumps(['sh', '-ec', command])}\n" for command in setup)
        recipe = f"FROM {resolved}\nUSER 0\nENV HOME=/root\n{steps}".encode()
        return self._images.build(recipe, "The image with 'setup'", "Fix the commands in 'setup'.")

    @engine_errors()
    def toolchain_image(
        self,
        wanted: WantedToolchain | None,
        image: str | Tree | None,
        setup: Sequence[str],
        project: Tree,
    ) -> ToolchainImage:
        custom = []
        if image or self._default_image:
            name = self.resolve_image(image)
            install_images.refuse_full_workspace(self._images, name)
            custom.append(CustomImage(name))
        elif wanted:
            name = self._official_image(wanted)
        else:
            name = self._default_tag()
        if setup:
            name = self._setups.image(name, setup, project)
            custom.append(CustomImage(name, added_after=SETUP_BEGAN))
        return ToolchainImage(name, self._images.path(name), custom=custom)

    def _default_tag(self) -> str:
        self._resolve(None)
        return image_tag(DOCKERFILE)

    def _official_image(self, wanted: WantedToolchain) -> str:
        name = wanted.image
        if name not in self._official:
            try:
                self._official[name] = install_images.official_image(self._images, name)
            except SetupError:
                if not wanted.default_may_do:
                    raise
                self.notify(f"warning: {name} could not be had, so the default image is used")
                self._official[name] = self._default_tag()
        return self._official[name]

    @engine_errors()
    def find_saved(self, name: str, base: str) -> str | None:
        self.saved.use(name)
        return saved_tag(name) if self._images.find(saved_tag(name)) else None

    @engine_errors()
    def login(self, image: str, user: str, workdir: str) -> Login:
        return self._images.login(image, user, workdir)

    @engine_errors()
    def architecture_of(self, image: str) -> str:
        return self._images.architecture_of(image)

    def is_custom(self, image: str) -> bool:
        return image != self._resolved.get(None)

    @engine_errors()
    def remove_abandoned(self) -> None:
        connection.remove_abandoned(self._api)

    def _resolve(self, image: str | None) -> str:
        if image in self._resolved:
            return self._resolved[image]
        if image:
            pulled = self._images.pull(image)
            self._images.require_runnable(pulled, f"The image '{image}'")
            self._resolved[image] = pulled
        else:
            self._resolved[image] = self._images.build(
                DOCKERFILE, "The default image", DEFAULT_REMEDY
            )
        return self._resolved[image]

    def _relay_image(self) -> str:
        with self._lock:
            if not self._python_image:
                self._python_image = self._find_python_image()
            return self._python_image

    def _find_python_image(self) -> str:
        """A relay needs Python. An image that is already here saves building ours for it."""
        if self._official:
            return min(self._official.values())
        for name, image in list(self._resolved.items()):
            if not name or self._images.has_python(image):
                return image
        return self._resolve(None)

    def _volume(self, build: Installable, image: str) -> str:
        return f"armslength-{build.cache_name(self.architecture_of(image))}"

    @engine_errors()
    def install(self, build: Installable, image: str) -> None:
        volume = self._volume(build, image)
        self._api.create_volume(volume, labels={connection.LABEL: "1"})
        mount = Mount(layout.AGENT_BUILD, volume, no_copy=True)
        with (
            cache_lock(volume, f"filling the volume {volume}"),
            connection.scratch_container(
                self._api, self._relay_image(), ["true"], mount
            ) as container,
        ):
            try:
                list(self._api.get_archive(container, f"{layout.AGENT_BUILD}/{COMPLETE}")[0])
            except NotFound:
                folder = build.fetch(self.architecture_of(image), self.notify)
                content = trees.read_directory(folder, caches=frozenset())
                if isinstance(build, Build):
                    self.notify(f"Copying {build.program} to the engine (once)")
                chunks = trees.archive_chunks({**content, COMPLETE: trees.Entry.of(b"")})
                self._api.put_archive(container, layout.AGENT_BUILD, chunks)

    def sandbox(self, spec: SandboxSpec, cancel: threading.Event) -> Sandbox:
        volumes = {place: self._volume(each, spec.image) for place, each in spec.mounted.items()}
        self._warn(spec.limits)
        limits = container_settings.held_to(spec.limits, self._facts.unenforced)
        return DockerSandbox(
            spec, cancel, self._api, self._relays, volumes, limits, self._remove_later
        )

    def _remove_later(self, removal: Callable[[], None]) -> None:
        """In the background, but never so many that containers pile up."""
        self._removal_slots.acquire()
        self._removals.submit(removal).add_done_callback(lambda _: self._removal_slots.release())

    def close(self) -> None:
        self._removals.shutdown()
        self._relays.close()
        connection.remove_own(self._api)
        self.saved.close()
        self._client.close()
