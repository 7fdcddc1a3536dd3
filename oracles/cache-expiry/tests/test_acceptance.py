import pytest
from keepsake import Cache, Namespace, memoize

EMPTY = [None, 0, False, "", [], {}]


class Rig:
    def __init__(self, capacity=3, ttl=300):
        self.now = 0
        self.removed = []
        self.cache = Cache(
            capacity,
            ttl,
            clock=lambda: self.now,
            on_remove=lambda *event: self.removed.append(event),
        )


def never():
    pytest.fail("the loader was called for a stored value")


def test_empty_values_are_loaded_once():
    for value in EMPTY:
        cache = Rig().cache
        assert cache.get_or_load("k", lambda value=value: value) == value
        assert cache.get_or_load("k", never) == value
        assert (cache.stats.hits, cache.stats.misses) == (1, 1)


def test_get_many_returns_empty_values():
    cache = Rig(capacity=10).cache
    for key, value in enumerate(EMPTY):
        cache.set(key, value)
    assert cache.get_many(range(8)) == dict(enumerate(EMPTY))
    assert (cache.stats.hits, cache.stats.misses) == (6, 2)


def test_memoized_none_is_kept_until_it_expires():
    rig = Rig()
    calls = []

    @memoize(rig.cache, ttl=10)
    def find(name):
        calls.append(rig.now)

    for now in (0, 5, 9, 10, 11):
        rig.now = now
        assert find("x") is None
    assert calls == [0, 10]
    assert (rig.cache.stats.hits, rig.cache.stats.misses) == (3, 2)


def test_namespace_keeps_none():
    view = Namespace(Rig().cache, "n")
    view.set("k", None)
    assert view.get("k", "missing") is None
    assert view.get_or_load("k", never) is None


def test_a_hit_on_an_empty_value_is_a_use():
    cache = Rig(capacity=2).cache
    cache.set("a", None)
    cache.set("b", 1)
    cache.get_or_load("a", never)
    cache.set("c", 2)
    assert cache.keys() == ["a", "c"]


def test_recently_used_expired_entry_makes_room():
    rig = Rig()
    rig.cache.set("old", 1)
    rig.cache.set("token", 2, ttl=5)
    rig.cache.set("newer", 3)
    rig.now = 5
    rig.cache.set("newest", 4)
    assert rig.cache.keys() == ["old", "newer", "newest"]
    assert rig.removed == [("token", 2, "expired")]
    assert (rig.cache.stats.evictions, rig.cache.stats.expirations) == (0, 1)


def test_overwriting_in_a_full_cache_evicts_nothing():
    rig = Rig(capacity=2)
    rig.cache.set("a", 1)
    rig.cache.set("b", 2)
    rig.cache.set("b", 3)
    assert rig.cache.get_many("ab") == {"a": 1, "b": 3}
    assert rig.removed == []


def test_writing_is_a_use():
    rig = Rig()
    for key in "abacd":
        rig.cache.set(key, key)
    assert rig.cache.keys() == ["a", "c", "d"]
    assert rig.removed == [("b", "b", "evicted")]


def test_looking_is_not_a_use():
    cache = Rig(capacity=2).cache
    cache.set("a", 0)
    cache.set("b", 1)
    assert "a" in cache and cache.peek("a", "missing") == 0 and len(cache) == 2
    cache.set("c", 2)
    assert cache.keys() == ["b", "c"]
    assert (cache.stats.hits, cache.stats.misses) == (0, 0)


@pytest.mark.parametrize("call", ["len", "keys", "delete"])
def test_expired_entry_is_not_there(call):
    rig = Rig()
    rig.cache.set("live", 1)
    rig.cache.set("dead", 2, ttl=5)
    rig.now = 5
    if call == "len":
        assert len(rig.cache) == 1
    elif call == "keys":
        assert rig.cache.keys() == ["live"]
    else:
        assert not rig.cache.delete("dead")


def test_writing_restarts_the_lifetime_and_reading_does_not():
    rig = Rig()
    rig.cache.set("k", 1, ttl=10)
    rig.now = 8
    rig.cache.set("k", 2, ttl=10)
    rig.now = 17
    assert rig.cache.get("k") == 2
    rig.now = 18
    assert "k" not in rig.cache


@pytest.mark.parametrize("default", [300, None], ids=["default-ttl", "no-default"])
def test_zero_ttl_hides_the_previous_value(default):
    cache = Rig(ttl=default).cache
    cache.set("token", "old")
    cache.set("token", "new", ttl=0)
    assert cache.get("token", "missing") == "missing"


def test_zero_ttl_costs_no_live_entry_its_place():
    cache = Rig(capacity=2).cache
    cache.set("a", 1)
    cache.set("b", 2)
    assert cache.get_or_load("token", lambda: "t", ttl=0) == "t"
    assert cache.keys() == ["a", "b"]
    assert cache.stats.evictions == 0


def test_zero_ttl_through_a_namespace():
    view = Namespace(Rig().cache, "tokens", ttl=60)
    view.set("a", "t", ttl=0)
    assert view.get_or_load("b", lambda: "t", ttl=0) == "t"
    assert (view.get("a"), view.get("b")) == (None, None)


def test_zero_as_the_default_ttl():
    cache = Rig(ttl=0).cache
    cache.set("a", 1)
    cache.set("b", 2, ttl=5)
    assert cache.get_many("ab") == {"b": 2}


def test_default_lifetimes_still_apply():
    rig = Rig(ttl=None)
    view = Namespace(rig.cache, "n", ttl=60)
    rig.cache.set("forever", 1)
    view.set("k", 2)
    rig.now = 59
    assert view.get("k") == 2
    rig.now = 10**9
    assert (rig.cache.get("forever"), view.get("k")) == (1, None)
