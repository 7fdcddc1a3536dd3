from slugs import slug


def test_punctuation_and_spaces_become_one_dash():
    assert slug("Ready,  steady, go!") == "ready-steady-go"
