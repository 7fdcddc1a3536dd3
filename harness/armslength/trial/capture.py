"""Taking what the agent left out of its sandbox. It stays an archive, and is never unpacked."""

from dataclasses import dataclass
from pathlib import Path

from armslength import trees
from armslength.sandbox.interface import Sandbox
from armslength.sandbox.layout import WORKSPACE
from armslength.storage import flush_to_disk, write_atomically
from armslength.study.config import MEGABYTE
from armslength.trees import Tree
from armslength.work.container import CONTAINER, capture_container, is_agents_state


@dataclass(frozen=True)
class CapturedChanges:
    """How a workspace differs from the tree that it started as."""

    changed: Tree
    deleted: list[str]
    deleted_from_image: list[str]  # if the task is in its image


def capture(sandbox: Sandbox, start: Tree, archive: Path, scratch: Path) -> CapturedChanges:
    """Store in `archive` how the workspace differs from `start`. It raises TreeTooLarge."""
    deleted_from_image: list[str] = []
    if sandbox.spec.own_login:
        left, deleted_from_image = _container(sandbox, start, archive.with_name(CONTAINER))
    else:
        left = _workspace(sandbox, scratch / archive.name)
    changed, deleted = trees.difference(start, left)
    write_atomically(archive, trees.archive_chunks(changed))
    return CapturedChanges(changed, deleted, deleted_from_image)


def _workspace(sandbox: Sandbox, archive: Path) -> Tree:
    spec = sandbox.spec
    max_bytes = trees.archive_size(spec.workspace) + spec.limits.tree_mb * MEGABYTE
    return trees.subtree(sandbox.get(WORKSPACE, archive, max_bytes), WORKSPACE[1:])


def _container(sandbox: Sandbox, start: Tree, archive: Path) -> tuple[Tree, list[str]]:
    """Store all changes to a task's own image. It returns the workspace, and the deletions."""
    login = sandbox.spec.login
    whole = capture_container(sandbox, archive)
    flush_to_disk(whole.archive)
    # The agent's own state is never captured, which must not look as if it had been deleted.
    workspace = {}
    for path, entry in start.items():
        if is_agents_state(login, f"{login.workdir}/{path}"):
            workspace[path] = entry
    workspace |= trees.subtree(trees.read_archive(whole.archive), login.workdir[1:])
    return workspace, list(whole.deleted)
