import pytest
from pinwheel import Index, NoMatch, outdated, resolve


def index_of(*versions):
    index = Index()
    for version in versions:
        index.publish("charts", version)
    return index


def test_highest_match_wins():
    index = index_of("1.5.2", "1.4.0", "1.6.0-rc.1", "2.0.0")
    assert resolve(index, {"charts": "^1.4.0"}) == {"charts": "1.5.2"}


def test_yanked_versions_are_not_chosen():
    index = index_of("1.4.0")
    index.yank("charts", "1.4.0")
    with pytest.raises(NoMatch):
        resolve(index, {"charts": "*"})


def test_pin_is_kept_and_reported():
    index = index_of("1.4.0", "1.5.2")
    lock = {"charts": "1.4.0"}
    assert resolve(index, {"charts": "^1.4.0"}, lock) == lock
    assert outdated(index, {"charts": "^1.4.0"}, lock) == {"charts": "1.5.2"}


def test_newest_beta_is_chosen():
    index = index_of("2.0.0-beta.2", "2.0.0-beta.9", "2.0.0-beta.10")
    assert resolve(index, {"charts": ">=2.0.0-beta.2"}) == {"charts": "2.0.0-beta.10"}


def test_beta_range_stays_on_its_major():
    index = index_of("1.4.0-beta.2", "1.4.0", "2.0.0-rc.1")
    assert resolve(index, {"charts": "^1.4.0-beta.2"}) == {"charts": "1.4.0"}
