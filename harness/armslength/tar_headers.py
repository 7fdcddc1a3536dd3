"""Tar headers, as `tarfile` reads and writes them, remembered from one trial to the next.

A header takes several times as long as a small file's content, and most files never change.
"""

import tarfile
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from tarfile import TarInfo
from typing import Any, Self

MOST_REMEMBERED = 100_000  # each takes about 1 KB


@lru_cache(maxsize=MOST_REMEMBERED, typed=True)  # a time that is a float gets a longer header
def header_of(
    path: str, kind: bytes, mode: int, mtime: float, owner: int, size: int, target: str
) -> bytes:
    member = TarInfo(path)
    member.type = kind
    member.mode = mode
    member.mtime = mtime
    member.uid = member.gid = owner
    member.size = size
    member.linkname = target
    return member.tobuf()


@lru_cache(maxsize=MOST_REMEMBERED)
def _parsed(header: bytes, encoding: str, errors: str) -> TarInfo:
    return TarInfo.frombuf(header, encoding, errors)


class _Member(TarInfo):
    """`tarfile` writes a member's place in its archive into it, so each reading gets its own."""

    __slots__ = ()

    @classmethod
    def frombuf(cls, buf: Any, encoding: str, errors: str) -> Self:
        known = _parsed(bytes(buf), encoding, errors)
        if known.type not in (tarfile.REGTYPE, tarfile.DIRTYPE):
            return super().frombuf(buf, encoding, errors)
        member = cls(known.name)
        member.type = known.type
        member.mode = known.mode
        member.mtime = known.mtime
        member.size = known.size
        return member


def members_of(archive: Path) -> Iterator[TarInfo]:
    """Of a tar file, trusted or not, without their owners. It raises TarError."""
    with tarfile.open(archive, "r:", tarinfo=_Member) as tar:
        yield from tar
