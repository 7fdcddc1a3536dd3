"""The images of an install: the toolchain's that it starts from, and the one that it saves.

Each is known by a tag that follows from its recipe, so a run can go on after it is made again.
"""

import json
from contextlib import closing

import docker

from armslength.errors import InputError, SetupError
from armslength.sandbox.docker import connection, container_files
from armslength.sandbox.docker.image_store import ADD_USER, ImageStore, image_tag
from armslength.sandbox.docker.saved_on_engine import saved_tag
from armslength.sandbox.layout import USER_ID, WORKSPACE
from armslength.trees import Entry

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
PROFILE = "etc/profile.d/00-keep-path.sh"
KEEP_PATH = rb"""# Agents start login shells, and /etc/profile has just reset their PATH.
given=$(tr '\0' '\n' </proc/$$/environ | sed -n 's/^PATH=//p')
PATH=${given:-$PATH}
unset given
"""
COMMIT_TIMEOUT_S = 3600


def commit(api: docker.APIClient, container: str, name: str) -> str:
    """What is in its volumes is left out, and so are the variables that commands were given."""
    container_files.put(api, container, {0: {PROFILE: Entry.of(KEEP_PATH)}})
    with closing(connection.connect(COMMIT_TIMEOUT_S)) as patient:
        repository, _, tag = saved_tag(name).partition(":")
        patient.api.commit(container, repository, tag)
    return saved_tag(name)


def official_image(store: ImageStore, name: str) -> str:
    """With what a trial needs."""
    try:
        pulled = store.pull(name)
    except SetupError as error:
        raise SetupError(f"{error} {REMEDY}") from None
    recipe = f"FROM {pulled}\nUSER 0\nRUN {json.dumps(['sh', '-ec', ADD_WHAT_IS_MISSING])}\n"
    store.build(recipe.encode(), f"The image from {name}", REMEDY)
    return image_tag(recipe.encode())


def refuse_full_workspace(store: ImageStore, image: str) -> None:
    """What it has there would pass for something that the install made."""
    found = store.ask(image, f"ls -A {WORKSPACE} 2>/dev/null", "0").splitlines()
    if found:
        raise InputError(
            f"The image has {WORKSPACE}/{found[0]}, which would reach the agent in every arm. "
            "Take it out of the image."
        )
