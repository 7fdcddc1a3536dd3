"""What several commands check before they start, and print when they end."""

import math
import sys
from collections.abc import Sequence
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from typer import Exit

from armslength.errors import InputError

if TYPE_CHECKING:
    from pydantic import BaseModel

    from armslength.report.suggested_commands import Whereabouts
    from armslength.results.records import Results

INCOMPLETE = 3  # the exit status of a run with trials still to come


def check_spending(
    model: str | None, budget: float | None, yes: bool, trial_budget: float | None = None
) -> None:
    from armslength.report.live_progress import NO_TERMINAL

    can_ask = sys.stdin and sys.stdin.isatty()
    if model and not (yes or can_ask):
        raise InputError(NO_TERMINAL)
    for flag, dollars in (("--budget", budget), ("--trial-budget", trial_budget)):
        if dollars is not None and not 0 < dollars < math.inf:
            raise InputError(f"{flag} is {dollars:g}. Give an amount of dollars above 0.")


def print_json(document: "BaseModel | dict[str, object]") -> None:
    """In ASCII, which any terminal or pipe can take."""
    if isinstance(document, dict):
        print(dumps({"format": 1, **document}, indent=2))
    else:
        print(document.model_dump_json(indent=2, ensure_ascii=True))


def typed_arguments(command: str) -> list[str]:
    """This process's arguments, starting with the command, which an alias leaves out."""
    arguments = sys.argv[1:]
    return arguments if arguments[:1] == [command] else [command, *arguments]


def run_reference(folder: Path) -> str:
    """The run's name if commands find it by that alone, and otherwise its path."""
    from armslength.run.stored.store import study_of

    study = study_of(Path(folder.name), None) or Path.cwd()
    if (study / "results" / folder.name).resolve() == folder.resolve():
        return folder.name
    return _short_path(folder)


def _short_path(path: Path) -> str:
    path = path.resolve()
    if not path.is_relative_to(Path.cwd()):
        return str(path)
    relative = str(path.relative_to(Path.cwd()))
    return f"./{relative}" if relative.startswith("-") else relative


def whereabouts(folders: Sequence[Path], arguments: Sequence[str] = ()) -> "Whereabouts":
    """Of runs in a study's results/. `arguments` are of the command that has just made them."""
    from armslength.report.suggested_commands import Whereabouts

    return Whereabouts(
        runs=[run_reference(folder) for folder in folders],
        study=_short_path(folders[0].resolve().parents[1]),
        arguments=arguments,
    )


def show_results(
    results: "Results",
    folder: Path,
    json: bool,
    *,
    arguments: Sequence[str] = (),
    notes: Sequence[str] = (),
    failures: Sequence[str] = (),
    document: "BaseModel | None" = None,
) -> NoReturn:
    """End a command that ran trials. With `json`, all words go to standard error."""
    from rich.console import Console

    from armslength.report.summary import summarize
    from armslength.report.terminal import say, show_notes, show_summary

    console = Console(stderr=json)
    errors = Console(stderr=True)
    if results.is_blind and results.complete:
        _warn_of_empty_outputs(folder)
    if results.setup:
        show_summary(console, summarize(results, whereabouts([folder], arguments)), notes)
    else:
        show_notes(console, notes)
    refresh_report(folder)
    say(errors, f"Results: {folder}")
    for failure in failures:
        say(errors, f"FAILED: {failure}", "red")
    if json:
        print_json(document or results)
    if results.stopped or not results.complete:
        raise Exit(INCOMPLETE)
    raise Exit(1 if failures else 0)


def refresh_report(run: Path) -> None:
    """A report that was written before the run changed would still show what it was then."""
    from armslength.run.stored.store import REPORT

    if (run / REPORT).is_file():
        from armslength.report.html.page import write_page
        from armslength.run.stored.reading import open_results

        root = run.resolve().parents[1]
        write_page(open_results([run.resolve()], root), root)


def _warn_of_empty_outputs(run: Path) -> None:
    from armslength.judging.pairing import open_folder

    total = 0
    empty = 0
    for pair in open_folder(run.parents[1], run).index.pairs:
        for output in pair.sides.values():
            total += 1
            if not (output.answer.strip() or output.files or output.deleted):
                empty += 1
    if empty:
        warn(f"{empty} of {total} outputs are empty")


def warn(message: str) -> None:
    from rich.console import Console

    from armslength.report.terminal import say

    say(Console(stderr=True), f"warning: {message}", "yellow")
