from typing import Annotated

from typer import Option

from armslength.cli import options


def clean(
    everything: Annotated[
        bool, Option("--all", help="Also the default image and the agents' volumes.")
    ] = False,
    study: options.StudyFolder = None,
) -> None:
    """Remove the containers that killed runs left, found by their label.

    Live runs, other people's containers and all results stay.

    \b
    Example:
      armslength clean --all
    """
    from armslength.sandbox import docker_api

    print("\n".join(docker_api.clean(everything)))
