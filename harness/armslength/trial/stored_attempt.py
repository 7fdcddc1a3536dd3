"""An attempt's stored changes, read back as the trees that graders and audits need."""

import posixpath
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from armslength import trees
from armslength.oracles.grading import Work
from armslength.results.trial_records import Attempt
from armslength.sandbox.interface import ImageChanges
from armslength.sandbox.sandbox_spec import Login
from armslength.study.model import TreeStore
from armslength.trees import Tree
from armslength.trial.attempt_files import CHANGES, PREFLIGHT_CHANGES
from armslength.trial.spec import TrialSpec
from armslength.work.changes import Changes
from armslength.work.container import CONTAINER
from armslength.work.own_work import own_work
from armslength.work.submission import Submission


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
        task = self.spec.task
        store = self.store
        return Submission(task.config, store[task.base], store[task.solution], store[task.oracle])

    @cached_property
    def changes(self) -> Changes:
        """From the tree as any preflight left it, to the tree as the agent did."""
        arm = self.spec.arm
        prepared = trees.read_archive(self.folder / PREFLIGHT_CHANGES) if arm.preflight else {}
        before = self._start_with(prepared, self.attempt.deleted_by_preflight)
        after = before
        if self.has_tree:
            changed = trees.read_archive(self.folder / CHANGES)
            after = self._start_with(changed, self.attempt.deleted)
        return Changes(before, after, [receipt.path for receipt in arm.receipts])

    @cached_property
    def layer_paths(self) -> frozenset[str]:
        """Of every arm, so that all are measured on the same files, and what a preflight made.

        A file that the task has too, such as a guide that a layer imports, is the project's.
        """
        paths = trees.files(self.changes.before).keys() - self.start.keys()
        for arm in (self.spec.arm, *self.spec.other_arms):
            paths.update(trees.files(self.store[arm.files]))
            paths.update(trees.files(trees.under("~", self.store[arm.home])))
        return frozenset(paths - self.submission.base.keys())

    def _start_with(self, changed: Tree, deleted: list[str]) -> Tree:
        gone = set(deleted)
        kept = {path: entry for path, entry in self.start.items() if path not in gone}
        return trees.overlay(kept, changed)

    @cached_property
    def own_tree(self) -> Tree:
        """What is graded. Tests may look at every file, so a layer's must neither help nor harm."""
        return own_work(self.changes, self.submission, self.spec.task.issue)

    def work(self) -> Work:
        """The same for an oracle, with the rest of the container if the task is in its image."""
        login = self.spec.environment.own_login
        if not login:
            return Work(self.own_tree)
        container = ImageChanges(self.folder / CONTAINER, self.attempt.deleted_from_image)
        layer_paths = self._layer_in_workdir(login) | self._layer_in_home(login, container)
        return Work(self.changes.after, container, layer_paths)

    def _layer_in_workdir(self, login: Login) -> set[str]:
        """The container's paths of the receipts, and of the layer's files that are untouched."""
        changes = self.changes
        created = changes.after.keys() - changes.before.keys()  # with empty folders
        own = {*changes.all, *created} - set(changes.receipts)
        for path in list(own):
            own.update(trees.parents(path))
        from_layer = {*changes.before, *changes.receipts} - own
        return {posixpath.join(login.workdir, path)[1:] for path in from_layer}

    def _layer_in_home(self, login: Login, container: ImageChanges) -> set[str]:
        home = trees.files(trees.under(login.home[1:], self.store[self.spec.arm.home]))
        changed, _ = trees.difference(home, trees.read_archive(container.archive))
        return home.keys() - changed.keys()
