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

    from armslength.results.records import Results


def check_spending(
    model: str | None, budget: float | None, yes: bool, trial_budget: float | None = None
) -> None:
    from armslength.report.live_progress import NO_TERMINAL

    if model and not (yes or (sys.stdin and sys.stdin.isatty())):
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


def show(
    results: "Results",
    folder: Path,
    json: bool,
    notes: Sequence[str] = (),
    failures: Sequence[str] = (),
    document: "BaseModel | None" = None,
) -> NoReturn:
    from rich.console import Console

    from armslength.judging.pairing import open_folder
    from armslength.report.terminal import say, show_summary

    if results.is_blind and results.complete:
        pairs = open_folder(folder.parents[1], folder).index.pairs
        sides = [side for pair in pairs for side in pair.sides.values()]
        if empty := sum(not (s.answer.strip() or s.files or s.deleted) for s in sides):
            say(
                Console(stderr=True),
                f"warning: {empty} of {len(sides)} outputs are empty",
                "yellow",
            )
    if results.setup:
        show_summary(Console(stderr=json), results)
    for note in notes:
        say(Console(stderr=json), note, "bold", wrap=True)
    say(Console(stderr=True), f"Results: {folder}")
    for failure in failures:
        say(Console(stderr=True), f"FAILED: {failure}", "red")
    if json:
        print_json(document or results)
    raise Exit(int(bool(failures)) if results.complete and not results.stopped else 3)
