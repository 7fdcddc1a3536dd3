"""Tables and untrusted text, as Markdown and as CSV."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from armslength.report.terminal import plain

Row = Mapping[str, object]
MAX_ROWS = 120
MARKUP = re.compile(
    r"[\\`*\[\]|~#]|<(?! )|&(?=#?\w+;)|\$(?!\d)|(?<![^\W_])_|_(?![^\W_])"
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
    return Markdown(LIST_NUMBER.sub(r"\g<0>\\", MARKUP.sub(r"\\\g<0>", one_line(value))))


@dataclass(frozen=True)
class Sheet:
    """Each row has the same keys, which are the headings."""

    rows: list[Row]

    @classmethod
    def of(cls, rows: Iterable[Row]) -> "Sheet":
        return cls(list(rows))

    def __len__(self) -> int:
        return len(self.rows)

    def markdown(self, whole_in: str | None = None) -> Markdown:
        """A long table is cut, if a file has the whole."""
        shown = self.rows[:MAX_ROWS] if whole_in else self.rows
        lines = [list(map(escaped, row)) for row in (shown[0], *(r.values() for r in shown))]
        lines.insert(1, [Markdown("---")] * len(shown[0]))
        text = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        if left := len(self.rows) - len(shown):
            text += f"\n\n`{whole_in}` has {left:,} more."
        return Markdown(text)

    def csv(self) -> str:
        writer = csv.writer(text := io.StringIO(), lineterminator="\n")
        for row in (self.rows[0], *(row.values() for row in self.rows)):
            writer.writerow(map(_cell, row))
        return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return FORMULA.sub(r"\1'", plain(value).replace("\n", "\\n"))
    return value
