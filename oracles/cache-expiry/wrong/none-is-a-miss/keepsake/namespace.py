"""Views that let several components share one cache."""

from dataclasses import dataclass


@dataclass(frozen=True)
class _Key:
    namespace: str
    key: object


class Namespace:
    def __init__(self, cache, name, ttl=None):
        self.name = name
        self.ttl = ttl
        self._cache = cache

    def get(self, key, default=None):
        return self._cache.get(_Key(self.name, key), default)

    def set(self, key, value, ttl=None):
        self._cache.set(_Key(self.name, key), value, self._lifetime(ttl))

    def get_or_load(self, key, loader, ttl=None):
        return self._cache.get_or_load(_Key(self.name, key), loader, self._lifetime(ttl))

    def delete(self, key):
        return self._cache.delete(_Key(self.name, key))

    def clear(self):
        for key in self._cache.keys():
            if isinstance(key, _Key) and key.namespace == self.name:
                self._cache.delete(key)

    def _lifetime(self, ttl):
        return self.ttl if ttl is None else ttl
