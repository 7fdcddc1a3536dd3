"""A commit's files as a task has them: without the layer that the repository had then."""

from dataclasses import dataclass
from functools import cached_property

from armslength import trees
from armslength.agents import all_places
from armslength.layers.in_repository import find_layer, own_files
from armslength.mining.history import Change
from armslength.trees import Tree


@dataclass(frozen=True)
class CommitTrees:
    """The project's files before and after one commit. Each tree is read when first needed."""

    change: Change

    @cached_property
    def project_paths(self) -> list[str]:
        """The paths that the commit adds, changes or removes, except a layer's."""
        return [path for path in self.change.paths if not all_places().is_for_agents(path)]

    @property
    def layer_paths(self) -> list[str]:
        return [path for path in self.change.paths if all_places().is_for_agents(path)]

    @cached_property
    def parent(self) -> Tree:
        history = self.change.history
        return history.tree(history.listing(self.change.parent))

    @cached_property
    def layer_then(self) -> Tree:
        layer, _ = find_layer(trees.files(self.parent))
        return layer

    @cached_property
    def fixture(self) -> Tree:
        layer = own_files(self.parent)
        return {path: entry for path, entry in self.parent.items() if path not in layer}

    @cached_property
    def changed(self) -> Tree:
        """The files that the commit adds or changes, except a layer's."""
        changed = self.change.history.tree(self.change.after)
        layer = own_files({**self.parent, **changed})
        return {path: entry for path, entry in trees.files(changed).items() if path not in layer}

    @property
    def removed(self) -> list[str]:
        removed = []
        for path in self.change.before:
            if path not in self.change.after and path in self.fixture:
                removed.append(path)
        return removed

    @property
    def after(self) -> Tree:
        """The fixture with the changed files laid over it. It still has the removed ones."""
        return {**self.fixture, **self.changed}
