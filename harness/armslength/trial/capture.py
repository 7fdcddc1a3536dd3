"""Taking what the agent left out of its sandbox, and reading it back. It stays an archive."""

import posixpath
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from armslength import trees
from armslength.oracles.grading import Work
from armslength.results.records import Attempt
from armslength.sandbox.interface import ImageChanges, Sandbox
from armslength.sandbox.layout import WORKSPACE
from armslength.storage import flush_to_disk, write_atomically
from armslength.study.config import MEGABYTE
from armslength.study.model import TreeStore
from armslength.trees import Tree
from armslength.trial.spec import TrialSpec
from armslength.trial.trial_folder import CHANGES, PREFLIGHT_CHANGES
from armslength.work.changes import Changes
from armslength.work.container import CONTAINER, capture_container, is_agents_state
from armslength.work.own_work import own_work
from armslength.work.submission import Submission


@dataclass(frozen=True)
class Captured:
    changed: Tree
    deleted: list[str]
    deleted_from_image: list[str]


def capture(sandbox: Sandbox, start: Tree, archive: Path, scratch: Path) -> Captured:
    """Store in `archive` how the workspace differs from `start`. It raises TreeTooLarge."""
    spec, login = sandbox.spec, sandbox.spec.login
    if spec.own_login:
        whole = capture_container(sandbox, archive.with_name(CONTAINER))
        flush_to_disk(whole.archive)
        left = trees.read_archive(whole.archive)
        deleted_from_image = list(whole.deleted)
        unseen = {p: e for p, e in start.items() if is_agents_state(login, f"{login.workdir}/{p}")}
    else:
        room = trees.archive_size(spec.workspace) + spec.limits.tree_mb * MEGABYTE
        left = sandbox.get(WORKSPACE, scratch / archive.name, room)
        deleted_from_image, unseen = [], {}
    changed, deleted = trees.difference(start, unseen | trees.subtree(left, login.workdir[1:]))
    write_atomically(archive, trees.archive_chunks(changed))
    return Captured(changed, deleted, deleted_from_image)


@dataclass(frozen=True)
class StoredAttempt:
    """A stored attempt, as graders and audits see it."""

    spec: TrialSpec
    store: TreeStore
    attempt: Attempt
    folder: Path

    @property
    def has_tree(self) -> bool:
        return self.attempt.ending != "tree_limit"

    @cached_property
    def start(self) -> Tree:
        return self.spec.attempt.start(self.store)

    @cached_property
    def submission(self) -> Submission:
        task, store = self.spec.task, self.store
        return Submission(task.config, store[task.base], store[task.solution], store[task.oracle])

    @cached_property
    def changes(self) -> Changes:
        arm = self.spec.arm
        prepared = trees.read_archive(self.folder / PREFLIGHT_CHANGES) if arm.preflight else {}
        before = after = self._start_with(prepared, self.attempt.deleted_by_preflight)
        if self.has_tree:
            changed = trees.read_archive(self.folder / CHANGES)
            after = self._start_with(changed, self.attempt.deleted)
        return Changes(before, after, [receipt.path for receipt in arm.receipts])

    def _start_with(self, changed: Tree, deleted: list[str]) -> Tree:
        gone = set(deleted)
        kept = {path: entry for path, entry in self.start.items() if path not in gone}
        return trees.overlay(kept, changed)

    @cached_property
    def own_tree(self) -> Tree:
        """What is graded. Tests may look at every file, so a layer's must neither help nor harm."""
        return own_work(self.changes, self.submission, self.spec.task.issue)

    def work(self) -> Work:
        """The same for a judge, with the rest of the container if the task is in its image."""
        if not (login := self.spec.environment.own_login):
            return Work(self.own_tree)
        changes = self.changes
        made = changes.after.keys() - changes.before.keys()  # with empty folders
        own = {*changes.all, *made} - set(changes.receipts)
        own |= {above for path in own for above in trees.parents(path)}
        whole = ImageChanges(self.folder / CONTAINER, self.attempt.deleted_from_image)
        laid = {*changes.before, *changes.receipts} - own
        layer = {posixpath.join(login.workdir, path)[1:] for path in laid}
        home = trees.files(trees.under(login.home[1:], self.store[self.spec.arm.home]))
        layer |= home.keys() - trees.difference(home, trees.read_archive(whole.archive))[0].keys()
        return Work(changes.after, whole, layer)
