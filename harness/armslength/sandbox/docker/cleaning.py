"""`armslength clean`: removes what ended runs left on a Docker engine."""

from typing import Any

import docker

from armslength.errors import SetupError
from armslength.sandbox.docker import connection
from armslength.sandbox.docker.connection import IMAGE_REPOSITORY, LABEL, engine_errors
from armslength.sandbox.docker.saved_on_engine import SavedOnEngine

OURS: dict[str, Any] = {"label": LABEL}


@engine_errors()
def clean(everything: bool) -> list[str]:
    """Says what was done. Live runs keep what is theirs."""
    try:
        client = connection.connect()
    except SetupError:
        return ["No Docker engine answers."]
    api = client.api
    removed, kept = connection.remove_abandoned(api)
    done = [f"Removed container {container[:12]}" for container in removed]
    saved = SavedOnEngine(client)
    done += saved.clear()
    if kept:
        return [*done, f"Containers kept, as their runs are alive or on other machines: {kept}"]
    if everything and saved.is_empty:  # or a live run is between two containers
        done += _remove_volumes(api)
        done += _remove_images(api)
    return done


def _remove_volumes(api: docker.APIClient) -> list[str]:
    done = []
    for volume in api.volumes(filters=OURS)["Volumes"] or []:
        api.remove_volume(volume["Name"])
        done.append(f"Removed volume {volume['Name']}")
    return done


def _remove_images(api: docker.APIClient) -> list[str]:
    done = []
    # By name as well: images that were built from ours inherit its label.
    for image in api.images(IMAGE_REPOSITORY, filters=OURS):
        for tag in image["RepoTags"]:
            if tag.startswith(f"{IMAGE_REPOSITORY}:"):
                api.remove_image(tag)
                done.append(f"Removed image {tag}")
    return done
