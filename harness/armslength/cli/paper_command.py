from pathlib import Path
from typing import Annotated, Literal

from typer import Exit, Option

from armslength.cli import options
from armslength.cli.shared import print_json


def paper(
    runs: options.Runs = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="DIR",
            help="The folder to write. By default the study's paper/.",
        ),
    ] = None,
    require: Annotated[
        Literal["local", "public"] | None,
        Option(
            help="Exit 1 unless the run is fit for this kind of claim: about these tasks (local), "
            "or one to publish (public)."
        ),
    ] = None,
    study: options.StudyFolder = None,
    json: options.Json = False,
) -> None:
    """Write a run up as a paper, with its data.

    It also writes a packet for reviewers, and says what the run lacks to support a claim.

    \b
    Examples:
      armslength paper
      armslength paper results/2026* --require local
    """
    from rich.console import Console

    from armslength.report.paper.build import build_paper
    from armslength.report.paper.paper_folder import write_paper
    from armslength.report.paper.readiness import describe_gates
    from armslength.report.terminal import say
    from armslength.run.stored.reading import open_results
    from armslength.run.stored.store import latest_of, study_of

    root = study_of(runs[0] if runs else None, study) or Path.cwd()
    if not runs:
        root = latest_of(root).parents[1]
    console = Console(stderr=json)
    files, ready = build_paper(open_results(runs or [], root).results)
    folder = output or root / "paper"
    write_paper(folder, files)
    kind = "paper" if ready.gates["local"].ready else "draft"
    say(console, f"Wrote the {kind} {folder / 'paper.pdf'}, and {len(files)} files beside it.")
    say(console, "\n".join(describe_gates(ready)))
    if json:
        print_json(ready)
    if require and not ready.gates[require].ready:
        raise Exit(1)
