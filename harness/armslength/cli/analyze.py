from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from armslength.cli import options


def analyze(
    paths: Annotated[
        list[Path], Argument(metavar="FILE...", help="CSV or JSONL files, or Harbor job folders.")
    ],
    control: Annotated[
        str, Option("--control", metavar="NAME", help="The arm to compare the others with.")
    ],
    margin: Annotated[
        float, Option("--margin", metavar="POINTS", help="A difference too small to matter.")
    ] = 5,
    claim: Annotated[
        str | None,
        Option("--claim", metavar="A,B,C", help="An order of arms to test, the worst first."),
    ] = None,
    reward: Annotated[
        str | None,
        Option("--reward", metavar="KEY", help="The Harbor reward to compare, if it has several."),
    ] = None,
    json: options.Json = False,
) -> None:
    """Compare the arms of anyone's results.

    Each row is a trial with a task, an arm and a score: 0 to 1, true or false, or empty if the
    trial is missing. Each Harbor job folder is an arm.

    \b
    Examples:
      armslength analyze results.csv --control baseline
      armslength analyze jobs/plain jobs/with-skill --control plain
    """
    from rich.console import Console

    from armslength.analysis.answer import analysed
    from armslength.importers.results import import_results
    from armslength.report.terminal import show_summary

    order = [] if claim is None else [arm.strip() for arm in claim.split(",")]
    results = analysed(import_results(paths, control.strip(), margin, order, reward))
    if json:
        print(results.model_dump_json(indent=2, ensure_ascii=True))
    else:
        show_summary(Console(), results)
