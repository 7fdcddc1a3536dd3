"""Requests and responses."""

from dataclasses import dataclass, field

IDEMPOTENT_METHODS = frozenset({"GET", "HEAD", "OPTIONS", "PUT", "DELETE"})


class _HasHeaders:
    def header(self, name):
        for key, value in self.headers.items():
            if key.lower() == name.lower():
                return value
        return None


@dataclass(frozen=True)
class Request(_HasHeaders):
    method: str
    url: str
    headers: dict = field(default_factory=dict)
    body: bytes = b""

    @property
    def repeatable(self):
        if self.method.upper() in IDEMPOTENT_METHODS:
            return True
        return self.header("Idempotency-Key") is not None


@dataclass(frozen=True)
class Response(_HasHeaders):
    status: int
    headers: dict = field(default_factory=dict)
    body: bytes = b""
