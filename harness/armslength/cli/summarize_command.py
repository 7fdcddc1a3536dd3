from pathlib import Path

from armslength.cli import options
from armslength.cli.shared import print_json, whereabouts


def summarize(
    runs: options.Runs = None, study: options.StudyFolder = None, json: options.Json = False
) -> None:
    """Show what a run found, and what to do next.

    \b
    Examples:
      armslength summarize
      armslength summarize results/2026*
    """
    from rich.console import Console

    from armslength.report.suggested_commands import Whereabouts
    from armslength.report.summary import summarize as summary_of
    from armslength.report.terminal import show_summary
    from armslength.run.stored.reading import open_results
    from armslength.run.stored.store import RESULTS, latest_of

    root = study or Path.cwd()
    stored = open_results(runs or [], root)
    if json:
        print_json(stored.results)
        return
    folders = list(stored.folders.values())
    if all(_is_in_a_study(folder / RESULTS) for folder in folders):
        where = whereabouts(folders)
    else:
        where = Whereabouts(runs=[str(path) for path in runs or [latest_of(root)]])
    show_summary(Console(), summary_of(stored.results, where))


def _is_in_a_study(results_file: Path) -> bool:
    return results_file.exists() and results_file.resolve().parent.parent.name == "results"
