"""Monthly statements."""

from collections import Counter

from .reader import LogReader


def statement(paths, account, year, month):
    """Return an account's tokens in one month, by model."""
    if not 1 <= month <= 12:
        raise ValueError(f"no such month: {month}")
    reader = LogReader()
    totals = Counter()
    for event in reader.read(paths):
        if event.account == account and (event.time.year, event.time.month) == (year, month):
            totals[event.model] += event.tokens
    return dict(sorted(totals.items()))
