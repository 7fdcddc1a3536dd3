from pathlib import Path
from typing import Annotated

from typer import Argument

from armslength.cli import options


def init(
    folder: Annotated[
        Path | None, Argument(metavar="[DIR]", help="By default the current folder.")
    ] = None,
    study: options.StudyFolder = None,
) -> None:
    """Start a study of your own, as a copy of the bundled one.

    \b
    Example:
      armslength init my-study
    """
    from armslength.loading.inputs import copy_bundled

    root = (folder or study or Path.cwd()).resolve()
    copy_bundled(root)
    print(f"Copied the bundled study to {root}")
    print("Put your layer in arms/NAME/files/, then rehearse it there with `armslength run`.")
