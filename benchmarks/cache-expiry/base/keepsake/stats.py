"""Counters for monitoring."""

from dataclasses import dataclass


@dataclass
class Stats:
    hits: int = 0
    misses: int = 0
    evictions: int = 0
    expirations: int = 0

    @property
    def hit_rate(self):
        lookups = self.hits + self.misses
        return self.hits / lookups if lookups else 0.0

    def count_removal(self, reason):
        if reason == "expired":
            self.expirations += 1
        else:
            self.evictions += 1
