from datetime import date
from decimal import Decimal

import pytest
from tallybook import Invoice, Line, Money, payment_plan, split


def cents(*units):
    return [Money(value, "EUR") for value in units]


def invoice(prices, percent="0"):
    return Invoice("EUR", [Line("Item", "1", price) for price in prices], percent)


SPLITS = {
    "two-left-over": (20000, [1, 1, 1], [6667, 6667, 6666]),
    "largest-loss-first": (100, [4, 2, 1], [57, 29, 14]),
    "tie-earlier-is-larger": (200, [4, 1, 1], [134, 33, 33]),
    "tie-earlier-is-smaller": (10, [1, 3], [3, 7]),
    "zero-weights": (101, [0, 1, 0, 1], [0, 51, 0, 50]),
    "fewer-units-than-parts": (2, [1, 1, 1, 1, 1], [1, 1, 0, 0, 0]),
    "decimal-weights": (100, ["0.5", Decimal("0.25"), 1], [29, 14, 57]),
    "negative": (-10000, [1, 1, 1], [-3334, -3333, -3333]),
}


@pytest.mark.parametrize("case", list(SPLITS))
def test_split(case):
    units, weights, expected = SPLITS[case]
    assert split(Money(units, "EUR"), weights) == cents(*expected)


def test_split_in_other_currencies():
    for text, currency in [("1000", "JPY"), ("1.000", "KWD")]:
        parts = split(Money.parse(text, currency), [1, 2])
        assert parts == [Money(333, currency), Money(667, currency)]


def test_bad_weights_are_still_refused():
    for weights in ([], [0, 0], [2, -1]):
        with pytest.raises(ValueError):
            split(Money(100, "EUR"), weights)


def test_share_breaks_ties_in_the_order_of_the_mapping():
    shares = invoice(["0.05"]).share({"zinc": 1, "alum": 1})
    assert [shares["zinc"], shares["alum"]] == cents(3, 2)


def test_line_discounts_add_up_to_the_discount():
    bill = invoice(["0.00", "1.05", "1.05", "1.05"], "10")
    assert [bill.discount(), bill.total()] == cents(32, 283)
    assert bill.line_discounts() == cents(0, 11, 11, 10)
    assert bill.net_lines() == cents(0, 94, 94, 95)


def test_credit_note_cancels_part_for_part():
    credit = invoice(["0.00", "1.05", "1.05", "1.05"], "10").credit_note()
    assert credit.line_discounts() == cents(0, -11, -11, -10)
    assert credit.net_lines() == cents(0, -94, -94, -95)
    assert list(credit.share({"a": 1, "b": 1}).values()) == cents(-142, -141)


def test_invoice_of_free_lines():
    bill = invoice(["0.00", "0.00"], "10")
    assert bill.line_discounts() == cents(0, 0)
    assert bill.net_lines() == cents(0, 0)


def test_payment_plan_follows_the_rule():
    plan = payment_plan(Money(10000, "EUR"), 6, date(2024, 1, 31))
    assert [payment.amount for payment in plan] == cents(1667, 1667, 1667, 1667, 1666, 1666)
    assert [payment.due for payment in plan[:2]] == [date(2024, 1, 31), date(2024, 2, 29)]


def test_refund_plan_mirrors_the_payments():
    plan = payment_plan(Money(-10000, "EUR"), 3, date(2024, 1, 1))
    assert [payment.amount for payment in plan] == cents(-3334, -3333, -3333)


def test_other_rounding_is_unchanged():
    bill = Invoice("EUR", [Line("Calls", "5", "0.049")], "10")
    assert [bill.subtotal(), bill.discount()] == cents(25, 3)
    assert [bill.credit_note().subtotal(), bill.credit_note().discount()] == cents(-25, -3)
