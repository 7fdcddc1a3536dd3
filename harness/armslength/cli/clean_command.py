from typing import Annotated

from typer import Option

from armslength.cli import options


def clean(
    everything: Annotated[
        bool,
        Option("--all", help="Also remove the default image, and all of armslength's volumes."),
    ] = False,
    study: options.StudyFolder = None,
) -> None:
    """Remove what killed runs left behind.

    That is their containers and temporary files. Live runs, other people's containers and all
    results stay.

    \b
    Example:
      armslength clean --all
    """
    from armslength.sandbox.docker import cleaning
    from armslength.storage import remove_abandoned_scratch

    remove_abandoned_scratch()
    print("\n".join(cleaning.clean(everything)))
