"""What a subscription will be billed."""


def upcoming(subscription, count):
    if subscription.cancelled:
        return []
    dates = []
    due = subscription.next_due
    for _ in range(count):
        dates.append(due)
        due = subscription.due_after(due)
    return dates


def forecast(subscription, until):
    if subscription.cancelled:
        return 0
    plan = subscription.renewal_plan
    total = 0
    due = subscription.next_due
    while due <= until:
        total += plan.price
        due = subscription.due_after(due)
    return total
