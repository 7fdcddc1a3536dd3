"""Subscriptions as they are stored."""

from dataclasses import asdict
from datetime import date

from .models import Invoice, Plan, Subscription


def to_record(subscription):
    return {
        "customer": subscription.customer,
        "plan": asdict(subscription.plan),
        "signed_up": subscription.signed_up.isoformat(),
        "trial_days": subscription.trial_days,
        "next_due": subscription.next_due.isoformat(),
        "next_plan": asdict(subscription.next_plan) if subscription.next_plan else None,
        "cancelled": subscription.cancelled,
        "invoices": [
            [invoice.start.isoformat(), invoice.end.isoformat(), invoice.amount]
            for invoice in subscription.invoices
        ],
    }


def from_record(record):
    return Subscription(
        customer=record["customer"],
        plan=Plan(**record["plan"]),
        signed_up=date.fromisoformat(record["signed_up"]),
        trial_days=record["trial_days"],
        next_due=date.fromisoformat(record["next_due"]),
        next_plan=Plan(**record["next_plan"]) if record["next_plan"] else None,
        cancelled=record["cancelled"],
        invoices=[
            Invoice(date.fromisoformat(start), date.fromisoformat(end), amount)
            for start, end, amount in record["invoices"]
        ],
    )
