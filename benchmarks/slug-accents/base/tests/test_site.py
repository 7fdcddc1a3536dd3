import pytest
from inkpress import PageError, build_site


def source(title, tags="", body=""):
    return f"---\ntitle: {title}\ntags: {tags}\n---\n{body}"


def test_title_with_combining_accents():
    site = build_site({"cv.md": source("Re\u0301sume\u0301 tips")})
    assert site.urls["cv.md"] == "/resume-tips/"


def test_repeated_titles_are_numbered():
    site = build_site({"b.md": source("News"), "a.md": source("News")})
    assert site.urls == {"a.md": "/news/", "b.md": "/news-2/"}


def test_toc_skips_fenced_code():
    site = build_site({"a.md": source("Guide", body="## Set up\n```\n# comment\n```\n")})
    assert site.toc("a.md") == [("Set up", "/guide/#set-up")]


def test_tags_ignore_case():
    site = build_site({"a.md": source("A", "News"), "b.md": source("B", "news")})
    assert site.tags == {"/tags/news/": ["/a/", "/b/"]}


def test_unclosed_front_matter():
    with pytest.raises(PageError):
        build_site({"a.md": "---\ntitle: A\n"})
