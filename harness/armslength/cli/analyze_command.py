from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from armslength.cli import options
from armslength.cli.shared import print_json, typed_arguments
from armslength.errors import InputError


def analyze(
    paths: Annotated[
        list[Path], Argument(metavar="FILE...", help="CSV or JSONL files, or Harbor job folders.")
    ],
    control: Annotated[
        str | None, Option("--control", metavar="NAME", help="The arm to compare the others with.")
    ] = None,
    columns: Annotated[
        list[str] | None,
        Option(
            "--column",
            metavar="ROLE=NAME",
            help=(
                "The table's column for a role: task, arm, score, repeat, suite, cost_usd, "
                "seconds, setup or metric. Can be repeated."
            ),
        ),
    ] = None,
    arms: Annotated[
        list[str] | None,
        Option("--arm", metavar="NAME", help="Only this arm, and the control. Can be repeated."),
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
      armslength analyze runs.jsonl --control off --column task=eval_id --column setup=model
      armslength analyze jobs/plain jobs/with-skill --control plain
      armslength analyze attempts.csv
    """
    from rich.console import Console

    from armslength.analysis.analyse import analysed
    from armslength.analysis.policies import iteration
    from armslength.external.attempt_tables import read_attempts
    from armslength.external.columns import ColumnRoles
    from armslength.external.convert import import_results
    from armslength.report.suggested_commands import Whereabouts
    from armslength.report.summary import summarize
    from armslength.report.terminal import show_iteration, show_summary

    if control is None:
        if columns or arms:
            raise InputError(
                "--column and --arm are for a table of trials. Give --control NAME too: "
                "the arm that the others are compared with."
            )
        found = iteration(read_attempts(paths), patience)
        if json:
            print_json(found)
        else:
            show_iteration(Console(), found)
        return
    order = [] if claim is None else [arm.strip() for arm in claim.split(",")]
    roles = ColumnRoles.parse(columns or ())
    only_arms = [arm.strip() for arm in arms or ()]
    imported = import_results(paths, control.strip(), margin, order, reward, roles, only_arms)
    results = analysed(imported)
    if json:
        print_json(results)
    else:
        where = Whereabouts(arguments=typed_arguments("analyze"))
        show_summary(Console(), summarize(results, where))
