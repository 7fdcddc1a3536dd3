"""Calendar arithmetic."""

from calendar import monthrange
from datetime import date


def add_months(start, months, day=None):
    """Move by whole months to `day`, stopping at the end of a month that is too short."""
    year, month = divmod(start.year * 12 + start.month - 1 + months, 12)
    month += 1
    return date(year, month, min(day or start.day, monthrange(year, month)[1]))
