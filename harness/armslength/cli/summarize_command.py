from pathlib import Path

from armslength.cli import options
from armslength.cli.shared import print_json


def summarize(
    runs: options.Runs = None, study: options.StudyFolder = None, json: options.Json = False
) -> None:
    """Show each arm's figures, a verdict for each comparison, and the next step.

    \b
    Examples:
      armslength summarize
      armslength summarize results/2026*
    """
    from rich.console import Console

    from armslength.report.terminal import show_summary
    from armslength.run.stored.reading import open_results

    results = open_results(runs or [], study or Path.cwd()).results
    if json:
        print_json(results)
    else:
        show_summary(Console(), results)
