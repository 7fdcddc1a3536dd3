"""Monthly payment plans."""

import calendar
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from .money import Money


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
    regular = amount.times(Decimal(1) / count)
    amounts = [regular] * (count - 1) + [amount - regular.times(count - 1)]
    return [Payment(_add_months(first_due, index), part) for index, part in enumerate(amounts)]
