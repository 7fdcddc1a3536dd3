"""Plans, subscriptions and invoices."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import date


@dataclass(frozen=True)
class Plan:
    name: str
    months: int
    price: int

    def __post_init__(self):
        if self.months < 1:
            raise ValueError("a plan lasts at least one month")


@dataclass(frozen=True)
class Invoice:
    start: date
    end: date
    amount: int


@dataclass
class Subscription:
    customer: str
    plan: Plan
    signed_up: date
    trial_days: int
    next_due: date
    next_plan: Plan | None = None
    cancelled: bool = False
    invoices: list[Invoice] = field(default_factory=list)

    @property
    def renewal_plan(self):
        """The plan that the next bill is for."""
        return self.next_plan or self.plan
