"""Putting trees into a container."""

from collections.abc import Iterator, Mapping

import docker

from armslength import trees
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
        yield from filter(None, trees.member_chunks(tree, owner))
    yield trees.ARCHIVE_END
