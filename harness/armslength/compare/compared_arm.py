"""An arm that `compare` writes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from armslength import trees
from armslength.agents.claude_plugins.plugin import Plugin
from armslength.generated_study import arm_inputs
from armslength.layers.parts import layer_files
from armslength.loading.load_arm import load_arm
from armslength.study.input_folder import Folder
from armslength.study.model import TreeStore
from armslength.trees import Tree


@dataclass(frozen=True)
class ComparedArm:
    """Its files, its plugins, and the words for it."""

    name: str
    files: Tree
    description: str = ""
    plugins: Tree = field(default_factory=dict)  # its folders plugins/ and home/
    tested_plugin: Plugin | None = None  # the one that the comparison is about
    label: str = ""  # if it is not called after the layer
    difference: str = ""  # the words that follow the layer's name in its label

    def inputs(self, accepted: Sequence[str] = ()) -> Tree:
        return arm_inputs(self.name, self.files, self.description, accepted, self.plugins)

    def is_like(self, other: "ComparedArm") -> bool:
        own = trees.digest(self.files), trees.digest(self.plugins)
        return own == (trees.digest(other.files), trees.digest(other.plugins))

    @property
    def layer(self) -> Tree:
        """All that its agent gets, with the plugins installed under ~/."""
        folders = Folder("arms", trees.subtree(trees.overlay(self.inputs()), "arms")).folders()
        store = TreeStore()
        arm = load_arm(self.name, folders, store)
        return layer_files(store[arm.files], store[arm.home])
