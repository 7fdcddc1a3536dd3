"""Dividing an amount by weights."""

from decimal import Decimal
from fractions import Fraction

from .money import Money


def split(amount, weights):
    """Return one part of the amount for each weight."""
    # Fractions keep equal losses equal, which a rounded Decimal quotient does not.
    weights = [Fraction(Decimal(weight)) for weight in weights]
    if any(weight < 0 for weight in weights):
        raise ValueError("weights cannot be negative")
    total = sum(weights)
    if total == 0:
        raise ValueError("at least one weight must be positive")
    units = abs(amount.units)
    shares = [units * weight / total for weight in weights]
    parts = [int(share) for share in shares]
    by_loss = sorted(range(len(parts)), key=lambda index: parts[index] - shares[index])
    for index in by_loss[: units - sum(parts)]:
        parts[index] += 1
    sign = -1 if amount.units < 0 else 1
    return [Money(sign * part, amount.currency) for part in parts]
