"""A table's cells as names and numbers. What could be read in two ways is refused."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

BLANKS = {"", "null", "none", "nan", "na", "n/a", "#n/a", "<na>"}
# A spreadsheet saves true and false in its own language.
TRUTHS = {
    **dict.fromkeys("true yes wahr vrai verdadero verdadeiro vero waar".split(), 1.0),
    **dict.fromkeys("false no falsch faux falso onwaar".split(), 0.0),
}
NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.ASCII)
GROUPED = re.compile(r"[1-9]\d{0,2}([,. '\u00a0\u202f])\d{3}(\1\d{3})*(?!\1)([.,]\d+)?")
TWO_READINGS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
LAST_MARK = re.compile(r"([.,])\d+\D*$")
DOLLAR = "$ \u00a0"
MINUS_SIGN = "\u2212"
MAX_AMOUNT = 1e9
MAX_METRIC = 1e15


def decimal_mark(numbers: Iterable[str], delimiter: str) -> str | None:
    """The table's decimal mark, from the numbers that can be read in only one way.

    It is None if there is no telling. A table with semicolons often has decimal commas.
    """
    if not delimiter:  # JSON
        return "."
    mark = None if delimiter == ";" else "."
    for text in numbers:
        if mark and "," not in text:
            continue
        last = LAST_MARK.search(text)
        digits = text.strip(f"{DOLLAR}%+-{MINUS_SIGN}")
        if not last or TWO_READINGS.fullmatch(digits):
            continue
        if digits.count(last[1]) > 1:  # it separates thousands, as in 1,234,567
            continue
        mark = last[1]
        if mark == ",":
            break
    return mark


@lru_cache(maxsize=1024)
def read_name(column: str, text: str) -> str:
    if not text:
        raise ValueError(f"'{column}' is empty. Fill it in, or delete the row if it is not a trial")
    name = text.replace("\u00a0", " ")
    if not name.isprintable():
        raise ValueError(
            f"'{column}' is {text!a:.80}, with a line break or a hidden character. Remove that"
        )
    return unicodedata.normalize("NFC", name)


@lru_cache(maxsize=1024)
def read_score(column: str, text: str) -> float | None:
    word = text.lower()
    if word in BLANKS:
        return None
    if word in TRUTHS:
        return TRUTHS[word]
    number = word.replace(",", ".")  # no score has thousands, so a comma is a decimal one
    if number.endswith("%"):
        number = number[:-1].rstrip() + "e-2"  # unlike a division, this rounds only once
    if not NUMBER.fullmatch(number):
        raise ValueError(
            f"'{column}' is {text!r:.80}. Write a number from 0 to 1, true or false, "
            "or nothing for a missing trial"
        )
    value = float(number)
    if not 0 <= value <= 1:
        remedy = "Leave a missing trial empty" if value < 0 else "Divide all scores by the maximum"
        raise ValueError(f"'{column}' is {text:.80}, outside 0 to 1. {remedy}")
    return value + 0.0  # never -0.0


def read_whole(column: str, text: str) -> int | None:
    if not text:
        return None
    whole = re.fullmatch(r"(\d{1,18})([.,]0{1,2})?", text)
    if not whole:
        raise ValueError(f"'{column}' is {text!r:.80}. Write a whole number")
    return int(whole[1])


def read_amount(column: str, text: str, mark: str | None) -> float | None:
    if text.lower() in BLANKS:
        return None
    amount = _number(column, text, mark)
    if amount is None or not 0 <= amount <= MAX_AMOUNT:
        raise ValueError(
            f"'{column}' is {text!r:.80}. Write a plain number from 0 to {MAX_AMOUNT:,.0f}, "
            "or nothing if it is unknown"
        )
    return round(amount, 12) + 0.0  # so that no ratio overflows


def read_metric(column: str, text: str, mark: str | None) -> float | None:
    word = text.lower()
    if word in BLANKS:
        return None
    if word in TRUTHS:
        return TRUTHS[word]
    value = _number(column, text.removesuffix("%").strip(DOLLAR), mark)
    if value is None or abs(value) > MAX_METRIC:
        raise ValueError(
            f"'{column}' is {text!r:.80}. Write a plain number within {MAX_METRIC:g} of 0, "
            "true or false, or nothing if it is unknown"
        )
    if text.endswith("%"):
        return round(value / 100, 12) + 0.0
    return value + 0.0


def _number(column: str, text: str, mark: str | None) -> float | None:
    """None if the text is not one."""
    sign = ""
    digits = text.lower().replace(MINUS_SIGN, "-")
    if digits.startswith(("+", "-")):
        sign, digits = digits[0], digits[1:]
    unsure = TWO_READINGS.fullmatch(digits)
    if unsure:
        if unsure[1] != mark:
            raise ValueError(
                f"'{column}' is {text}, which could be {text.replace(',', '.')} or "
                f"{text.replace(unsure[1], '')}. Write it with four decimals, or with no separator"
            )
    elif grouped := GROUPED.fullmatch(digits):
        digits = digits.replace(grouped[1], "")
    number = sign + digits.replace(",", ".")
    return float(number) if NUMBER.fullmatch(number) else None
