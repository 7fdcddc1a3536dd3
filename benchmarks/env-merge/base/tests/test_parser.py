import pytest
from envstack import ParseError, parse, render


def test_assignments_and_comments():
    assert parse("# ports\nPORT = 80  # http\n\nHOST=web\n") == {"PORT": "80", "HOST": "web"}


def test_quotes():
    assert parse("A='a\\nb'\nB=\"a\\nb\"\n") == {"A": "a\\nb", "B": "a\nb"}


def test_export_prefix():
    assert parse("export LOG_LEVEL=debug\n") == {"LOG_LEVEL": "debug"}


def test_hash_inside_a_value():
    text = 'URL=https://example.org/guide#install\nPASSWORD="s3cret #1"  # rotated monthly\n'
    assert parse(text) == {"URL": "https://example.org/guide#install", "PASSWORD": "s3cret #1"}


def test_error_names_the_line():
    with pytest.raises(ParseError) as caught:
        parse("A=1\nnonsense\n")
    assert caught.value.line == 2


def test_render_reads_back():
    values = {"A": "two words", "B": "plain"}
    assert parse(render(values)) == values
