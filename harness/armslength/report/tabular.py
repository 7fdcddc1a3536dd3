"""A table of text, before it is drawn in a terminal, Markdown, HTML or CSV."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from armslength.report.numbers import UNKNOWN

Item = TypeVar("Item")


class Cell(NamedTuple):
    """One entry of a table."""

    text: str
    below: str = ""  # a remark in smaller type
    tone: str = ""  # the colour of a verdict
    rule: tuple[str, str] | None = None  # the rule and the arm that it names, for a page to link

    @property
    def inline(self) -> str:
        """For a format that has no smaller type."""
        return f"{self.text} ({self.below})" if self.below else self.text


@dataclass(frozen=True)
class Table:
    """Rows of cells under headings. It is false if it has no rows."""

    title: str
    note: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    words: int = 1  # how many of the first columns are words, and not figures
    ends_in_words: bool = False  # so is the last, which remarks on the figures

    @classmethod
    def of(cls, records: Iterable[Mapping[str, object]]) -> "Table":
        """An untitled table. Each record has the same keys, which become the headings."""
        listed = list(records)
        rows = []
        for record in listed:
            rows.append([Cell(str(value)) for value in record.values()])
        return cls(title="", note="", headings=list(listed[0]) if listed else [], rows=rows)

    def __bool__(self) -> bool:
        return bool(self.rows)

    def is_words(self, column: int) -> bool:
        """Columns are counted from 0."""
        return column < self.words or (self.ends_in_words and column == len(self.headings) - 1)

    @property
    def records(self) -> list[dict[str, str]]:
        """Each row's text, by heading."""
        records = []
        for row in self.rows:
            texts = [cell.inline for cell in row]
            records.append(dict(zip(self.headings, texts, strict=True)))
        return records


def tabulate(
    title: str,
    note: str,
    items: Collection[Item],
    columns: Mapping[str, Callable[[Item], Cell | str]],
    words: int = 1,
) -> Table:
    """A row for each item. A column of figures is left out if it says nothing."""
    kept: dict[str, list[Cell]] = {}
    for heading, column in columns.items():
        cells = [_as_cell(column(item)) for item in items]
        says_something = any(cell.text not in (UNKNOWN, "") for cell in cells)
        if says_something or len(kept) < words:
            kept[heading] = cells
    rows = list(zip(*kept.values(), strict=True))
    return Table(title, note, headings=list(kept), rows=rows, words=words)


def _as_cell(entry: Cell | str) -> Cell:
    return Cell(entry) if isinstance(entry, str) else entry
