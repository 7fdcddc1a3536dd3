from itertools import combinations

import pytest
from pinwheel import Index, NoMatch, Range, Version, outdated, resolve

V = Version.parse


def index_of(*versions):
    index = Index()
    for version in versions:
        index.publish("lib", version)
    return index


def admitted(text, *versions):
    return [version for version in versions if V(version) in Range.parse(text)]


ASCENDING = {
    "numbers": ["2", "10", "beta.2", "beta.10", "beta.10.9", "beta.10.11"],
    "long-numbers": ["dev.9", "dev.99999999999999999999", "dev.100000000000000000000"],
    "digits-inside-text": ["rc1", "rc10", "rc2", "rc9"],
    "numbers-before-text": ["a.5", "a.100", "a.-1", "a.0a", "a.1a", "a.b"],
    "ascii-case": ["Beta", "RC", "alpha"],
    "shorter-list-first": ["alpha", "alpha.0", "alpha.0.0", "alpha.beta"],
    "hyphen-is-no-separator": ["a.z", "a-10", "a-9"],
}


@pytest.mark.parametrize("case", sorted(ASCENDING))
def test_order(case):
    versions = [V(f"1.0.0-{tag}") for tag in ASCENDING[case]] + [V("1.0.0"), V("1.0.1-0")]
    for low, high in combinations(versions, 2):
        assert low < high and low <= high and high > low and high >= low
        assert low != high and not high < low


def test_build_metadata_plays_no_part():
    one, other = V("1.0.0-rc.1+a.2"), V("1.0.0-rc.1+a.10")
    assert one == other and len({one, other}) == 1
    assert not one < other and not other < one
    assert str(other) == "1.0.0-rc.1+a.10"


def test_index_lists_in_order():
    index = index_of("1.0.0-rc.10", "1.0.0", "1.0.0-rc.9", "0.9.0")
    assert list(map(str, index.versions("lib"))) == ["0.9.0", "1.0.0-rc.9", "1.0.0-rc.10", "1.0.0"]


def test_latest_of_a_package_with_no_release():
    assert str(index_of("1.0.0-rc.9", "1.0.0-rc.10", "1.0.0-rc.2").latest("lib")) == "1.0.0-rc.10"


def test_latest_prefers_a_release():
    assert str(index_of("1.0.0", "1.1.0", "2.0.0-rc.1").latest("lib")) == "1.1.0"


def test_caret_admits_prereleases_of_its_own_release_only():
    good = ["1.4.0-beta.2", "1.4.0-beta.11", "1.4.0-rc.1", "1.4.0", "1.5.0"]
    bad = ["1.4.0-beta.1", "1.4.1-beta.2", "1.5.0-alpha.1", "2.0.0-0", "2.0.0"]
    assert admitted("^1.4.0-beta.2", *good, *bad) == good


def test_ranges_that_name_no_prerelease_admit_none():
    for text in ["*", "^1.0.0", "<=1.2.0", ">=1.0.0 <1.2.0"]:
        assert admitted(text, "1.2.0-rc.1", "1.1.0-rc.1", "1.1.0") == ["1.1.0"]


def test_an_upper_bound_can_name_the_prerelease():
    good = ["1.5.0", "2.0.0-rc.9"]
    assert admitted(">=1.0.0 <2.0.0-rc.10", *good, "1.5.0-rc.1", "2.0.0-rc.10") == good


def test_both_bounds_can_name_prereleases():
    good = ["1.0.0-rc.2", "2.0.0-beta.1"]
    assert admitted(">=1.0.0-rc.1 <=2.0.0-rc.1", *good, "1.1.0-rc.1") == good


def test_consent_stays_in_its_alternative():
    good = ["1.2.0", "2.0.0-beta.1"]
    for text in ["^1.0.0 || 2.0.0-beta.1", "2.0.0-beta.1 || ^1.0.0"]:
        assert admitted(text, *good, "2.0.0-alpha.1", "2.0.0-rc.1", "1.3.0-rc.1") == good


def test_pin_on_the_next_major_is_replaced():
    index = index_of("1.4.0-beta.2", "1.4.0", "2.0.0-rc.1")
    assert resolve(index, {"lib": "^1.4.0-beta.2"}, {"lib": "2.0.0-rc.1"}) == {"lib": "1.4.0"}


def test_prerelease_pin_is_not_kept_for_a_plain_range():
    with pytest.raises(NoMatch):
        resolve(index_of("1.5.0-rc.1"), {"lib": "^1.4.0"}, {"lib": "1.5.0-rc.1"})


def test_admitted_pin_is_kept_even_if_yanked():
    index = index_of("1.4.0-beta.10", "1.4.0")
    index.yank("lib", "1.4.0-beta.10")
    lock = {"lib": "1.4.0-beta.10"}
    assert resolve(index, {"lib": "^1.4.0-beta.2"}, dict(lock)) == lock


def test_outdated_follows_the_same_rules():
    index = index_of("1.4.0-beta.9", "1.4.0-beta.10", "1.5.0-alpha.1")
    wanted = {"lib": "^1.4.0-beta.2"}
    assert outdated(index, wanted, {"lib": "1.4.0-beta.9"}) == {"lib": "1.4.0-beta.10"}
    assert outdated(index, wanted, {"lib": "1.4.0-beta.10"}) == {}
