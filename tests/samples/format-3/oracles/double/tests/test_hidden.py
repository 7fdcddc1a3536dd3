from calc import double


def test_three():
    assert double(3) == 6


def test_negative():
    assert double(-4) == -8
