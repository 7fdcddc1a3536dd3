from unittest.mock import Mock

from keepsake import Cache, Namespace, memoize


class Clock:
    now = 0

    def __call__(self):
        return self.now


def make(capacity=3, ttl=300):
    clock = Clock()
    return Cache(capacity, ttl, clock=clock), clock


def test_entry_expires():
    cache, clock = make()
    cache.set("a", "x", ttl=10)
    clock.now = 9
    assert cache.get("a") == "x"
    clock.now = 10
    assert cache.get("a", "gone") == "gone"
    assert (cache.stats.hits, cache.stats.misses, cache.stats.expirations) == (1, 1, 1)


def test_least_recently_used_entry_is_evicted():
    cache, _ = make(capacity=2)
    cache.set("a", 1)
    cache.set("b", 2)
    cache.get("a")
    cache.set("c", 3)
    assert cache.get_many("abc") == {"a": 1, "c": 3}


def test_memoize_and_forget():
    cache, _ = make()
    calls = []

    @memoize(cache)
    def double(number):
        calls.append(number)
        return number * 2

    assert [double(2), double(2), double(3)] == [4, 4, 6]
    double.forget(2)
    double(2)
    assert calls == [2, 3, 2]


def test_namespaces_are_separate():
    cache, _ = make()
    users, teams = Namespace(cache, "users"), Namespace(cache, "teams")
    users.set(1, "user")
    teams.set(1, "team")
    users.clear()
    assert (users.get(1), teams.get(1)) == (None, "team")


def test_zero_is_loaded_once():
    cache, _ = make()
    count_unread = Mock(return_value=0)
    assert cache.get_or_load("unread:17", count_unread) == 0
    assert cache.get_or_load("unread:17", count_unread) == 0
    assert count_unread.call_count == 1


def test_expired_token_is_not_counted_as_an_eviction():
    cache, clock = make(capacity=2)
    cache.set("token", "t", ttl=5)
    cache.set("profile:1", "p")
    clock.now = 60
    cache.set("profile:2", "q")
    assert cache.keys() == ["profile:1", "profile:2"]
    assert (cache.stats.evictions, cache.stats.expirations) == (0, 1)
