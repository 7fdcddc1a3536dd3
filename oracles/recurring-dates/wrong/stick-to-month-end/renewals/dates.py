"""Calendar arithmetic."""

from calendar import monthrange
from datetime import date


def add_months(start, months):
    """Move by whole months. The last day of a month maps to the last day of the other."""
    year, month = divmod(start.year * 12 + start.month - 1 + months, 12)
    month += 1
    last = monthrange(year, month)[1]
    if start.day == monthrange(start.year, start.month)[1]:
        return date(year, month, last)
    return date(year, month, min(start.day, last))
