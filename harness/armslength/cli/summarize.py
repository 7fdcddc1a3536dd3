from pathlib import Path
from typing import Annotated

from typer import Argument

from armslength.cli import options


def summarize(
    file: Annotated[
        Path | None,
        Argument(metavar="[FILE]", help="A results file or a run. By default results/latest.json."),
    ] = None,
    study: options.StudyFolder = None,
    json: options.Json = False,
) -> None:
    """Show each arm's public pass, oracle pass, pass^k and median duration.

    \b
    Example:
      armslength summarize results/latest.json
    """
    from rich.console import Console

    from armslength.analysis.summary import summarized
    from armslength.report.terminal import show_summary
    from armslength.run.store import read_results

    results = summarized(read_results(file, study or Path.cwd()))
    if json:
        print(results.model_dump_json(indent=2))
    else:
        show_summary(Console(), results)
