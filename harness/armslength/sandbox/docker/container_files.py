"""Putting trees into a container, and taking a folder out."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import docker

from armslength import trees
from armslength.sandbox.docker import container_changes
from armslength.storage import scratch_directory
from armslength.trees import Tree


def rooted(places: Mapping[str, Tree]) -> Tree:
    """One tree from the container's root."""
    tree = {}
    for directory, content in places.items():
        tree.update(trees.under(directory, content))
    return {path.lstrip("/"): entry for path, entry in tree.items() if path != "/"}


def put(api: docker.APIClient, container: str, by_owner: Mapping[int, Tree]) -> None:
    """As one archive, since each costs an engine far more than its bytes."""
    api.put_archive(container, "/", _chunks(by_owner))


def _chunks(by_owner: Mapping[int, Tree]) -> Iterator[bytes]:
    for owner, tree in by_owner.items():
        yield from trees.member_chunks(tree, owner)
    yield trees.ARCHIVE_END


def get_without(
    api: docker.APIClient, container: str, folder: str, left_out: Collection[str]
) -> Iterator[bytes]:
    """It needs no program in the container, but is slow: the engine sends the folder whole."""
    unwanted = {f"{Path(folder).name}/{path}" for path in left_out}

    def is_wanted(name: str) -> bool:
        return unwanted.isdisjoint([*trees.parents(name), name])

    with scratch_directory() as scratch:
        with (scratch / "whole.tar").open("wb") as file:
            file.writelines(api.get_archive(container, folder, trees.CHUNK_BYTES)[0])
        yield from container_changes.chunks(scratch / "whole.tar", is_wanted)
