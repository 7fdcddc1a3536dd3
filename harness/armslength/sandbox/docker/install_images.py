"""The images that an install starts from: a toolchain's, and that with 'setup' run in it."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import ExitStack

import docker

from armslength import trees
from armslength.errors import InputError, SetupError
from armslength.sandbox.docker import connection
from armslength.sandbox.docker.image_store import ADD_USER, ImageStore, commit
from armslength.sandbox.layout import USER_ID, WORKSPACE
from armslength.storage import cache_lock
from armslength.trees import Entry, Tree

ADD_WHAT_IS_MISSING = f"""\
missing=
for pair in python3:python3 git:git ps:procps bash:bash; do
    command -v "${{pair%:*}}" >/dev/null || missing="$missing ${{pair#*:}}"
done
if [ -n "$missing" ]; then
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $missing
    rm -rf /var/lib/apt/lists/*
fi
getent passwd {USER_ID} >/dev/null || {ADD_USER}
"""
REMEDY = "Give --image one with the toolchain, python3, git and bash, or use --sandbox bubblewrap."
LISTS = "/.armslength-project"
REMOVE_PROJECT = f"""\
xargs -0 rm -rf -- <{LISTS}/files
xargs -0 rmdir -- <{LISTS}/folders 2>/dev/null || true
rm -rf {LISTS} .git
chown -hR {USER_ID}:{USER_ID} .
"""
OUTPUT_SHOWN = 600


def saved_tag(name: str) -> str:
    return f"{connection.IMAGE_REPOSITORY}:saved-{name}"


def cache_volume(name: str) -> str:
    return f"armslength-cache-{name}"


def official_image(store: ImageStore, name: str) -> str:
    """With what a trial needs."""
    try:
        pulled = store.pull(name)
    except SetupError as error:
        raise SetupError(f"{error} {REMEDY}") from None
    recipe = f"FROM {pulled}\nUSER 0\nRUN {json.dumps(['sh', '-ec', ADD_WHAT_IS_MISSING])}\n"
    return store.build(recipe.encode(), f"The image from {name}", REMEDY)


def refuse_full_workspace(store: ImageStore, image: str) -> None:
    """What it has there would pass for something that the install made."""
    found = store.ask(image, f"ls -A {WORKSPACE} 2>/dev/null", "0").splitlines()
    if found:
        raise InputError(
            f"The image has {WORKSPACE}/{found[0]}, which would reach the agent in every arm. "
            "Take it out of the image."
        )


def with_setup(store: ImageStore, image: str, setup: Sequence[str], project: Tree) -> str:
    """The commands run as root, with the network. What they add to the workspace stays.

    A build would keep the project in a layer, so this is made from a container.
    """
    inputs = json.dumps([image, list(setup), trees.digest(project)])
    name = f"setup-{hashlib.sha256(inputs.encode()).hexdigest()[:18]}"
    with cache_lock(name), ExitStack() as cleanup:
        found = store.find(saved_tag(name))
        if found:
            return found
        store.notify("The image with 'setup' is being built (once)")
        api = store.api
        host = {"network_mode": "host", "security_opt": [], "init": True}
        container = connection.create(api, image, host, entrypoint=connection.IDLE, user="0")
        cleanup.callback(connection.remove, api, container)
        whole = trees.overlay(project)
        files = trees.under(WORKSPACE[1:], whole) | trees.under(LISTS[1:], _lists(whole))
        api.put_archive(container, "/", filter(None, trees.archive_chunks(files)))
        api.start(container)
        for command in (*setup, REMOVE_PROJECT):
            _run_as_root(api, container, command)
        return commit(container, saved_tag(name))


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
        raise SetupError(
            f"The image with 'setup' could not be built: `{command}` ended with status {status}.\n"
            f"{output.decode(errors='replace')}\nFix the commands in 'setup'."
        )
