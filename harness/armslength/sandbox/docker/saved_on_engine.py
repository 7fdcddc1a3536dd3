"""Saved images and install caches on a Docker engine."""

import hashlib

import docker
from docker.errors import APIError, NotFound
from docker.types import Mount

from armslength.sandbox.docker import connection
from armslength.sandbox.docker.connection import engine_errors
from armslength.sandbox.layout import INSTALL_CACHE
from armslength.sandbox.sandbox_spec import Login
from armslength.sandbox.saved_store import CACHE_PREFIX, SavedStore

CONFLICT = 409


def saved_tag(name: str) -> str:
    return f"{connection.IMAGE_REPOSITORY}:saved-{name}"


def cache_volume(name: str) -> str:
    return f"armslength-{name}"


class SavedOnEngine(SavedStore):
    """An image is a tag, and a cache is a volume."""

    def __init__(self, client: docker.DockerClient) -> None:
        endpoint = hashlib.sha256(connection.endpoint(client).encode()).hexdigest()[:12]
        super().__init__(f"docker-{endpoint}")
        self._api = client.api

    @engine_errors()
    def _measure(self, name: str) -> int:
        try:
            if name.startswith(CACHE_PREFIX):
                return self._measure_volume(cache_volume(name))
            return int(self._api.history(saved_tag(name))[0]["Size"])  # its own layer
        except NotFound:
            return 0

    def _measure_volume(self, volume: str) -> int:
        """An engine tells only of all volumes at once, which can take minutes."""
        self._api.inspect_volume(volume)  # or mounting it would make it
        images = self._api.images(saved_tag("*"), quiet=True)
        if not images:
            return 0
        mount = Mount(INSTALL_CACHE, volume, read_only=True, no_copy=True)
        argv = ["du", "-sk", INSTALL_CACHE]
        with connection.scratch_container(self._api, images[0], argv, mount, user=Login.user) as du:
            self._api.start(du)
            self._api.wait(du)
            kilobytes = self._api.logs(du, stderr=False).partition(b"\t")[0]
        return int(kilobytes) << 10 if kilobytes.isdigit() else 0

    @engine_errors()
    def _remove(self, name: str) -> bool:
        self._remove_unfinished(name)
        try:
            if name.startswith(CACHE_PREFIX):
                self._api.remove_volume(cache_volume(name))
            else:
                self._api.remove_image(saved_tag(name))
        except NotFound:
            return True
        except APIError as error:
            if error.status_code != CONFLICT:
                raise
            return False
        return True

    @engine_errors()
    def _remove_unfinished(self, name: str) -> None:
        """An install goes on in its container when its run is killed."""
        if name.startswith(CACHE_PREFIX):
            connection.remove_abandoned(self._api, volume=cache_volume(name))
