from datetime import date

from renewals import (
    Invoice,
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

MONTHLY = Plan("monthly", months=1, price=900)
YEARLY = Plan("yearly", months=12, price=9000)


def test_late_run_catches_up_once():
    subscription = subscribe("c", MONTHLY, date(2022, 12, 15))
    assert bill(subscription, date(2023, 1, 20)) == [
        Invoice(date(2022, 12, 15), date(2023, 1, 15), 900),
        Invoice(date(2023, 1, 15), date(2023, 2, 15), 900),
    ]
    assert bill(subscription, date(2023, 1, 20)) == []


def test_nothing_is_billed_during_the_trial():
    subscription = subscribe("c", MONTHLY, date(2023, 1, 1), trial_days=14)
    assert bill(subscription, date(2023, 1, 14)) == []
    assert upcoming(subscription, 2) == [date(2023, 1, 15), date(2023, 2, 15)]
    assert forecast(subscription, date(2023, 3, 15)) == 2700


def test_new_plan_starts_with_the_next_bill():
    subscription = subscribe("c", YEARLY, date(2022, 5, 10))
    bill(subscription, date(2022, 5, 10))
    change_plan(subscription, MONTHLY)
    assert bill(subscription, date(2023, 5, 10)) == [
        Invoice(date(2023, 5, 10), date(2023, 6, 10), 900)
    ]


def test_cancelling_refunds_the_unused_days():
    subscription = subscribe("c", MONTHLY, date(2023, 4, 10))
    bill(subscription, date(2023, 4, 10))
    assert cancel(subscription, date(2023, 4, 30)) == 300
    assert bill(subscription, date(2024, 1, 1)) == []


def test_record_round_trip():
    subscription = subscribe("c", MONTHLY, date(2023, 4, 10))
    bill(subscription, date(2023, 6, 1))
    change_plan(subscription, YEARLY)
    assert from_record(to_record(subscription)) == subscription


def test_billing_day_comes_back_after_february():
    subscription = subscribe("c", MONTHLY, date(2023, 1, 31))
    bill(subscription, date(2023, 1, 31))
    expected = [date(2023, 2, 28), date(2023, 3, 31), date(2023, 4, 30)]
    assert upcoming(subscription, 3) == expected
    assert [invoice.start for invoice in bill(subscription, date(2023, 4, 30))] == expected
