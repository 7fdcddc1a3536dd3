"""What a subscription will be billed."""

from .dates import add_months


def upcoming(subscription, count):
    if subscription.cancelled:
        return []
    months = subscription.renewal_plan.months
    return [add_months(subscription.next_due, months * step) for step in range(count)]


def forecast(subscription, until):
    if subscription.cancelled:
        return 0
    plan = subscription.renewal_plan
    total = 0
    due = subscription.next_due
    while due <= until:
        total += plan.price
        due = add_months(due, plan.months)
    return total
