"""Anyone's table of attempts by setting."""

from collections.abc import Sequence
from pathlib import Path

from armslength.analysis.policies import Tried
from armslength.errors import InputError
from armslength.external.cells import decimal_mark, read_amount, read_name, read_whole
from armslength.external.convert import distinct_names
from armslength.external.rows import read_text
from armslength.external.table_files import read_cells

COLUMNS = ("setting", "attempt", "score", "held_out")
SUMS = ("total", "totals", "sum", "grand total", "average", "mean")


def read_attempts(paths: Sequence[Path]) -> dict[str, list[Tried]]:
    """Each setting's valid attempts, in order. One with an empty score is not valid."""
    rows: dict[tuple[str, int], tuple[str, float | None, float | None]] = {}
    are_percentages = set[bool]()
    for path in paths:
        if not path.is_file():
            raise InputError(f"{path} is no file. Name a table, or give --control for Harbor jobs.")
        try:
            table, delimiter = read_cells(str(path), read_text(path), COLUMNS)
        except InputError as error:
            of_trials = (
                " For a table of trials, give --control." if "'setting'" in str(error) else ""
            )
            raise InputError(f"{error}{of_trials}") from None
        numbers = [text for _, cells in table for text in cells[2:]]
        mark = decimal_mark(numbers, delimiter) if delimiter else "."
        are_percentages |= {text.endswith("%") for text in numbers if text[:1].isdigit()}
        if len(are_percentages) > 1:
            raise InputError(f"{path}: only some scores are percentages. Write all alike.")
        for place, (setting, attempt, *scores) in table:
            try:
                if setting.casefold() in SUMS:
                    raise ValueError(f"'{setting}' looks like a sum. Delete the row, or rename it")
                if (number := read_whole("attempt", attempt)) is None:
                    raise ValueError("'attempt' is empty. Number each setting's attempts in order")
                key = read_name("setting", setting), number
                score, held_out = (
                    read_amount(column, text.rstrip("% \u00a0"), mark)
                    for column, text in zip(COLUMNS[2:], scores, strict=True)
                )
            except ValueError as error:
                raise InputError(f"{place}: {error}.") from None
            if key in rows:
                raise InputError(f"{place}: that attempt is also at {rows[key][0]}. Delete one.")
            rows[key] = place, score, held_out
    settings = distinct_names("setting", ((name, row[0]) for (name, _), row in rows.items()))
    found: dict[str, list[Tried]] = {setting: [] for setting in settings}
    has_held_out = any(held_out is not None for _, _, held_out in rows.values())
    for (setting, _), (place, score, held_out) in sorted(rows.items()):
        if score is not None and has_held_out and held_out is None:
            raise InputError(
                f"{place}: 'held_out' is empty. Give it for all valid attempts, or none."
            )
        found[setting] += [] if score is None else [Tried(score, held_out)]
    if not any(found.values()):
        raise InputError(f"{paths[0]}: no attempt has a score. Add some.")
    return found
