"""CSV, JSONL and JSON arrays, as programs and spreadsheets save them."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from armslength.errors import InputError
from armslength.external.cells import RowText, decimal_mark, to_row
from armslength.external.rows import MAX_ROWS, TOO_MANY_ROWS, Row
from armslength.study.data_files import MAX_MEGABYTES
from armslength.study.parsing import choices

Columns = tuple[str, ...]  # the first three are required, and the third is the score
REQUIRED = 3
DELIMITERS = ",;\t|"
HEADER_WITHIN = 20  # rows
BOM = "\ufeff"  # files that were joined keep theirs
JSON_START = re.compile(r'\s*(\{|\[\s*[]{["])')
# Numbers stay text, so that tasks 1.1 and 1.10 stay two. Objects stay pairs, to show a double key.
JSON = json.JSONDecoder(object_pairs_hook=tuple, parse_int=str, parse_float=str, parse_constant=str)
JSON_VALUE_START = re.compile(r"[^\s,]")


class MissingColumn(InputError):
    """A table lacks a required column."""

    def __init__(self, place: str, column: str, headings: Sequence[str]) -> None:
        found = choices(column, [heading[:40] for heading in headings if heading])
        super().__init__(
            f"{place}: it has no '{column}'. Add it, or rename another column. {found}"
        )
        self.column = column


def read_table(name: str, text: str) -> list[Row]:
    found, delimiter = read_cells(name, text, RowText._fields)
    if not found:
        raise InputError(f"{name}: it has no trials. Give each a row with task, arm and score.")
    table = [(place, RowText._make(cells)) for place, cells in found]
    numbers = []
    for _, cells in table:
        numbers += [cells.score, cells.cost_usd, cells.seconds]
    mark = decimal_mark(numbers, delimiter)
    return [to_row(place, cells, mark) for place, cells in table]


def read_cells(name: str, text: str, wanted: Columns) -> tuple[list[tuple[str, list[str]]], str]:
    """Each row's place and cells, and any delimiter. The content decides the format."""
    text = text.replace(BOM, "")
    start, delimiter = _find_header(text, wanted)
    if JSON_START.match(text) or JSON_START.match(text, start):
        delimiter = ""
        rows = _json_cells(name, text, wanted)
    else:
        rows = _csv_cells(name, text, start, delimiter, wanted)
    table = list(islice(rows, MAX_ROWS + 1))
    if len(table) > MAX_ROWS:
        raise InputError(f"{name}: {TOO_MANY_ROWS}")
    return table, delimiter


def _column(heading: str) -> str:
    return "_".join(re.findall(r"[^\s()_-]+", heading.lower()))


def _positions(place: str, headings: Sequence[str], wanted: Columns) -> list[int | None]:
    """Where each wanted column is. An optional one may be absent."""
    columns = [_column(heading) for heading in headings]
    positions: list[int | None] = []
    for column in wanted:
        if columns.count(column) > 1:
            raise InputError(f"{place}: it has '{column}' twice. Rename or remove one.")
        if column in columns:
            positions.append(columns.index(column))
        elif column in wanted[:REQUIRED]:
            raise MissingColumn(place, column, headings)
        else:
            positions.append(None)
    return positions


def _split(name: str, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, numbered as a spreadsheet does."""
    csv.field_size_limit(MAX_MEGABYTES << 20)  # an ignored column may hold a transcript
    rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, row in enumerate(rows, 1):
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield number, cells
    except csv.Error:
        raise InputError(
            f"{name}, row {number + 1}: a quotation mark is not closed, or text follows it. "
            "Quote the whole cell, and double the marks inside it."
        ) from None


def _find_header(text: str, wanted: Columns) -> tuple[int, str]:
    """Where the header starts, and its delimiter: those that give most of the required columns."""
    required = set(wanted[:REQUIRED])
    header = (0, ",")
    best_fit = (-1, False)
    lines = re.finditer(r"(?m)^.*\w.*", text[: 1 << 20])
    for line in islice(lines, HEADER_WITHIN):
        for delimiter in DELIMITERS:
            cells = line[0].split(delimiter)
            columns = {_column(cell.strip('" ')) for cell in cells}
            fit = (len(columns & required), len(cells) > 1)
            if fit > best_fit:
                best_fit = fit
                header = (line.start(), delimiter)
    return header


def _csv_cells(
    name: str, text: str, start: int, delimiter: str, wanted: Columns
) -> Iterator[tuple[str, list[str]]]:
    above = text[:start].split("\n")[:-1]
    rows = _split(name, "\n" * len(above) + text[start:], delimiter)
    first = next(rows, None)
    if not first:
        return
    header_number, header = first
    while not header[-1]:
        header.pop()
    positions = _positions(f"{name}, row {header_number}", header, wanted)
    columns = [_column(heading) for heading in header]
    required = [columns.index(column) for column in wanted[:REQUIRED]]
    _refuse_trials_above_header(name, above, delimiter, required)
    least_width = max(required) + 1
    widths = set()
    for number, cells in rows:
        place = f"{name}, row {number}"
        widths.add(len(cells))
        # An unquoted decimal comma shifts cells, and may push only an empty one past the end.
        is_shifted = delimiter == "," and len(widths) > 1 and max(widths) > len(header)
        if len(cells) < least_width or any(cells[len(header) :]) or is_shifted:
            raise InputError(
                f"{place}: the header has {len(header)} cells, and this row {len(cells)}. "
                f"Give every row as many, and quote a cell that holds {delimiter!r}."
            )
        if cells[required[2]].lower() == "score":
            if [_column(cell) for cell in cells[: len(header)]] == columns:
                continue
            raise InputError(f"{place}: a second header, unlike the first. Split the file there.")
        cells += [""] * (len(header) - len(cells))
        yield place, ["" if position is None else cells[position] for position in positions]


def _refuse_trials_above_header(
    name: str, lines: Sequence[str], delimiter: str, required: Sequence[int]
) -> None:
    for number, line in enumerate(lines, 1):
        cells = [cell.strip('" ') for cell in line.split(delimiter)]
        if len(cells) > max(required) and all(cells[position] for position in required):
            raise InputError(
                f"{name}, row {number}: it could be a trial, but is above the header. "
                "Move it below, or delete it."
            )


def _json_cells(name: str, text: str, wanted: Columns) -> Iterator[tuple[str, list[str]]]:
    positions_by_keys: dict[tuple[str, ...], list[int | None]] = {}
    for place, record in _json_records(name, text):
        if not isinstance(record, tuple) or not record:
            needed = "{}, {} and {}".format(*wanted)
            raise InputError(f"{place}: it is not an object with {needed}. Make it one.")
        keys, values = zip(*record, strict=True)
        if "trials" in keys and "rehearsal" in keys:
            raise InputError(f"{name}: armslength wrote it. Use `armslength summarize {name}`.")
        if "n_total_trials" in keys or "task_checksum" in keys:
            raise InputError(f"{name}: Harbor wrote it. Name the job's folder.")
        if keys not in positions_by_keys:
            positions_by_keys[keys] = _positions(place, keys, wanted)
        cells = []
        for column, position in zip(wanted, positions_by_keys[keys], strict=True):
            value = None if position is None else values[position]
            if isinstance(value, list | tuple):
                raise InputError(f"{place}: '{column}' is a list or an object. Give one value.")
            cells.append("" if value is None else str(value).strip())
        yield place, cells


def _json_records(name: str, text: str) -> Iterator[tuple[str, object]]:
    """Each value of the file, and each item of one that is an array."""
    end = 0
    line = 1
    while found := JSON_VALUE_START.search(text, end):
        start = found.start()
        line += text.count("\n", end, start)
        try:
            value, end = JSON.raw_decode(text, start)
        except json.JSONDecodeError as error:
            if text[start] == "[":
                line = error.lineno
            raise _invalid_json(name, line, error.msg) from None
        except RecursionError:
            raise _invalid_json(name, line, "it is nested too deeply") from None
        if isinstance(value, list):
            for number, item in enumerate(value, 1):
                yield f"{name}, item {number}", item
        else:
            yield f"{name}, line {line}", value
        line += text.count("\n", start, end)


def _invalid_json(name: str, line: int, cause: str) -> InputError:
    return InputError(f"{name}, line {line}: not valid JSON ({cause}). Fix it, or delete it.")
