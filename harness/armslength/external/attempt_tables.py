"""Anyone's table of attempts by setting."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from armslength.analysis.policies import Tried
from armslength.errors import InputError
from armslength.external.cells import decimal_mark, read_amount, read_name, read_whole
from armslength.external.columns import Column
from armslength.external.convert import distinct_names
from armslength.external.table_files import MissingColumn, read_cells
from armslength.study.data_files import read_text

COLUMNS = [Column(role, role) for role in ("setting", "attempt", "score", "held_out")]
PERCENT = "% \u00a0"
SUMS = ("total", "totals", "sum", "grand total", "average", "mean")


class AttemptRow(NamedTuple):
    """One attempt under one setting."""

    place: str  # the file and the row, for messages
    setting: str
    number: int
    score: float | None  # None if the attempt was not valid
    held_out: float | None


def read_attempts(paths: Sequence[Path]) -> dict[str, list[Tried]]:
    """Each setting's valid attempts, in order. One with an empty score is not valid."""
    rows = _read_rows(paths)
    settings = distinct_names("setting", ((row.setting, row.place) for row in rows))
    attempts: dict[str, list[Tried]] = {setting: [] for setting in settings}
    has_held_out = any(row.held_out is not None for row in rows)
    for row in sorted(rows, key=lambda row: (row.setting, row.number)):
        if row.score is None:
            continue
        if has_held_out and row.held_out is None:
            raise InputError(
                f"{row.place}: 'held_out' is empty. Give it for all valid attempts, or none."
            )
        attempts[row.setting].append(Tried(row.score, row.held_out))
    if not any(attempts.values()):
        raise InputError(f"{paths[0]}: no attempt has a score. Add some.")
    return attempts


def _read_rows(paths: Sequence[Path]) -> list[AttemptRow]:
    rows: dict[tuple[str, int], AttemptRow] = {}
    are_percentages: set[bool] = set()
    for path in paths:
        table, delimiter = _read_file(path)
        numbers = []
        for _, cells in table:
            numbers += cells[2:]
        are_percentages |= {text.endswith("%") for text in numbers if text[:1].isdigit()}
        if len(are_percentages) > 1:
            raise InputError(f"{path}: only some scores are percentages. Write all alike.")
        mark = decimal_mark(numbers, delimiter)
        for place, cells in table:
            try:
                row = _parse_row(place, cells, mark)
            except ValueError as error:
                raise InputError(f"{place}: {error}.") from None
            first = rows.setdefault((row.setting, row.number), row)
            if first is not row:
                raise InputError(f"{place}: that attempt is also at {first.place}. Delete one.")
    return list(rows.values())


def _read_file(path: Path) -> tuple[list[tuple[str, list[str]]], str]:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Name a table, or give --control for Harbor jobs.")
    try:
        return read_cells(str(path), read_text(path), COLUMNS)
    except MissingColumn as error:
        remedy = "Add it, or rename another column."
        if error.column.role == "setting":
            remedy += " For a table of trials, give --control."
        raise InputError(f"{error} {remedy}") from None


def _parse_row(place: str, cells: list[str], mark: str | None) -> AttemptRow:
    setting, attempt, score, held_out = cells
    if setting.casefold() in SUMS:
        raise ValueError(f"'{setting}' looks like a sum. Delete the row, or rename it")
    number = read_whole("attempt", attempt)
    if number is None:
        raise ValueError("'attempt' is empty. Number each setting's attempts in order")
    return AttemptRow(
        place=place,
        setting=read_name("setting", setting),
        number=number,
        score=read_amount("score", score.rstrip(PERCENT), mark),
        held_out=read_amount("held_out", held_out.rstrip(PERCENT), mark),
    )
