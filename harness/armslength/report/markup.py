"""Untrusted text and tables, written as Markdown and as CSV."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence

from armslength.report.tabular import Table
from armslength.report.terminal import plain

MAX_ROWS = 120
MAX_COLUMNS = 9  # that fit across a printed page
MARKUP = re.compile(
    r"[\\`*\[\]|~#@]|<(?! )|&(?=#?\w+;)|\$(?!\d)|(?<![^\W_])_|_(?![^\W_])"
    r"|^[>=]|^[-+](?![\d.])"  # these open a block
)
LIST_NUMBER = re.compile(r"^\d+(?=[.)]( |$))")
# Where the list separator is a semicolon, a spreadsheet starts a cell there too.
FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@])")


class Markdown(str):
    """Text that is already escaped."""


def one_line(value: object) -> str:
    return plain(" ".join(str(value).split()))


def escaped(value: object) -> Markdown:
    if isinstance(value, Markdown):
        return value
    text = MARKUP.sub(r"\\\g<0>", one_line(value))
    return Markdown(LIST_NUMBER.sub(r"\g<0>\\", text))


def markdown_table(table: Table, whole_in: str | None = None) -> Markdown:
    """A wide table is drawn as several. A long one is cut, if `whole_in` names a file with all."""
    shown = table.rows[:MAX_ROWS] if whole_in else table.rows
    blocks = []
    for columns in _column_groups(table):
        lines = [_markdown_row(table.headings[column] for column in columns)]
        lines.append("|" + " --- |" * len(columns))
        for row in shown:
            lines.append(_markdown_row(row[column].inline for column in columns))
        blocks.append("\n".join(lines))
    left_out = len(table.rows) - len(shown)
    if left_out:
        blocks.append(f"`{whole_in}` has {left_out:,} more.")
    return Markdown("\n\n".join(blocks))


def _column_groups(table: Table) -> list[list[int]]:
    """Of about equal size. Each starts with the columns of words."""
    words = list(range(table.words))
    figures = list(range(table.words, len(table.headings)))
    if len(table.headings) <= MAX_COLUMNS:
        return [words + figures]
    groups = math.ceil(len(figures) / (MAX_COLUMNS - 1 - table.words))
    size = math.ceil(len(figures) / groups)
    return [words + figures[start : start + size] for start in range(0, len(figures), size)]


def _markdown_row(texts: Iterable[str]) -> str:
    return f"| {' | '.join(map(escaped, texts))} |"


def csv_text(records: Sequence[Mapping[str, object]]) -> str:
    """Each record has the same keys, which become the header. None is an empty cell."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_csv_cell, records[0]))
    for record in records:
        writer.writerow(map(_csv_cell, record.values()))
    return text.getvalue()


def _csv_cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return FORMULA.sub(r"\1'", plain(value).replace("\n", "\\n"))
    return value
