"""Calendar arithmetic."""

from calendar import monthrange
from datetime import date


def add_months(start, months):
    """Move by whole months, stopping at the end of a month that is too short."""
    year, month = divmod(start.year * 12 + start.month - 1 + months, 12)
    month += 1
    return date(year, month, min(start.day, monthrange(year, month)[1]))
