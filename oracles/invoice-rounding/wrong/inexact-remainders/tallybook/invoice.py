"""Invoices and credit notes."""

from dataclasses import dataclass, replace
from decimal import Decimal

from .money import Money
from .shares import split


@dataclass(frozen=True)
class Line:
    description: str
    quantity: str
    unit_price: str


class Invoice:
    def __init__(self, currency, lines, discount_percent="0"):
        self.currency = currency
        self.lines = list(lines)
        self.discount_percent = Decimal(discount_percent)
        if not 0 <= self.discount_percent <= 100:
            raise ValueError("the discount must be between 0 and 100 percent")
        units = [price.units for price in self.line_prices()]
        if units and min(units) < 0 < max(units):
            raise ValueError("cannot mix charges and credits")

    def line_prices(self):
        """Return each line's price before the discount."""
        return [
            Money.parse(Decimal(line.quantity) * Decimal(line.unit_price), self.currency)
            for line in self.lines
        ]

    def subtotal(self):
        return sum(self.line_prices(), Money(0, self.currency))

    def discount(self):
        return self.subtotal().times(self.discount_percent / 100)

    def total(self):
        return self.subtotal() - self.discount()

    def line_discounts(self):
        """Return each line's part of the discount."""
        weights = [abs(price.units) for price in self.line_prices()]
        if not any(weights):
            return [Money(0, self.currency) for _ in weights]
        return split(self.discount(), weights)

    def net_lines(self):
        """Return each line's price after the discount."""
        discounts = self.line_discounts()
        return [price - discounts[index] for index, price in enumerate(self.line_prices())]

    def share(self, payers):
        """Divide the total among payers, given as a mapping of names to weights."""
        parts = split(self.total(), payers.values())
        return {name: parts[index] for index, name in enumerate(payers)}

    def credit_note(self):
        """Return the document that cancels this one."""
        lines = [replace(line, quantity=str(-Decimal(line.quantity))) for line in self.lines]
        return Invoice(self.currency, lines, self.discount_percent)
