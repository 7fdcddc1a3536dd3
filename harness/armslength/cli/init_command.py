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
    """Start a study of your own, from a copy of the example.

    \b
    Example:
      armslength init my-study
    """
    from armslength.loading.inputs import copy_bundled

    root = (folder or study or Path.cwd()).resolve()
    copy_bundled(root)
    print(f"Copied the bundled study to {root}")
    print("Put your CLAUDE.md or other instructions in arms/NAME/files/.")
    print("rules.toml and the claim in study.toml are about the example's arms. Write your own.")
    print("Then try the study for free with `armslength run` in that folder.")
