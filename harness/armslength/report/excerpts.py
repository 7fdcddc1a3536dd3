"""Bounded pieces of untrusted files. No link is followed, and every cut is counted."""

import os
import re
import stat
import string
import tarfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from armslength.report.sharing import shareable

MAX_ARCHIVE_BYTES = 16_000_000
# A cut falls between words: half a key or half a path would not be recognised, and would stay.
# A colour code may be inside the word.
WORD = (string.ascii_letters + string.digits + "_-+=/\\.:@~\x1b[;").encode()
COLOURS = re.compile(r"\x1b\[[0-9;]{0,20}m")


class Ends(NamedTuple):
    """The start and the end of a text. If nothing was cut, all of it is in `head`."""

    head: bytes
    cut: int = 0
    tail: bytes = b""

    @classmethod
    def between_words(cls, head: bytes, tail: bytes, size: int) -> "Ends":
        head = head.rstrip(WORD)
        tail = tail.lstrip(WORD)
        return cls(head, size - len(head) - len(tail), tail)


Excerpt = tuple[str, int, str]  # the same, safe to share


def readable(text: str) -> str:
    """Safe to share, with no terminal colours and with plain line ends."""
    plain = COLOURS.sub("", text).replace("\r\n", "\n")
    return shareable(plain) if plain else ""


def shown(ends: Ends) -> Excerpt:
    head = ends.head.decode(errors="backslashreplace")
    tail = ends.tail.decode(errors="backslashreplace")
    return readable(head), ends.cut, readable(tail)


def excerpt(text: str | bytes, limit: int) -> Excerpt:
    content = text.encode(errors="backslashreplace") if isinstance(text, str) else text
    size = len(content)
    if size <= limit:
        return shown(Ends(content))
    return shown(Ends.between_words(content[: limit // 2], content[size - limit // 2 :], size))


def _mode(path: Path) -> int:
    try:
        return path.lstat().st_mode
    except (OSError, ValueError):  # a name from a results file may be no path at all
        return 0


def is_folder(path: Path) -> bool:
    return stat.S_ISDIR(_mode(path))


def read_ends(path: Path, limit: int) -> Ends | None:
    """None unless it is a regular file that can be read."""
    if not stat.S_ISREG(_mode(path)):
        return None
    with suppress(OSError), path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size <= limit:
            return Ends(file.read(limit))
        head = file.read(limit // 2)
        file.seek(size - limit // 2)
        return Ends.between_words(head, file.read(limit // 2), size)
    return None


def read_members(path: Path, wanted: re.Pattern[str]) -> dict[str, bytes] | None:
    """An archive's regular files by name. None if it is absent, too large or broken."""
    if not stat.S_ISREG(_mode(path)):
        return None
    with suppress(OSError, ValueError, RecursionError, tarfile.TarError):
        if path.stat().st_size > MAX_ARCHIVE_BYTES:
            return None
        with tarfile.open(path, "r:") as archive:
            return _regular_files(archive, wanted)
    return None


def _regular_files(archive: tarfile.TarFile, wanted: re.Pattern[str]) -> dict[str, bytes]:
    contents = {}
    for member in archive:
        if not member.isreg() or member.issparse() or not wanted.search(member.name):
            continue
        file = archive.extractfile(member)
        if file:
            contents[member.name] = file.read()
    return contents
