"""A stored value and its lifetime."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Entry:
    value: object
    expires_at: float

    @classmethod
    def create(cls, value, now, ttl):
        return cls(value, math.inf if ttl is None else now + ttl)

    def expired(self, now):
        return now >= self.expires_at
