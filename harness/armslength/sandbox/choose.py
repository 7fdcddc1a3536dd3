"""Docker wherever an engine answers, and bubblewrap elsewhere."""

import os
from pathlib import Path

from armslength.errors import InputError, SetupError
from armslength.sandbox.engine import Engine, Notify

IMAGE_VARIABLE = "ARMSLENGTH_IMAGE"


def open_engine(kind: str | None, image: str | None, study: Path, notify: Notify) -> Engine:
    """`image` is for tasks that name none; without it, ARMSLENGTH_IMAGE is."""
    docker_error = None
    if kind != "bubblewrap":
        try:
            return _open_docker(image, notify)
        except SetupError as error:
            if kind or image:
                raise
            docker_error = error
    if image:
        raise InputError("--image needs Docker. Leave it out, or use --sandbox docker.")
    return _open_bubblewrap(study, notify, docker_error)


def _open_docker(image: str | None, notify: Notify) -> Engine:
    from armslength.sandbox.docker.docker_engine import DockerEngine

    engine = DockerEngine(image or os.environ.get(IMAGE_VARIABLE), notify)
    notify(f"Sandbox: {engine.description} at {engine.endpoint}")
    return engine


def _open_bubblewrap(study: Path, notify: Notify, docker_error: SetupError | None) -> Engine:
    from armslength.sandbox.bubblewrap.bubblewrap_engine import BubblewrapEngine

    try:
        engine = BubblewrapEngine(study, notify)
    except SetupError as error:
        if docker_error:
            raise SetupError(f"{docker_error}\n{error}") from None
        raise
    reason = " (no Docker engine answers)" if docker_error else ""
    notify(f"Sandbox: {engine.description}{reason}")
    if os.environ.get(IMAGE_VARIABLE):
        notify(f"{IMAGE_VARIABLE} is not used: bubblewrap shows this machine's own programs")
    return engine
