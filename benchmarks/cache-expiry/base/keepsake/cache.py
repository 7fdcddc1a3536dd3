"""The cache itself."""

from collections import OrderedDict

from .entry import Entry
from .stats import Stats


class Cache:
    def __init__(self, capacity, ttl=None, *, clock, on_remove=None):
        if capacity < 1:
            raise ValueError("capacity must be at least 1")
        self.capacity = capacity
        self.ttl = ttl
        self.stats = Stats()
        self._clock = clock
        self._on_remove = on_remove
        self._entries = OrderedDict()

    def get(self, key, default=None):
        entry = self._find(key)
        if entry is None:
            self.stats.misses += 1
            return default
        self.stats.hits += 1
        self._entries.move_to_end(key)
        return entry.value

    def get_many(self, keys):
        found = {key: self.get(key) for key in keys}
        return {key: value for key, value in found.items() if value is not None}

    def get_or_load(self, key, loader, ttl=None):
        value = self.get(key)
        if not value:
            value = loader()
            self.set(key, value, ttl)
        return value

    def peek(self, key, default=None):
        entry = self._find(key)
        return default if entry is None else entry.value

    def set(self, key, value, ttl=None):
        if len(self._entries) >= self.capacity:
            self._remove(next(iter(self._entries)), "evicted")
        self._entries[key] = Entry.create(value, self._clock(), ttl or self.ttl)

    def delete(self, key):
        return self._entries.pop(key, None) is not None

    def keys(self):
        return list(self._entries)

    def __contains__(self, key):
        return self._find(key) is not None

    def __len__(self):
        return len(self._entries)

    def _find(self, key):
        entry = self._entries.get(key)
        if entry is not None and entry.expired(self._clock()):
            self._remove(key, "expired")
            return None
        return entry

    def _remove(self, key, reason):
        entry = self._entries.pop(key)
        self.stats.count_removal(reason)
        if self._on_remove is not None:
            self._on_remove(key, entry.value, reason)
