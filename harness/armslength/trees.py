"""File trees as values.

A tree maps relative POSIX paths to entries. Contents stay in the file or archive that they came
from, so a tree of any size is cheap to hold, and an untrusted one is never unpacked on the host.
Links are entries like any other: nothing here follows one.
"""

import errno
import hashlib
import os
import posixpath
import stat
import tarfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from armslength import tar_headers

# Tools write these while they run. They are no part of an input or of an agent's work.
CACHE_NAMES = frozenset(
    {".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"}
    | {".DS_Store"}
)
# Every input file has this age, so timestamps cannot differ between arms. Zip needs 1980 or later.
INPUT_MTIME = 1_600_000_000
MAX_ENTRIES = 250_000
CHUNK_BYTES = 1 << 18
ARCHIVE_END = bytes(2 * tarfile.BLOCKSIZE)


class TreeTooLarge(Exception):
    """An archive from a sandbox has more bytes or entries than allowed."""


@dataclass(frozen=True)
class Entry:
    """A file, a directory or a link. Its content is in memory, or at an offset in a file."""

    kind: Literal["file", "directory", "link"]
    source: Path | bytes = b""  # a link's content is its target
    size: int = 0
    offset: int = 0
    mode: int = 0o644
    mtime: float = INPUT_MTIME

    @classmethod
    def of(cls, content: bytes, mode: int = 0o644) -> "Entry":
        return cls("file", content, len(content), mode=mode)

    @classmethod
    def link(cls, target: str) -> "Entry":
        return cls("link", os.fsencode(target), len(os.fsencode(target)), mode=0o777)

    @property
    def executable(self) -> bool:
        return self.kind == "file" and bool(self.mode & stat.S_IXUSR)

    def chunks(self) -> Iterator[bytes]:
        if isinstance(self.source, bytes):
            yield self.source
            return
        descriptor = os.open(self.source, os.O_RDONLY)  # a file object costs more than the reading
        try:
            for start in range(0, self.size, CHUNK_BYTES):
                wanted = min(CHUNK_BYTES, self.size - start)
                chunk = os.pread(descriptor, wanted, self.offset + start)
                if len(chunk) < wanted:
                    raise OSError(f"{self.source} shrank while it was being read")
                yield chunk
        finally:
            os.close(descriptor)

    def read(self) -> bytes:
        return b"".join(self.chunks())

    @cached_property
    def sha256(self) -> str:
        digest = hashlib.sha256(b"link:" if self.kind == "link" else b"")
        for chunk in self.chunks():
            digest.update(chunk)
        return digest.hexdigest()

    @property
    def identity(self) -> tuple[str, bool, str]:
        """What git would compare: kind, executable bit and content."""
        return self.kind, self.executable, self.sha256


Tree = Mapping[str, Entry]
DIRECTORY = Entry("directory", mode=0o755)


def parents(path: str) -> list[str]:
    """The directories above a path, outermost first."""
    found = []
    end = path.find("/")
    while end >= 0:
        found.append(path[:end])
        end = path.find("/", end + 1)
    return found


def link_target(path: str, link: Entry) -> str:
    """From the tree's root. It may lead out of the tree."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), os.fsdecode(link.read())))


def files(tree: Tree) -> dict[str, Entry]:
    """Files and links, without directories."""
    return {path: entry for path, entry in tree.items() if entry.kind != "directory"}


def subtree(tree: Tree, directory: str) -> dict[str, Entry]:
    prefix = directory and directory + "/"
    return {path[len(prefix) :]: entry for path, entry in tree.items() if path.startswith(prefix)}


def under(directory: str, tree: Tree) -> dict[str, Entry]:
    return {directory: DIRECTORY} | {f"{directory}/{path}": entry for path, entry in tree.items()}


def overlay(*layers: Tree) -> dict[str, Entry]:
    """Lay trees over each other. The later one wins, also where a file meets a directory."""
    merged: dict[str, Entry] = {}
    for layer in layers:
        if not merged and _has_all_its_folders(layer):
            merged = dict(layer)  # the first is usually the large one
            continue
        for path, entry in layer.items():
            folder = merged.get(path.rpartition("/")[0])
            if not folder or folder.kind != "directory":  # else all above it are folders too
                _make_parents(merged, path)
            if path in merged and merged[path].kind == "directory" and entry.kind != "directory":
                for inner in subtree(merged, path):
                    del merged[f"{path}/{inner}"]
            merged[path] = entry
    return merged


def _has_all_its_folders(tree: Tree) -> bool:
    folders = {path.rpartition("/")[0] for path in tree} - {""}
    return all(folder in tree and tree[folder].kind == "directory" for folder in folders)


def _make_parents(tree: dict[str, Entry], path: str) -> None:
    for parent in parents(path):
        if parent not in tree or tree[parent].kind != "directory":
            tree[parent] = DIRECTORY


def difference(before: Tree, after: Tree) -> tuple[dict[str, Entry], list[str]]:
    """The entries that are new or changed, and the paths that are gone."""
    changed = {}
    for path, entry in after.items():
        old = before.get(path)
        if old is entry:
            continue
        if old is None or old.identity != entry.identity:
            changed[path] = entry
    return changed, sorted(before.keys() - after.keys())


def digest(tree: Tree) -> str:
    listing = [(os.fsencode(path), tree[path].identity) for path in sorted(tree)]
    return hashlib.sha256(repr(listing).encode()).hexdigest()


def read_directory(
    root: Path,
    wanted: Callable[[str], bool] = lambda path: True,
    caches: frozenset[str] = CACHE_NAMES,
) -> Tree:
    """A trusted folder without its caches, with owners, times and modes normalised."""
    tree: dict[str, Entry] = {}
    pending = [""]
    while pending:
        prefix = pending.pop()
        for found in (root / prefix).iterdir():
            path = prefix + found.name
            status = found.lstat()
            if found.name in caches or not wanted(path):
                continue
            if stat.S_ISLNK(status.st_mode):
                tree[path] = Entry.link(os.readlink(found))
            elif stat.S_ISDIR(status.st_mode):
                tree[path] = DIRECTORY
                pending.append(path + "/")
            elif stat.S_ISREG(status.st_mode):
                mode = 0o755 if status.st_mode & stat.S_IXUSR else 0o644
                tree[path] = Entry("file", found, status.st_size, mode=mode)
    return dict(sorted(tree.items()))


def write_directory(tree: Tree, root: Path) -> None:
    """Unpack a trusted tree."""
    for path, entry in sorted(overlay(tree).items()):  # each folder before what it holds
        target = root / path
        if entry.kind == "link":
            target.symlink_to(os.fsdecode(entry.read()))
            continue
        if entry.kind == "directory":
            target.mkdir(exist_ok=True)
        else:
            with target.open("xb") as file:
                file.writelines(entry.chunks())
        target.chmod(entry.mode)


def _members(archive: Path) -> Iterator[tarfile.TarInfo]:
    try:
        yield from tar_headers.members_of(archive)
    except tarfile.TarError as error:
        raise OSError(errno.EIO, f"an archive is damaged ({error})", str(archive)) from None


def read_archive(archive: Path, max_entries: int | None = None) -> Tree:
    """A tar file, trusted or not, without caches, devices and paths that climb out."""
    tree: dict[str, Entry] = {}
    in_caches = set()
    for count, member in enumerate(_members(archive), start=1):
        if max_entries and count > max_entries:
            raise TreeTooLarge(f"more than {max_entries:,} entries")
        parts = [part for part in member.name.split("/") if part not in ("", ".")]
        if not parts or ".." in parts:
            continue
        path = "/".join(parts)
        if not CACHE_NAMES.isdisjoint(parts):
            in_caches.add(path)
        mode = member.mode & 0o777
        if member.isdir():
            tree[path] = replace(DIRECTORY, mode=mode | 0o700, mtime=member.mtime)
        elif member.issym():
            tree[path] = Entry.link(member.linkname)
        elif member.islnk() and member.linkname in tree:
            tree[path] = tree[member.linkname]
        elif member.isreg() and not member.issparse():
            tree[path] = Entry(
                kind="file",
                source=archive,
                size=member.size,
                offset=member.offset_data,
                mode=mode | 0o400,
                mtime=member.mtime,
            )
    for path in in_caches:  # they go last: a hard link may point into one
        tree.pop(path, None)
    return overlay(tree)


def archive_chunks(tree: Tree, owner: int = 0) -> Iterator[bytes]:
    """The tree as a tar stream in which everything belongs to one user."""
    yield from member_chunks(tree, owner)
    yield ARCHIVE_END


def member_chunks(tree: Tree, owner: int) -> Iterator[bytes]:
    """None is empty, and few are small, since each costs a write to a pipe or a socket."""
    gathered = bytearray()
    for piece in _member_pieces(tree, owner):
        gathered += piece
        if len(gathered) >= CHUNK_BYTES:
            yield bytes(gathered)
            gathered.clear()
    if gathered:
        yield bytes(gathered)


def _member_pieces(tree: Tree, owner: int) -> Iterator[bytes]:
    types = {"file": tarfile.REGTYPE, "directory": tarfile.DIRTYPE, "link": tarfile.SYMTYPE}
    # By component, so that each directory's entries are together and its mtime holds.
    for path in sorted(tree, key=lambda path: path.split("/")):
        entry = tree[path]
        size = entry.size if entry.kind == "file" else 0
        target = os.fsdecode(entry.read()) if entry.kind == "link" else ""
        kind = types[entry.kind]
        yield tar_headers.header_of(path, kind, entry.mode, entry.mtime, owner, size, target)
        if size:
            yield from entry.chunks()
            yield bytes(-size % tarfile.BLOCKSIZE)


def archive_size(tree: Tree) -> int:
    """At most what the tree takes as a tar file, long names included."""
    return sum(entry.size + 4 * tarfile.BLOCKSIZE + len(path) for path, entry in tree.items())


def write_archive(tree: Tree, archive: Path) -> None:
    with archive.open("wb") as file:
        file.writelines(archive_chunks(tree))
