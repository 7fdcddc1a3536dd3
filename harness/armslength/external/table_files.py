"""CSV, JSONL and JSON arrays, as programs and spreadsheets save them."""

import csv
import difflib
import io
import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from armslength.errors import InputError, first_few
from armslength.external.columns import Column, plain_heading
from armslength.external.rows import MAX_ROWS, TOO_MANY_ROWS
from armslength.study.parsing import MAX_TEXT_MB

Columns = Sequence[Column]  # the first three are required, and the third is the score
REQUIRED = 3
MAX_HEADINGS_SHOWN = 40
LONGEST_DOTTED_NAME = 200  # objects below it are not opened
DELIMITERS = ",;\t|"
HEADER_WITHIN = 20  # rows
BOM = "\ufeff"  # files that were joined keep theirs
JSON_START = re.compile(r'\s*(\{|\[\s*[]{["])')
# Numbers stay text, so that tasks 1.1 and 1.10 stay two. Objects stay pairs, to show a double key.
JSON = json.JSONDecoder(object_pairs_hook=tuple, parse_int=str, parse_float=str, parse_constant=str)
JSON_VALUE_START = re.compile(r"[^\s,]")


class Record(NamedTuple):
    """A row or an object, with all its columns. A nested value has a dotted heading."""

    place: str  # the file and the row, for messages
    headings: Sequence[str]
    values: Sequence[object]


class MissingColumn(InputError):
    """A table lacks a column that is required, or that the user named."""

    def __init__(self, place: str, column: Column, headings: Sequence[str]) -> None:
        shown = [heading[:60] for heading in dict.fromkeys(headings) if heading]
        message = f"{place}: it has no '{column.heading}'."
        for close in difflib.get_close_matches(column.heading or "", shown, n=1):
            message += f" Did you mean '{close}'?"
        super().__init__(f"{message} Its columns are: {first_few(shown, MAX_HEADINGS_SHOWN)}.")
        self.column = column


def read_cells(name: str, text: str, wanted: Columns) -> tuple[list[tuple[str, list[str]]], str]:
    """Each row's place and its cells in the wanted columns, and any delimiter."""
    records, delimiter = read_records(name, text, wanted)
    table = []
    headings: Sequence[str] = ()
    positions: list[int | None] = []
    every_heading: dict[str, None] = {}
    for record in islice(records, MAX_ROWS + 1):
        if record.headings != headings:
            headings = record.headings
            positions = _positions(record.place, headings, wanted)
            every_heading |= dict.fromkeys(headings)
        table.append((record.place, [_cell(record, position) for position in positions]))
    if len(table) > MAX_ROWS:
        raise InputError(f"{name}: {TOO_MANY_ROWS}")
    if table:
        _require_named_columns(name, list(every_heading), wanted)
    return table, delimiter


def read_records(name: str, text: str, wanted: Columns) -> tuple[Iterator[Record], str]:
    """With any delimiter. The content decides the format, and `wanted` where the header is."""
    text = text.replace(BOM, "")
    start, delimiter = _find_header(text, wanted)
    if JSON_START.match(text) or JSON_START.match(text, start):
        return _json_records(name, text, wanted), ""
    return _csv_records(name, text, start, delimiter, wanted), delimiter


def _cell(record: Record, position: int | None) -> str:
    value = None if position is None else record.values[position]
    if position is None or value is None:
        return ""
    if isinstance(value, list | tuple):
        raise InputError(
            f"{record.place}: '{record.headings[position]}' is a list or an object. Give one "
            "value. A value inside an object has a dotted name, such as agent.model."
        )
    return str(value).strip()


def _matches(column: Column, headings: Sequence[str]) -> list[int]:
    """The user's exact spelling decides between headings such as `score` and `Score`."""
    if column.heading is None:
        return []
    if column.is_named and column.heading in headings:
        return [at for at, heading in enumerate(headings) if heading == column.heading]
    plain = plain_heading(column.heading)
    return [at for at, heading in enumerate(headings) if plain_heading(heading) == plain]


def _positions(place: str, headings: Sequence[str], wanted: Columns) -> list[int | None]:
    """Where each wanted column is. An optional one may be absent."""
    positions: list[int | None] = []
    for index, column in enumerate(wanted):
        matches = _matches(column, headings)
        if len(matches) > 1:
            raise InputError(f"{place}: it has '{column.heading}' twice. Rename or remove one.")
        if matches:
            positions.append(matches[0])
        elif index < REQUIRED:
            raise MissingColumn(place, column, headings)
        else:
            positions.append(None)
    return positions


def _require_named_columns(name: str, headings: Sequence[str], wanted: Columns) -> None:
    """Some objects may lack one, but not all."""
    for column in wanted:
        if column.is_named and not _matches(column, headings):
            raise MissingColumn(name, column, headings)


def _split(name: str, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, numbered as a spreadsheet does."""
    csv.field_size_limit(MAX_TEXT_MB << 20)  # an ignored column may hold a transcript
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
    required = {plain_heading(column.heading or "") for column in wanted[:REQUIRED]}
    header = (0, ",")
    best_fit = (-1, False)
    lines = re.finditer(r"(?m)^.*\w.*", text[: 1 << 20])
    for line in islice(lines, HEADER_WITHIN):
        for delimiter in DELIMITERS:
            cells = line[0].split(delimiter)
            columns = {plain_heading(cell.strip('" ')) for cell in cells}
            fit = (len(columns & required), len(cells) > 1)
            if fit > best_fit:
                best_fit = fit
                header = (line.start(), delimiter)
    return header


def _csv_records(
    name: str, text: str, start: int, delimiter: str, wanted: Columns
) -> Iterator[Record]:
    above = text[:start].split("\n")[:-1]
    rows = _split(name, "\n" * len(above) + text[start:], delimiter)
    first = next(rows, None)
    if not first:
        return
    header_number, header = first
    while not header[-1]:
        header.pop()
    positions = _positions(f"{name}, row {header_number}", header, wanted)
    columns = [plain_heading(heading) for heading in header]
    required = [position for position in positions[:REQUIRED] if position is not None]
    score = required[-1]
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
        if cells[score].lower() == header[score].lower():
            if [plain_heading(cell) for cell in cells[: len(header)]] == columns:
                continue
            raise InputError(f"{place}: a second header, unlike the first. Split the file there.")
        cells += [""] * (len(header) - len(cells))
        yield Record(place, header, cells)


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


def _json_records(name: str, text: str, wanted: Columns) -> Iterator[Record]:
    for place, value in _json_values(name, text):
        if not isinstance(value, tuple) or not value:
            needed = "{}, {} and {}".format(*(column.heading for column in wanted))
            raise InputError(f"{place}: it is not an object with {needed}. Make it one.")
        keys, values = zip(*_flattened(value), strict=True)
        if "trials" in keys and "rehearsal" in keys:
            raise InputError(f"{name}: armslength wrote it. Use `armslength summarize {name}`.")
        if "n_total_trials" in keys or "task_checksum" in keys:
            raise InputError(f"{name}: Harbor wrote it. Name the job's folder.")
        yield Record(place, keys, values)


def _flattened(members: Sequence[tuple[str, object]], prefix: str = "") -> list[tuple[str, object]]:
    """An object's members, each followed by those inside it."""
    flat = []
    for key, value in members:
        dotted_name = prefix + key
        flat.append((dotted_name, value))
        if isinstance(value, tuple) and len(dotted_name) < LONGEST_DOTTED_NAME:
            flat += _flattened(value, f"{dotted_name}.")
    return flat


def _json_values(name: str, text: str) -> Iterator[tuple[str, object]]:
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
