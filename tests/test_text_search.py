"""Finding a rule's quote in a layer."""

import pytest
from armslength.text_search import find_quote

LAYER = """# Checks

- **Always** run `mypy`
  before you finish. Keep it quick.

> Never push
> to main.

変更の後に
テストする
"""


@pytest.mark.parametrize(
    ("quote", "found"),
    [
        ("Keep it quick.", "Keep it quick."),
        ("Always run mypy before you finish.", "**Always** run `mypy`\n  before you finish."),
        ("run  *mypy*", "run `mypy`"),
        ("Never push to main", "Never push\n> to main"),
        ("後にテストする", "後に\nテストする"),
    ],
)
def test_a_quote_is_found_whatever_its_layout(quote, found):
    start, end = find_quote(quote, LAYER)
    assert LAYER[start:end] == found


@pytest.mark.parametrize("quote", ["", " ** ", "Never run mypy", "Always run mypy after"])
def test_other_words_are_not_found(quote):
    assert find_quote(quote, LAYER) is None
