from datetime import date

import pytest
from tallybook import Invoice, Line, Money, payment_plan, split


def eur(text):
    return Money.parse(text, "EUR")


def test_money_is_rounded_to_the_currency():
    assert str(eur("1.005")) == "1.01 EUR"
    assert str(Money.parse("99.5", "JPY")) == "100 JPY"


def test_split_by_weights():
    assert split(eur("10.00"), [1, 4]) == [eur("2.00"), eur("8.00")]


def test_split_needs_a_positive_weight():
    with pytest.raises(ValueError):
        split(eur("10.00"), [0, 0])


def test_three_departments_share_an_invoice():
    invoice = Invoice("EUR", [Line("Licence", "1", "100.00")])
    assert invoice.share({"sales": 1, "legal": 1, "design": 1}) == {
        "sales": eur("33.34"),
        "legal": eur("33.33"),
        "design": eur("33.33"),
    }


def test_discount():
    invoice = Invoice("EUR", [Line("Hosting", "3", "20.00"), Line("Support", "1", "40.00")], "10")
    assert invoice.total() == eur("90.00")
    assert invoice.net_lines() == [eur("54.00"), eur("36.00")]
    assert invoice.credit_note().total() == eur("-90.00")


def test_payment_plan():
    plan = payment_plan(eur("90.00"), 3, date(2024, 1, 31))
    assert [str(payment.due) for payment in plan] == ["2024-01-31", "2024-02-29", "2024-03-31"]
    assert [payment.amount for payment in plan] == [eur("30.00")] * 3
