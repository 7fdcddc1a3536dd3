"""Subscription billing."""

from .billing import bill, cancel, change_plan, subscribe
from .models import Invoice, Plan, Subscription
from .preview import forecast, upcoming
from .records import from_record, to_record

__all__ = [
    "Invoice",
    "Plan",
    "Subscription",
    "bill",
    "cancel",
    "change_plan",
    "forecast",
    "from_record",
    "subscribe",
    "to_record",
    "upcoming",
]
