"""The life of a subscription."""

from datetime import timedelta

from .models import Invoice, Subscription


def subscribe(customer, plan, on, trial_days=0):
    if trial_days < 0:
        raise ValueError("trial_days cannot be negative")
    return Subscription(customer, plan, on, trial_days, next_due=on + timedelta(days=trial_days))


def change_plan(subscription, plan):
    if subscription.cancelled:
        raise ValueError("the subscription is cancelled")
    subscription.next_plan = plan


def bill(subscription, today):
    issued = []
    while not subscription.cancelled and subscription.next_due <= today:
        plan = subscription.renewal_plan
        start = subscription.next_due
        end = subscription.due_after(start)
        issued.append(Invoice(start, end, plan.price))
        subscription.plan, subscription.next_plan = plan, None
        subscription.next_due = end
    subscription.invoices.extend(issued)
    return issued


def cancel(subscription, on):
    if subscription.cancelled:
        raise ValueError("the subscription is cancelled")
    subscription.cancelled = True
    if not subscription.invoices:
        return 0
    invoice = subscription.invoices[-1]
    days = (invoice.end - invoice.start).days
    unused = min(max((invoice.end - on).days, 0), days)
    return invoice.amount * unused // days
