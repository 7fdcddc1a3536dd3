"""A table's set-ups, such as its agents and models, within which arms are paired."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from armslength.errors import InputError
from armslength.external.columns import ColumnRoles, plain_heading
from armslength.external.rows import Row
from armslength.external.table_files import read_records


class SplitTasks(NamedTuple):
    """Rows in which each task under each set-up has a name of its own."""

    rows: list[Row]
    units: dict[str, str]  # by that name: the table's task
    setups: dict[str, str]  # by that name


def setup_name(row: Row) -> str:
    return ", ".join(row.setup)


def one_task_for_each_setup(rows: Sequence[Row]) -> SplitTasks:
    split = SplitTasks([], {}, {})
    first_rows: dict[str, Row] = {}
    for row in rows:
        if not row.setup:
            split.rows.append(row)
            continue
        name = f"{row.task} ({setup_name(row)})"
        first = first_rows.setdefault(name, row)
        if (first.task, first.setup) != (row.task, row.setup):
            raise InputError(
                f"{row.place}: its task and set-up read '{name}', as do the different ones at "
                f"{first.place}. Rename one."
            )
        split.rows.append(row._replace(task=name))
    for name, row in sorted(first_rows.items()):
        split.units[name] = row.task
        split.setups[name] = setup_name(row)
    return split


def check_balanced(rows: Sequence[Row]) -> None:
    """Each arm's trials of a task must be spread alike over the set-ups.

    An arm's rate, and the bounds for missing trials, are over all its trials of a task.
    """
    counts: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for row in rows:
        if row.setup:
            counts[row.task][row.arm][setup_name(row)] += 1
    for task, by_arm in sorted(counts.items()):
        first, *others = sorted(by_arm)
        for other in others:
            setup = _uneven_setup(by_arm[first], by_arm[other])
            if setup is None:
                continue
            ours, theirs = (
                f"{by_arm[arm][setup]} of {by_arm[arm].total()} in arm '{arm}'"
                for arm in (first, other)
            )
            raise InputError(
                f"Of the rows of task '{task}', set-up '{setup}' has {ours}, and {theirs}. "
                "An easier set-up would pass for a better arm. Add a row with an empty score for "
                "each missing trial, or leave out the set-up's rows, or choose arms with --arm. "
                "If the column differs with the arm, it is not a set-up."
            )


def _uneven_setup(ours: Counter[str], theirs: Counter[str]) -> str | None:
    """The one whose rows differ most in number, unless each has the same share in both arms."""
    setups = sorted(ours.keys() | theirs.keys())
    our_total = ours.total()
    their_total = theirs.total()
    if all(ours[setup] * their_total == theirs[setup] * our_total for setup in setups):
        return None
    return max(setups, key=lambda setup: abs(ours[setup] - theirs[setup]))


def possible_setup_columns(
    one: Row, other: Row, rows: Sequence[Row], texts: Mapping[str, str], roles: ColumnRoles
) -> list[str]:
    """The unused columns that tell two rows of one task apart, the likeliest first.

    An outcome, such as a time, also would. But a set-up's names recur in the other arms.
    """
    arms = {row.place: row.arm for row in rows if row.task == one.task}
    cells = _unused_cells(texts, roles, places=arms)
    elsewhere: set[tuple[str, str]] = set()
    for place, arm in arms.items():
        if arm != one.arm:
            elsewhere.update(cells.get(place, {}).items())
    ours = cells.get(one.place, {})
    theirs = cells.get(other.place, {})
    headings = []
    for heading, cell in ours.items():
        both = {(heading, cell), (heading, theirs.get(heading, ""))}
        if len(both) == 2 and both <= elsewhere:
            headings.append(heading)
    kinds = Counter(heading for heading, _ in elsewhere)
    # A name before a number, and then the column that tells the most rows apart.
    return sorted(headings, key=lambda heading: (ours[heading][:1].isdigit(), -kinds[heading]))


def _unused_cells(
    texts: Mapping[str, str], roles: ColumnRoles, places: Mapping[str, str]
) -> dict[str, dict[str, str]]:
    """By place and heading. The tables are read again, since only this error needs them whole."""
    wanted = roles.wanted
    used = {plain_heading(column.heading or "") for column in wanted}
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    for name, text in texts.items():
        records, _ = read_records(name, text, wanted)
        for record in records:
            if record.place not in places:
                continue
            for heading, value in zip(record.headings, record.values, strict=False):
                if isinstance(value, str | bool) and plain_heading(heading) not in used:
                    cells[record.place][heading] = str(value)
    return cells
