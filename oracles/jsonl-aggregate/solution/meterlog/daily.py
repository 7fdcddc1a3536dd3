"""Usage by day and account."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date

from .reader import LogReader


@dataclass(frozen=True)
class Row:
    day: date
    account: str
    requests: int
    tokens: int


@dataclass(frozen=True)
class Report:
    rows: list
    skipped: int


def daily_usage(paths, since=None, until=None):
    """Total the requests and tokens of each day and account."""
    reader = LogReader(since, until)
    groups = defaultdict(list)
    for event in reader.read(paths):
        groups[event.day, event.account].append(event.tokens)
    rows = [
        Row(day, account, len(tokens), sum(tokens))
        for (day, account), tokens in sorted(groups.items())
    ]
    return Report(rows, reader.skipped)


def format_table(report):
    """Lay a report out as aligned text."""
    width = max((len(row.account) for row in report.rows), default=0)
    lines = [
        f"{row.day}  {row.account:<{width}}  {row.requests:>6}  {row.tokens:>10}"
        for row in report.rows
    ]
    if report.skipped:
        lines.append(f"malformed lines skipped: {report.skipped}")
    return "\n".join(lines)
