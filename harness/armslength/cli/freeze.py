from json import dumps
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from armslength.cli import options


def freeze(
    check: Annotated[
        bool, Option("--check", help="Write nothing. Exit 1 and name what has drifted.")
    ] = False,
    study: options.StudyFolder = None,
    json: options.Json = False,
) -> None:
    """Write manifest.json: the SHA-256 of every input. A run then refuses any change.

    \b
    Examples:
      armslength freeze
      armslength freeze --check
    """
    from rich.console import Console

    from armslength.report.terminal import say
    from armslength.study import manifest

    root, console = (study or Path.cwd()).resolve(), Console(stderr=json)
    if check:
        drift = manifest.check_study(root)
        say(console, "\n".join(drift) or "Nothing has drifted.")
        if json:
            print(dumps({"format": 1, "drift": drift}, indent=2))
        raise Exit(1 if drift else 0)
    frozen = manifest.freeze_study(root)
    say(console, f"Froze {len(frozen.files)} files in {root / manifest.MANIFEST_NAME}")
    if json:
        print(frozen.model_dump_json(indent=2))
