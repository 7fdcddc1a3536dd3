"""All that was done to a container, as an archive that makes another one the same."""

import posixpath
import tarfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

import docker
from docker.errors import NotFound

from armslength import trees
from armslength.sandbox.interface import ImageChanges
from armslength.study.config import MEGABYTE
from armslength.trees import Entry, Tree

ADDED = 1
DELETED = 2
MOST_REQUESTS = 64


def _is_within(path: str, places: Collection[str]) -> bool:
    return any(place in places for place in (*trees.parents(path), path))


def _roots(changed: Collection[str], added: Collection[str]) -> set[str]:
    """What to ask for. A folder comes whole, so as few as will do, and as deep."""
    parents = _parents_of_all(changed)
    wanted = {path for path in changed if path in added or path not in parents}
    roots = {path for path in wanted if not _is_within(posixpath.dirname(path), wanted)}
    while len(roots) > MOST_REQUESTS:
        depth = max(path.count("/") for path in roots)
        if not depth:
            break
        roots = {"/".join(path.split("/")[:depth]) for path in roots}
    return roots


def capture(
    api: docker.APIClient, container: str, archive: Path, max_bytes: int, skip: Collection[str]
) -> ImageChanges:
    listed = {change["Path"].lstrip("/"): change["Kind"] for change in api.diff(container) or ()}
    kinds = {path: kind for path, kind in listed.items() if not _is_within(path, skip)}
    if len(kinds) > trees.MAX_ENTRIES:
        raise trees.TreeTooLarge(f"more than {trees.MAX_ENTRIES:,} entries")
    added = {path for path, kind in kinds.items() if kind == ADDED}
    deleted = {path for path, kind in kinds.items() if kind == DELETED}
    # A folder that is listed only for what is skipped or deleted in it may be a large one.
    old_folders = (kinds.keys() & _parents_of_all(listed)) - added
    roots = _roots(kinds.keys() - deleted - old_folders, added)

    with tarfile.open(archive, "w", format=tarfile.PAX_FORMAT) as kept:
        for folder in sorted(_parents_of_all(roots) | old_folders):
            if not _is_within(folder, roots):
                kept.addfile(_header(api, container, folder))
        for root in sorted(roots):
            with suppress(NotFound), TemporaryFile(dir=archive.parent) as file:  # as for a socket
                file.writelines(api.get_archive(container, f"/{root}", trees.CHUNK_BYTES)[0])
                file.seek(0)
                with tarfile.open(fileobj=file, mode="r:") as found:
                    _copy_changed(found, kept, posixpath.dirname(root), kinds, max_bytes)
    return ImageChanges(archive, sorted(deleted))


def _copy_changed(
    source: tarfile.TarFile,
    target: tarfile.TarFile,
    folder: str,
    changed: Collection[str],
    max_bytes: int,
) -> None:
    """Copies the changed members of an archive from `folder`, without devices."""
    for member in source:
        content = source.extractfile(member) if member.isreg() else None
        _move_under(folder, member)
        if member.name not in changed or member.ischr() or member.isblk():
            continue
        if target.offset + member.size > max_bytes:
            raise trees.TreeTooLarge(f"more than {max_bytes // MEGABYTE} MB")
        target.addfile(member, content)


def _archive_url(api: docker.APIClient, container: str) -> str:
    return f"{api.base_url}/v{api.api_version}/containers/{container}/archive"


def without_present_folders(api: docker.APIClient, container: str, tree: Tree) -> Tree:
    """Putting a folder sets its owner and mode, and the image's must be alike in every arm."""
    present = set[str]()
    for path in sorted(tree.keys() - trees.files(tree).keys()):
        parent = posixpath.dirname(path)
        if parent in tree and parent not in present:
            continue
        if api.head(_archive_url(api, container), params={"path": f"/{path}"}).ok:
            present.add(path)
    return {path: entry for path, entry in tree.items() if path not in present}


def _header(api: docker.APIClient, container: str, folder: str) -> tarfile.TarInfo:
    """Its owner and mode, without what is in it."""
    with api.get(
        _archive_url(api, container),
        params={"path": f"/{folder}"},
        headers={"Accept-Encoding": "identity"},
        stream=True,
    ) as response:
        response.raise_for_status()
        with tarfile.open(fileobj=response.raw, mode="r|") as tar:
            member = next(iter(tar))
    _move_under(posixpath.dirname(folder), member)
    return member


def _move_under(folder: str, member: tarfile.TarInfo) -> None:
    member.name = posixpath.join(folder, member.name)
    if member.islnk():
        member.linkname = posixpath.join(folder, member.linkname)
    headers = member.pax_headers.items()  # a long name in them would override the new one
    member.pax_headers = {key: value for key, value in headers if not key.endswith("path")}


def chunks(archive: Path, is_wanted: Callable[[str], bool]) -> Iterator[bytes]:
    """With owners, modes and repositories, which a tree leaves out."""
    with tarfile.open(archive, "r:") as tar:
        for member in tar:
            if not is_wanted(member.name):
                continue
            if member.islnk() and not is_wanted(member.linkname):
                continue
            yield member.tobuf()
            if member.isreg() and member.size:
                yield from Entry("file", archive, member.size, member.offset_data).chunks()
                padding = -member.size % tarfile.BLOCKSIZE
                if padding:
                    yield bytes(padding)
    yield trees.ARCHIVE_END


def _parents_of_all(paths: Iterable[str]) -> set[str]:
    parents: set[str] = set()
    for path in paths:
        parents.update(trees.parents(path))
    return parents
