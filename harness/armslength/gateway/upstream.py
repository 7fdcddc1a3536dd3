"""The interface of whatever answers a model request: a provider, or the scripted model."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol, Self

Provider = str  # a key of `wire.WIRE_FORMATS`


@dataclass(frozen=True)
class Call:
    """An HTTP request on its way to an upstream."""

    provider: Provider
    method: str
    target: str  # path and query
    headers: Mapping[str, str]  # lower-case, and without the sandbox's token
    body: bytes

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]


@dataclass(frozen=True)
class Reply:
    """An upstream's HTTP response, whose body may still be arriving."""

    status: int
    headers: Mapping[str, str]
    chunks: AsyncIterator[bytes]

    @classmethod
    def in_one_chunk(cls, status: int, headers: Mapping[str, str], body: bytes) -> Self:
        async def chunks() -> AsyncIterator[bytes]:
            yield body

        return cls(status, headers, chunks())


class Upstream(Protocol):
    """Answers model requests."""

    def send(self, call: Call) -> AbstractAsyncContextManager[Reply]: ...


class UpstreamUnreachable(Exception):
    """The connection failed or broke. The message is safe to store."""


class NotConnected(UpstreamUnreachable):
    """The request never left, so it cost nothing."""


class Untrusted(NotConnected):
    """The upstream's certificate was refused, which no wait mends."""
