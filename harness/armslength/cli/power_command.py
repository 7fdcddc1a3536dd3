from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from armslength.cli import options
from armslength.cli.shared import print_json
from armslength.errors import InputError


def power(
    runs: options.Runs = None,
    sd: Annotated[
        float | None,
        Option(
            metavar="POINTS",
            help="How much the difference between two arms varies from task to task, as a standard "
            "deviation. By default it is measured in RUN.",
        ),
    ] = None,
    delta: Annotated[
        float | None,
        Option(
            metavar="POINTS",
            help="The difference to find, in percentage points. By default 5, or RUN's margin.",
        ),
    ] = None,
    chance: Annotated[
        float, Option("--power", metavar="FRACTION", help="The wanted chance of finding it.")
    ] = 0.8,
    arms: Annotated[
        int | None,
        Option(min=2, max=1000, metavar="N", help="How many arms, with the control. By default 2."),
    ] = None,
    repeat: Annotated[
        int | None, Option(min=1, metavar="N", help="The repeats that --sd is for. By default 1.")
    ] = None,
    cost: Annotated[
        float | None, Option(min=0, metavar="USD", help="The cost of one trial.")
    ] = None,
    study: options.StudyFolder = None,
    json: options.Json = False,
) -> None:
    """Say how many tasks, trials and dollars a verdict needs.

    It works from --sd, or from an earlier run as a pilot.

    \b
    Examples:
      armslength power --sd 20 --delta 10 --power 0.8
      armslength power results/latest.json --delta 10
    """
    from rich.console import Console

    from armslength.report.sizing import describe_size, size_study
    from armslength.report.terminal import say
    from armslength.run.stored.reading import open_results
    from armslength.run.stored.store import latest_of

    root = study or Path.cwd()
    if sd is None and not (runs or latest_of(root).parent.exists()):
        raise InputError(
            "There is no run here to plan from. Give --sd, such as 35 for three repeats."
        )
    pilot = None
    if runs or sd is None:
        pilot = open_results(runs or [], root).results
    size = size_study(pilot, sd=sd, delta=delta, power=chance, arms=arms, repeats=repeat, cost=cost)
    if json:
        print_json(asdict(size))
    else:
        say(Console(), describe_size(size), wrap=True)
