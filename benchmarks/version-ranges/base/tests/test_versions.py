import pytest
from pinwheel import InvalidRange, InvalidVersion, Range, Version

V = Version.parse


def test_round_trip():
    assert str(V("1.2.3-rc.1+linux.5")) == "1.2.3-rc.1+linux.5"


def test_malformed_text_is_refused():
    with pytest.raises(InvalidVersion):
        V("1.2")
    with pytest.raises(InvalidRange):
        Range.parse("^1.2.3 ||")


def test_order():
    assert V("1.9.0") < V("1.10.0-alpha") < V("1.10.0-beta") < V("1.10.0")


def test_caret_and_tilde():
    assert V("1.9.0") in Range.parse("^1.2.3")
    assert V("2.0.0") not in Range.parse("^1.2.3")
    assert V("0.3.0") not in Range.parse("^0.2.3")
    assert V("1.3.0") not in Range.parse("~1.2.3")


def test_alternatives():
    wanted = Range.parse(">=1.0.0 <1.2.0 || 2.0.0")
    assert V("1.1.9") in wanted
    assert V("2.0.0") in wanted
    assert V("1.2.0") not in wanted
