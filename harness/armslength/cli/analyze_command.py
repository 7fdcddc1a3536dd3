from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from armslength.cli import options
from armslength.cli.shared import print_json, typed_arguments


def analyze(
    paths: Annotated[
        list[Path], Argument(metavar="FILE...", help="CSV or JSONL files, or Harbor job folders.")
    ],
    control: Annotated[
        str | None, Option("--control", metavar="NAME", help="The arm to compare the others with.")
    ] = None,
    margin: Annotated[
        float,
        Option(
            "--margin",
            metavar="POINTS",
            help="The largest difference, in percentage points, that is too small to matter.",
        ),
    ] = 5,
    claim: Annotated[
        str | None,
        Option("--claim", metavar="A,B,C", help="An order of arms to test, the worst first."),
    ] = None,
    reward: Annotated[
        str | None,
        Option("--reward", metavar="KEY", help="The Harbor reward to compare, if it has several."),
    ] = None,
    patience: options.Patience = 2,
    json: options.Json = False,
) -> None:
    """Compare the arms in results that were made elsewhere.

    Each row is a trial with a task, an arm and a score: 0 to 1, true or false, or empty if the
    trial is missing. Each Harbor job folder is an arm. With no --control, each row is an attempt
    of a search, with a setting, an attempt and a score.

    \b
    Examples:
      armslength analyze results.csv --control baseline
      armslength analyze jobs/plain jobs/with-skill --control plain
      armslength analyze attempts.csv
    """
    from rich.console import Console

    from armslength.analysis.analyse import analysed
    from armslength.analysis.policies import iteration
    from armslength.external.attempt_tables import read_attempts
    from armslength.external.convert import import_results
    from armslength.report.suggested_commands import Whereabouts
    from armslength.report.summary import summarize
    from armslength.report.terminal import show_iteration, show_summary

    if control is None:
        found = iteration(read_attempts(paths), patience)
        if json:
            print_json(found)
        else:
            show_iteration(Console(), found)
        return
    order = [] if claim is None else [arm.strip() for arm in claim.split(",")]
    results = analysed(import_results(paths, control.strip(), margin, order, reward))
    if json:
        print_json(results)
    else:
        where = Whereabouts(arguments=typed_arguments("analyze"))
        show_summary(Console(), summarize(results, where))
