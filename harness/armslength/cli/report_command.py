from pathlib import Path
from typing import Annotated

from typer import Option

from armslength.cli import options
from armslength.cli.shared import print_json


def report(
    runs: options.Runs = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The file to write. By default report.html, beside the results.",
        ),
    ] = None,
    study: options.StudyFolder = None,
    json: options.Json = False,
) -> None:
    """Write a run's report as one HTML file.

    It has the verdict, charts, and each trial's patch and transcript.

    \b
    Examples:
      armslength report
      armslength report results/2026* -o pooled.html
    """
    from armslength.report.html.page import write_page
    from armslength.run.stored.reading import open_results

    root = study or Path.cwd()
    written = write_page(open_results(runs or [], root), root, output)
    if json:
        print_json(written)
    else:
        print(written.report)
