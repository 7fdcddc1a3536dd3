"""Monthly payment plans."""

import calendar
from dataclasses import dataclass
from datetime import date

from .money import Money
from .shares import split


@dataclass(frozen=True)
class Payment:
    due: date
    amount: Money


def _add_months(day, months):
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    last = calendar.monthrange(year, month + 1)[1]
    return date(year, month + 1, min(day.day, last))


def payment_plan(amount, count, first_due):
    """Return the payments that settle an amount over a number of months."""
    if count < 1:
        raise ValueError("a plan needs at least one payment")
    amounts = split(amount, [1] * count)
    return [Payment(_add_months(first_due, index), part) for index, part in enumerate(amounts)]
