import unicodedata

import pytest
from inkpress import build_site, slugify


def forms(text):
    return [unicodedata.normalize(form, text) for form in ("NFC", "NFD")]


def source(title, tags="", body=""):
    return f"---\ntitle: {title}\ntags: {tags}\n---\n{body}"


def links(body):
    site = build_site({"a.md": source("A", body=body)})
    return [link for _, link in site.toc("a.md")]


SLUGS = {
    "french": ("R\u00e9sum\u00e9 tips", "resume-tips"),
    "czech": ("DVO\u0158\u00c1K", "dvorak"),
    "two-accents": ("Ti\u1ebfng Vi\u1ec7t", "tieng-viet"),
    "no-composed-form": ("\u1ecc\u0300y\u1ecd\u0301 town", "oyo-town"),
    "spelled-out": ("Stra\u00dfe \u0141\u00f3d\u017a \u00c6r\u00f8", "strasse-lodz-aero"),
    "cyrillic": ("\u041d\u043e\u0432\u044b\u0439", "\u043d\u043e\u0432\u044b\u0439"),
    "greek": ("\u039a\u03b1\u03c6\u03ad\u03c2", "\u03ba\u03b1\u03c6\u03ad\u03c2"),
    "hangul": ("\ud55c\uae00", "\ud55c\uae00"),
    "latin-and-kana": ("Caf\u00e9 \u30ac\u30a4\u30c9", "cafe-\u30ac\u30a4\u30c9"),
}


@pytest.mark.parametrize("case", list(SLUGS))
def test_slug_is_the_same_in_both_forms(case):
    text, expected = SLUGS[case]
    assert [slugify(form) for form in forms(text)] == [expected, expected]


def test_length_limit_is_the_same_in_both_forms():
    for text in forms("\u00e9" * 40 + "\ud55c" * 40):
        assert slugify(text) == "e" * 40 + "\ud55c" * 20


def test_slug_field_and_file_name():
    site = build_site({"a.md": "---\nslug: e\u0301te\u0301\n---\n", "nai\u0308ve.md": "Text"})
    assert sorted(site.urls.values()) == ["/ete/", "/naive/"]


def test_equivalent_titles_are_numbered():
    composed, decomposed = forms("R\u00e9sum\u00e9")
    site = build_site({"a.md": source(decomposed), "b.md": source(composed)})
    assert site.urls == {"a.md": "/resume/", "b.md": "/resume-2/"}


def test_anchors_lose_latin_accents():
    body = "".join(f"## {text}\n" for text in forms("Dvo\u0159\u00e1k r\u00e9sum\u00e9"))
    assert links(body) == ["/a/#dvorak-resume", "/a/#dvorak-resume-2"]


def test_anchors_keep_other_scripts():
    for text in forms("\u30ac\u30a4\u30c9"):
        assert links(f"## {text}\n") == ["/a/#\u30ac\u30a4\u30c9"]


def test_anchors_keep_underscores_and_their_length():
    assert links(f"## max_length\n## {'x' * 70}\n") == ["/a/#max_length", "/a/#" + "x" * 70]


def test_equivalent_tags_share_one_listing():
    site = build_site({"a.md": source("A", "Cafe\u0301"), "b.md": source("B", "caf\u00e9")})
    assert site.tags == {"/tags/cafe/": ["/a/", "/b/"]}


def test_tags_that_differ_by_an_accent_stay_separate():
    site = build_site({"a.md": source("A", "rose"), "b.md": source("B", "rose\u0301")})
    assert site.tags == {"/tags/rose/": ["/a/"], "/tags/rose-2/": ["/b/"]}
