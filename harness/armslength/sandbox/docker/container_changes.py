"""All that was done to a container, as an archive that makes another one the same."""

import posixpath
import tarfile
from collections.abc import Callable, Collection, Iterator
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
    above = {parent for path in changed for parent in trees.parents(path)}
    roots = {p for p in changed if (p in added or p not in above)}
    roots = {path for path in roots if not _is_within(posixpath.dirname(path), roots)}
    while len(roots) > MOST_REQUESTS and (depth := max(path.count("/") for path in roots)):
        roots = {"/".join(path.split("/")[:depth]) for path in roots}
    return roots


def capture(
    api: docker.APIClient, container: str, archive: Path, max_bytes: int, skip: Collection[str]
) -> ImageChanges:
    listed = {change["Path"].lstrip("/"): change["Kind"] for change in api.diff(container) or ()}
    kinds = {path: kind for path, kind in listed.items() if not _is_within(path, skip)}
    if len(kinds) > trees.MAX_ENTRIES:
        raise trees.TreeTooLarge(f"more than {trees.MAX_ENTRIES:,} entries")
    # A folder that is listed only for what is skipped or deleted in it may be a large one.
    only_above = {above for path in listed for above in trees.parents(path)}
    added = {path for path, kind in kinds.items() if kind == ADDED}
    changed = {p for p, kind in kinds.items() if kind != DELETED and p not in only_above} | added
    roots = _roots(changed, added)
    with tarfile.open(archive, "w", format=tarfile.PAX_FORMAT) as kept:
        folders = {above for path in roots for above in trees.parents(path)}
        for folder in sorted(folders | (kinds.keys() & only_above - added)):
            if not _is_within(folder, roots):
                kept.addfile(_header(api, container, folder))
        for root in sorted(roots):
            with suppress(NotFound), TemporaryFile(dir=archive.parent) as file:  # as for a socket
                file.writelines(api.get_archive(container, f"/{root}", trees.CHUNK_BYTES)[0])
                file.seek(0)
                with tarfile.open(fileobj=file, mode="r:") as found:
                    for member in found:
                        _keep(kept, found, member, posixpath.dirname(root), kinds, max_bytes)
    return ImageChanges(archive, sorted(path for path, kind in kinds.items() if kind == DELETED))


def _archive_url(api: docker.APIClient, container: str) -> str:
    return f"{api.base_url}/v{api.api_version}/containers/{container}/archive"


def without_present_folders(api: docker.APIClient, container: str, tree: Tree) -> Tree:
    """Putting a folder sets its owner and mode, and the image's must be alike in every arm."""
    present = set[str]()
    for path in sorted(tree.keys() - trees.files(tree).keys()):
        if (above := posixpath.dirname(path)) in present or above not in tree:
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
            return _moved(next(iter(tar)), posixpath.dirname(folder))


def _moved(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo:
    member.name = posixpath.join(folder, member.name)
    if member.islnk():
        member.linkname = posixpath.join(folder, member.linkname)
    member.pax_headers = {k: v for k, v in member.pax_headers.items() if not k.endswith("path")}
    return member


def _keep(
    kept: tarfile.TarFile,
    found: tarfile.TarFile,
    member: tarfile.TarInfo,
    folder: str,
    changed: Collection[str],
    max_bytes: int,
) -> None:
    content = found.extractfile(member) if member.isreg() else None
    if _moved(member, folder).name in changed and not (member.ischr() or member.isblk()):
        if kept.offset + member.size > max_bytes:
            raise trees.TreeTooLarge(f"more than {max_bytes // MEGABYTE} MB")
        kept.addfile(member, content)


def chunks(archive: Path, is_wanted: Callable[[str], bool]) -> Iterator[bytes]:
    """With owners, modes and repositories, which a tree leaves out."""
    with tarfile.open(archive, "r:") as tar:
        for member in tar:
            if is_wanted(member.name) and (not member.islnk() or is_wanted(member.linkname)):
                yield member.tobuf()
                if member.isreg() and member.size:
                    yield from Entry("file", archive, member.size, member.offset_data).chunks()
                    if padding := -member.size % tarfile.BLOCKSIZE:
                        yield bytes(padding)
    yield trees.ARCHIVE_END
