"""Anyone's table of trials."""

from collections.abc import Sequence

from armslength.errors import InputError
from armslength.external.cells import (
    DOLLAR,
    decimal_mark,
    read_amount,
    read_metric,
    read_name,
    read_score,
    read_whole,
)
from armslength.external.columns import SINGLE_ROLES, USUAL_COLUMNS, ColumnRoles
from armslength.external.rows import Row
from armslength.external.table_files import MissingColumn, read_cells

EMPTY_SETUP = "none"


def read_table(name: str, text: str, roles: ColumnRoles = USUAL_COLUMNS) -> list[Row]:
    wanted = roles.wanted
    try:
        table, delimiter = read_cells(name, text, wanted)
    except MissingColumn as error:
        role = error.column.role
        raise InputError(f"{error} Name the right one with --column {role}=NAME.") from None
    if not table:
        raise InputError(f"{name}: it has no trials. Give each a row with task, arm and score.")
    numbers = []
    for position, column in enumerate(wanted):
        if column.role in ("score", "cost_usd", "seconds", "metric"):
            numbers += [cells[position] for _, cells in table]
    parser = _RowParser(roles, decimal_mark(numbers, delimiter))
    return [parser.parse(place, cells) for place, cells in table]


class _RowParser:
    """Turns the cells of the wanted columns into a row. Its messages use the table's headings."""

    def __init__(self, roles: ColumnRoles, mark: str | None) -> None:
        self._roles = roles
        self._mark = mark
        self._headings = {role: roles.single.get(role, role) for role in SINGLE_ROLES}

    def parse(self, place: str, cells: Sequence[str]) -> Row:
        task, arm, score, repeat, suite, cost, seconds, *further = cells
        setups = len(self._roles.setups)
        headings = self._headings
        try:
            return Row(
                place=place,
                task=read_name(headings["task"], task),
                arm=read_name(headings["arm"], arm),
                score=read_score(headings["score"], score),
                repeat=read_whole(headings["repeat"], repeat),
                suite=read_name(headings["suite"], suite) if suite else None,
                cost_usd=read_amount(headings["cost_usd"], cost.strip(DOLLAR), self._mark),
                seconds=read_amount(headings["seconds"], seconds, self._mark),
                setup=self._setup(further[:setups]),
                metrics=self._metrics(further[setups:]),
            )
        except ValueError as error:
            raise InputError(f"{place}: {error}.") from None

    def _setup(self, cells: Sequence[str]) -> tuple[str, ...]:
        """A part may be empty, as the reasoning effort is of a model that has none."""
        parts = zip(self._roles.setups, cells, strict=True)
        return tuple(read_name(heading, cell or EMPTY_SETUP) for heading, cell in parts)

    def _metrics(self, cells: Sequence[str]) -> tuple[float | None, ...]:
        values = zip(self._roles.metrics, cells, strict=True)
        return tuple(read_metric(heading, cell, self._mark) for heading, cell in values)
