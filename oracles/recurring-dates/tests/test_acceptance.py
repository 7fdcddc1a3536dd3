import json
from datetime import date

import pytest
from renewals import (
    Plan,
    bill,
    cancel,
    change_plan,
    forecast,
    from_record,
    subscribe,
    to_record,
    upcoming,
)

D = date.fromisoformat
MONTHLY = Plan("monthly", months=1, price=3000)
QUARTERLY = Plan("quarterly", months=3, price=8000)
YEARLY = Plan("yearly", months=12, price=30000)


def dates(text):
    return [D(word) for word in text.split()]


def periods(invoices):
    return [(invoice.start, invoice.end) for invoice in invoices]


def pairs(days):
    return list(zip(days, days[1:]))


def reloaded(subscription):
    return from_record(json.loads(json.dumps(to_record(subscription))))


def stored(history, signed_up=None, trial_days=0):
    """A monthly subscription in the existing format; the last date of `history` is still due."""
    days = history.split()
    return from_record(
        {
            "customer": "c",
            "plan": {"name": "monthly", "months": 1, "price": 3000},
            "signed_up": signed_up or days[0],
            "trial_days": trial_days,
            "next_due": days[-1],
            "next_plan": None,
            "cancelled": False,
            "invoices": [[start, end, 3000] for start, end in pairs(days)],
        }
    )


SLIPPED = "2023-01-31 2023-02-28 2023-03-28 2023-04-28"
SCHEDULES = {
    "day-31": (MONTHLY, "2023-12-31 2024-01-31 2024-02-29 2024-03-31 2024-04-30 2024-05-31"),
    "day-30": (MONTHLY, "2023-01-30 2023-02-28 2023-03-30 2023-04-30 2023-05-30"),
    "day-28-from-february": (MONTHLY, "2023-02-28 2023-03-28 2023-04-28"),
    "day-30-from-april": (MONTHLY, "2023-04-30 2023-05-30 2023-06-30"),
    "quarterly": (QUARTERLY, "2022-08-31 2022-11-30 2023-02-28 2023-05-31"),
    "leap-day": (YEARLY, "2024-02-29 2025-02-28 2026-02-28 2027-02-28 2028-02-29"),
}


@pytest.mark.parametrize("case", sorted(SCHEDULES))
def test_schedule_with_a_reload_before_each_bill(case):
    plan, text = SCHEDULES[case]
    days = dates(text)
    subscription = subscribe("c", plan, days[0])
    for step, (start, end) in enumerate(pairs(days)):
        subscription = reloaded(subscription)
        assert upcoming(subscription, len(days) - step) == days[step:]
        assert periods(bill(subscription, start)) == [(start, end)]


def test_billing_day_comes_from_the_end_of_the_trial():
    subscription = subscribe("c", MONTHLY, D("2023-01-17"), trial_days=14)
    days = dates("2023-01-31 2023-02-28 2023-03-31 2023-04-30")
    assert upcoming(subscription, 4) == days
    assert periods(bill(subscription, days[2])) == pairs(days)


def test_signing_up_on_the_31st_with_a_trial():
    subscription = subscribe("c", MONTHLY, D("2023-01-31"), trial_days=28)
    days = dates("2023-02-28 2023-03-28 2023-04-28")
    assert periods(bill(subscription, days[1])) == pairs(days)


def test_change_of_plan_in_a_short_month():
    subscription = subscribe("c", MONTHLY, D("2023-01-31"))
    bill(subscription, D("2023-01-31"))
    change_plan(subscription, QUARTERLY)
    days = dates("2023-02-28 2023-05-31 2023-08-31 2023-11-30")
    assert upcoming(subscription, 4) == days
    assert periods(bill(subscription, days[2])) == pairs(days)


def test_forecast_agrees_with_the_bills():
    subscription = subscribe("c", MONTHLY, D("2023-01-31"))
    before = to_record(subscription)
    assert forecast(subscription, D("2023-03-30")) == 6000
    assert forecast(subscription, D("2023-03-31")) == 9000
    assert to_record(subscription) == before


def test_slipped_record_keeps_its_date_and_then_recovers():
    subscription = stored(SLIPPED)
    days = dates("2023-04-28 2023-05-31 2023-06-30 2023-07-31")
    assert bill(subscription, D("2023-04-27")) == []
    invoices = bill(subscription, days[0])
    invoices += bill(reloaded(subscription), days[2])
    assert periods(invoices) == pairs(days)
    assert [invoice.amount for invoice in invoices] == [3000] * 3


def test_previews_of_a_slipped_record():
    subscription = stored(SLIPPED)
    assert upcoming(subscription, 3) == dates("2023-04-28 2023-05-31 2023-06-30")
    assert upcoming(subscription, 0) == []
    assert forecast(subscription, D("2023-04-28")) == 3000
    assert forecast(subscription, D("2023-05-30")) == 3000


def test_slipped_record_that_had_a_trial():
    subscription = stored("2023-01-30 2023-02-28 2023-03-28", "2023-01-16", trial_days=14)
    assert periods(bill(subscription, D("2023-04-29"))) == [(D("2023-03-28"), D("2023-04-30"))]


def test_refund_for_a_period_that_ends_in_february():
    subscription = subscribe("c", MONTHLY, D("2023-01-31"))
    bill(subscription, D("2023-01-31"))
    assert cancel(subscription, D("2023-02-14")) == 1500


def test_refund_for_a_period_invoiced_while_slipped():
    assert cancel(stored(SLIPPED), D("2023-04-18")) == 3000 * 10 // 31


def test_refund_for_the_longer_period():
    subscription = stored(SLIPPED)
    bill(subscription, D("2023-04-28"))
    assert cancel(reloaded(subscription), D("2023-05-20")) == 3000 * 11 // 33


def test_refund_ignores_a_pending_plan():
    subscription = subscribe("c", MONTHLY, D("2023-03-31"))
    bill(subscription, D("2023-03-31"))
    change_plan(subscription, YEARLY)
    assert cancel(subscription, D("2023-03-31")) == 3000


def test_no_refund_without_unused_days():
    assert cancel(stored(SLIPPED), D("2023-04-29")) == 0
    subscription = subscribe("c", MONTHLY, D("2023-01-17"), trial_days=14)
    assert cancel(subscription, D("2023-01-20")) == 0
    assert upcoming(subscription, 2) == []
    assert forecast(subscription, D("2024-01-01")) == 0
