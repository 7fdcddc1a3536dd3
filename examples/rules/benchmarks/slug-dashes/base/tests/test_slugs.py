from slugs import slug


def test_two_words():
    assert slug("Two Words") == "two-words"
