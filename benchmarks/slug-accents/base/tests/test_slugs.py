from inkpress import slugify


def test_words_are_lowered_and_joined():
    assert slugify("  Hello, big_world! ") == "hello-big-world"


def test_accents_are_removed():
    assert slugify("Cr\u00e8me br\u00fbl\u00e9e") == "creme-brulee"


def test_long_slugs_are_cut():
    assert slugify("a" * 59 + " tail") == "a" * 59


def test_empty_slug():
    assert slugify("?!") == "untitled"
