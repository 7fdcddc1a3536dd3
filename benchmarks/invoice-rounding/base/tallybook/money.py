"""Amounts of money, held in a currency's smallest unit."""

from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal

DECIMALS = {"CHF": 2, "EUR": 2, "GBP": 2, "JPY": 0, "KWD": 3, "USD": 2}


def round_units(value):
    """Round a Decimal to a whole number, with halves going away from zero."""
    return int(value.to_integral_value(rounding=ROUND_HALF_UP))


@dataclass(frozen=True)
class Money:
    units: int
    currency: str

    @classmethod
    def parse(cls, value, currency):
        """Make an amount from a decimal string or a Decimal, such as "12.50"."""
        if currency not in DECIMALS:
            raise ValueError(f"unknown currency {currency!r}")
        return cls(round_units(Decimal(value).scaleb(DECIMALS[currency])), currency)

    def times(self, factor):
        return Money(round_units(self.units * Decimal(factor)), self.currency)

    def __add__(self, other):
        if other.currency != self.currency:
            raise ValueError(f"cannot mix {self.currency} and {other.currency}")
        return Money(self.units + other.units, self.currency)

    def __neg__(self):
        return Money(-self.units, self.currency)

    def __sub__(self, other):
        return self + -other

    def __str__(self):
        return f"{Decimal(self.units).scaleb(-DECIMALS[self.currency])} {self.currency}"
