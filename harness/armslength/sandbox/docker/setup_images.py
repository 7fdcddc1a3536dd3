"""An image with the commands of 'setup' run in it, beside a project that is then taken out."""

import hashlib
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait

import docker

from armslength import trees
from armslength.errors import Interrupted
from armslength.sandbox.docker import connection, container_files
from armslength.sandbox.docker.image_store import ImageStore
from armslength.sandbox.docker.install_images import commit
from armslength.sandbox.docker.saved_on_engine import saved_tag
from armslength.sandbox.layout import PACKAGES, USER_ID, WORKSPACE
from armslength.sandbox.saved_store import SavedStore
from armslength.sandbox.toolchains import SetupFailed
from armslength.storage import cache_lock, signalled
from armslength.trees import Entry, Tree

SETUP_BEGAN = "/.armslength-setup"
BEGIN = f"touch {SETUP_BEGAN}; mkdir -p {PACKAGES}/bin"
LISTS = "/.armslength-project"
REMOVE_PROJECT = f"""\
xargs -0 rm -rf -- <{LISTS}/files
xargs -0 rmdir -- <{LISTS}/folders 2>/dev/null || true
rm -rf {LISTS} .git
chown -hR {USER_ID}:{USER_ID} . {PACKAGES}
"""
OUTPUT_SHOWN = 1500
POLL_S = 0.2


class SetupImages:
    """The commands run as root, with the network. What they add to the workspace stays."""

    def __init__(self, images: ImageStore, saved: SavedStore) -> None:
        self._images = images
        self._saved = saved
        self._failures: dict[str, SetupFailed] = {}

    def image(self, base: str, setup: Sequence[str], project: Tree) -> str:
        inputs = json.dumps([base, list(setup), trees.digest(project)])
        name = f"setup-{hashlib.sha256(inputs.encode()).hexdigest()[:18]}"
        self._saved.use(name)
        with cache_lock(name, "running 'setup'"):
            if name in self._failures:
                raise self._failures[name]
            if not self._images.find(saved_tag(name)):
                try:
                    self._make(name, base, setup, trees.overlay(project))
                except SetupFailed as failure:
                    self._failures[name] = failure
                    raise
        return saved_tag(name)

    def _make(self, name: str, base: str, setup: Sequence[str], project: Tree) -> None:
        """From a container, since a build would keep the project in a layer."""
        self._images.notify("The image with 'setup' is being built (once)")
        api = self._images.api
        host = {"network_mode": "host", "security_opt": [], "init": True}
        container = connection.create(api, base, host, entrypoint=connection.IDLE, user="0")
        pool = ThreadPoolExecutor(1)  # so that this thread can heed a signal
        try:
            files = container_files.rooted({WORKSPACE: project, LISTS: _lists(project)})
            container_files.put(api, container, {0: files})
            api.start(container)
            for command in (BEGIN, *setup, REMOVE_PROJECT):
                running = pool.submit(_run_as_root, api, container, command)
                while not wait([running], POLL_S).done:
                    if signalled.is_set():
                        raise Interrupted
                running.result()
            commit(api, container, name)
        finally:
            connection.remove(api, container)  # which ends its command
            pool.shutdown(wait=False)


def _lists(project: Tree) -> Tree:
    files = trees.files(project)
    folders = sorted(project.keys() - files.keys(), reverse=True)  # the innermost first
    lists = {}
    for name, paths in (("files", list(files)), ("folders", folders)):
        listed = "".join(f"./{path}\0" for path in paths)
        lists[name] = Entry.of(listed.encode(errors="surrogateescape"))
    return lists


def _run_as_root(api: docker.APIClient, container: str, command: str) -> None:
    # As in a build, it gets the proxies of the user's Docker settings.
    proxies = api._proxy_configs.get_environment()  # type: ignore[attr-defined]
    argv = ["sh", "-ec", command]
    variables = {**proxies, "HOME": "/root"}
    process = api.exec_create(container, argv, workdir=WORKSPACE, environment=variables)["Id"]
    output = b""
    for chunk in api.exec_start(process, stream=True):
        output = (output + chunk)[-OUTPUT_SHOWN:]
    status = connection.exit_status(api, process)
    if status:
        text = output.decode(errors="replace").strip()
        raise SetupFailed(f"`{command}` ended with status {status}:\n{text}")
