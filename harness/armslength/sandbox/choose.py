"""Docker wherever an engine answers, and bubblewrap elsewhere."""

import os
from pathlib import Path

from armslength.errors import InputError, SetupError
from armslength.sandbox.engine import Engine, Notify


def open_engine(kind: str | None, image: str | None, study: Path, notify: Notify) -> Engine:
    """`image` is for tasks that name none; without it, ARMSLENGTH_IMAGE is."""
    from_variable = os.environ.get("ARMSLENGTH_IMAGE")
    no_docker = ""
    if kind != "bubblewrap":
        from armslength.sandbox.docker.docker_engine import DockerEngine

        try:
            docker = DockerEngine(image or from_variable, notify)
        except SetupError as error:
            if kind or image:
                raise
            no_docker = f"{error}\n"
        else:
            notify(f"Sandbox: {docker.description} at {docker.endpoint}")
            return docker
    if image:
        raise InputError("--image needs Docker. Leave it out, or use --sandbox docker.")
    from armslength.sandbox.bubblewrap.bubblewrap_engine import BubblewrapEngine

    try:
        bubblewrap = BubblewrapEngine(study, notify)
    except SetupError as error:
        raise SetupError(f"{no_docker}{error}") from None
    notify(f"Sandbox: {bubblewrap.description}{' (no Docker engine answers)' if no_docker else ''}")
    if from_variable:
        notify("ARMSLENGTH_IMAGE is not used: bubblewrap shows this machine's own programs")
    return bubblewrap
