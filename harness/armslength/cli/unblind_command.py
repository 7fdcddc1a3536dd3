from pathlib import Path
from typing import Annotated

from typer import Option

from armslength.cli import options
from armslength.cli.shared import print_json, refresh_report, warn, whereabouts


def unblind(
    name: options.RunName = None,
    returned: Annotated[
        list[Path] | None,
        Option("--from", metavar="DIR", help="A folder that a judge sent back. Can be repeated."),
    ] = None,
    partial: Annotated[
        bool, Option("--partial", help="Go on even if some pairs are not judged.")
    ] = False,
    judge: Annotated[
        str | None, Option(metavar="NAME", help="The judge whose choices give the verdict.")
    ] = None,
    study: options.StudyFolder = None,
    json: options.Json = False,
) -> None:
    """Reveal which output was which, and give the verdict.

    The judges' choices cannot be changed afterwards.

    \b
    Example:
      armslength unblind RUN
    """
    from rich.console import Console

    from armslength.judging.results_text import write_unblinded
    from armslength.judging.unblind import unblind_run
    from armslength.report.summary import summarize
    from armslength.report.terminal import say, show_summary
    from armslength.run.stored.reading import open_results
    from armslength.run.stored.store import study_of

    root = study_of(name, study) or Path.cwd()
    folder = unblind_run(root, name, returned or [], partial, judge, warn)
    results = open_results([folder], root).results
    refresh_report(folder)
    show_summary(Console(stderr=json), summarize(results, whereabouts([folder])))
    say(Console(stderr=True), f"Results: {write_unblinded(results, folder)}")
    if json:
        print_json(results)
