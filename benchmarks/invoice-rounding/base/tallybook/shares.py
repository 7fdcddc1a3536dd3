"""Dividing an amount by weights."""

from decimal import Decimal


def split(amount, weights):
    """Return one part of the amount for each weight."""
    weights = [Decimal(weight) for weight in weights]
    if any(weight < 0 for weight in weights):
        raise ValueError("weights cannot be negative")
    total = sum(weights)
    if total == 0:
        raise ValueError("at least one weight must be positive")
    return [amount.times(weight / total) for weight in weights]
