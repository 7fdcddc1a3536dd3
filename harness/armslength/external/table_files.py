"""CSV, JSONL and JSON arrays, as programs and spreadsheets save them."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

from armslength.errors import InputError
from armslength.external.cells import CellReader, decimal_mark, to_row
from armslength.external.rows import MAX_MEGABYTES, MAX_ROWS, TOO_MANY_ROWS, Row
from armslength.study.parsing import choices

Columns = tuple[str, ...]  # the first three are required, and the third is the score
REQUIRED = 3
DELIMITERS = ",;\t|"
HEADER_WITHIN = 20  # rows
BOM = "\ufeff"  # files that were joined keep theirs
JSON_START = re.compile(r'\s*(\{|\[\s*[]{["])')
# Numbers stay text, so that tasks 1.1 and 1.10 stay two. Objects stay pairs, to show a double key.
JSON = json.JSONDecoder(object_pairs_hook=tuple, parse_int=str, parse_float=str, parse_constant=str)


def read_table(name: str, text: str) -> list[Row]:
    found, delimiter = read_cells(name, text, CellReader._fields)
    if not (table := [(place, CellReader._make(cells)) for place, cells in found]):
        raise InputError(f"{name}: it has no trials. Give each a row with task, arm and score.")
    numbers = (text for _, c in table for text in (c.score, c.cost_usd, c.seconds))
    mark = decimal_mark(numbers, delimiter) if delimiter else "."
    return [to_row(place, cells, mark) for place, cells in table]


def read_cells(name: str, text: str, wanted: Columns) -> tuple[list[tuple[str, list[str]]], str]:
    """Each row's place and cells, and any delimiter. The content decides the format."""
    text = text.replace(BOM, "")
    start, delimiter = _find_header(text, wanted)
    if JSON_START.match(text) or JSON_START.match(text, start):
        found, delimiter = _json_cells(name, text, wanted), ""
    else:
        found = _csv_cells(name, text, start, delimiter, wanted)
    if len(table := list(islice(found, MAX_ROWS + 1))) > MAX_ROWS:
        raise InputError(f"{name}: {TOO_MANY_ROWS}")
    return table, delimiter


def _column(heading: str) -> str:
    return "_".join(re.findall(r"[^\s()_-]+", heading.lower()))


@lru_cache(maxsize=64)
def _positions(headings: tuple[str, ...], wanted: Columns) -> list[int]:
    """Of each column that is read, or -1."""
    columns = [_column(heading) for heading in headings]
    for column in wanted:
        if columns.count(column) > 1:
            raise ValueError(f"it has '{column}' twice. Rename or remove one")
        if column in wanted[:REQUIRED] and column not in columns:
            found = choices(column, (f"{heading:.40}" for heading in headings if heading))
            raise ValueError(
                f"it has no '{column}'. Add it, or rename another column. {found[:-1]}"
            )
    return [columns.index(column) if column in columns else -1 for column in wanted]


def _positions_at(place: str, headings: Sequence[str], wanted: Columns) -> list[int]:
    try:
        return _positions(tuple(headings), wanted)
    except ValueError as error:
        raise InputError(f"{place}: {error}.") from None


def _split(name: str, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, numbered as a spreadsheet does."""
    csv.field_size_limit(MAX_MEGABYTES << 20)  # an ignored column may hold a transcript
    rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, row in enumerate(rows, 1):
            if any(cells := [cell.strip() for cell in row]):
                yield number, cells
    except csv.Error:
        raise InputError(
            f"{name}, row {number + 1}: a quotation mark is not closed, or text follows it. "
            "Quote the whole cell, and double the marks inside it."
        ) from None


def _find_header(text: str, wanted: Columns) -> tuple[int, str]:
    """The line, and the delimiter, that give most of the required columns."""
    lines = islice(re.finditer(r"(?m)^.*\w.*", text[: 1 << 20]), HEADER_WITHIN)
    needed = set(wanted[:REQUIRED])
    candidates = [
        (len({_column(cell.strip('" ')) for cell in cells} & needed), len(cells), start, mark)
        for start, line in ((found.start(), found[0]) for found in lines)
        for mark in DELIMITERS
        for cells in [line.split(mark)]
    ]
    *_, start, mark = max(
        candidates, key=lambda each: (each[0], each[1] > 1, -each[2]), default=(0, 0, 0, ",")
    )
    return start, mark


def _csv_cells(
    name: str, text: str, start: int, delimiter: str, wanted: Columns
) -> Iterator[tuple[str, list[str]]]:
    above = text[:start].split("\n")[:-1]
    rows = _split(name, "\n" * len(above) + text[start:], delimiter)
    if not (first := next(rows, None)):
        return
    header = first[1]
    while not header[-1]:
        header.pop()
    positions = _positions_at(f"{name}, row {first[0]}", header, wanted)
    needed = max(positions[:REQUIRED]) + 1
    for number, line in enumerate(above, 1):
        cells = [cell.strip('" ') for cell in line.split(delimiter)]
        if len(cells) >= needed and all(cells[at] for at in positions[:REQUIRED]):
            raise InputError(
                f"{name}, row {number}: it could be a trial, but is above the header. "
                "Move it below, or delete it."
            )
    columns = [_column(heading) for heading in header]
    widths = set()
    for number, cells in rows:
        place = f"{name}, row {number}"
        widths.add(len(cells))
        # An unquoted decimal comma shifts cells, and may push only an empty one past the end.
        is_shifted = delimiter == "," and len(widths) > 1 and max(widths) > len(first[1])
        if len(cells) < needed or any(cells[len(header) :]) or is_shifted:
            raise InputError(
                f"{place}: the header has {len(header)} cells, and this row {len(cells)}. "
                f"Give every row as many, and quote a cell that holds {delimiter!r}."
            )
        if cells[positions[2]].lower() == "score":
            if [_column(cell) for cell in cells[: len(header)]] == columns:
                continue
            raise InputError(f"{place}: a second header, unlike the first. Split the file there.")
        cells += [""] * max(len(header) + 1 - len(cells), 1)
        yield place, [cells[at] for at in positions]


def _json_cells(name: str, text: str, wanted: Columns) -> Iterator[tuple[str, list[str]]]:
    for place, record in _json_records(name, text):
        if not isinstance(record, tuple) or not record:
            needed = "{}, {} and {}".format(*wanted)
            raise InputError(f"{place}: it is not an object with {needed}. Make it one.")
        keys, values = zip(*record, strict=True)
        if "trials" in keys and "rehearsal" in keys:
            raise InputError(f"{name}: armslength wrote it. Use `armslength summarize {name}`.")
        if "n_total_trials" in keys or "task_checksum" in keys:
            raise InputError(f"{name}: Harbor wrote it. Name the job's folder.")
        cells = [values[at] if at >= 0 else None for at in _positions_at(place, keys, wanted)]
        for column, cell in zip(wanted, cells, strict=True):
            if isinstance(cell, list | tuple):
                raise InputError(f"{place}: '{column}' is a list or an object. Give one value.")
        yield place, ["" if cell is None else str(cell).strip() for cell in cells]


def _json_records(name: str, text: str) -> Iterator[tuple[str, object]]:
    """Each value of the file, and each item of one that is an array."""
    end, line, between = 0, 1, re.compile(r"[^\s,]")
    while found := between.search(text, end):
        line += text.count("\n", end, start := found.start())
        try:
            value, end = JSON.raw_decode(text, start)
        except (json.JSONDecodeError, RecursionError) as error:
            at = getattr(error, "lineno", line) if text[start] == "[" else line
            cause = getattr(error, "msg", "it is nested too deeply")
            raise InputError(
                f"{name}, line {at}: not valid JSON ({cause}). Mend it, or delete it."
            ) from None
        if isinstance(value, list):
            yield from ((f"{name}, item {n}", item) for n, item in enumerate(value, 1))
        else:
            yield f"{name}, line {line}", value
        line += text.count("\n", start, end)
