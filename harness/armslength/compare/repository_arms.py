"""A repository's layer as an arm, and what it is compared with."""

from dataclasses import dataclass

from armslength.compare import repository_setup
from armslength.compare.compared_arm import ComparedArm
from armslength.errors import InputError
from armslength.layers.in_repository import find_layer
from armslength.layers.pieces import find_piece, without_pieces
from armslength.loading.plugin_copies import PluginCopies, without_plugin
from armslength.loading.secret_rule import without_secrets
from armslength.mining.history import History
from armslength.report import arm_names
from armslength.trees import Tree


@dataclass(frozen=True)
class Contest:
    """The two arms of a comparison in a repository."""

    control: ComparedArm
    arm: ComparedArm
    place_suffix: str  # so that each kind of comparison has a study of its own
    if_alike: str  # what to say if nothing differs
    drafted_from: ComparedArm | None = None  # whose text has the rules, if not the whole arm's


def layer_contest(
    history: History, layer: Tree, copies: PluginCopies, part: str | None, revision: str | None
) -> Contest:
    """Against no layer, against itself less a part, or against an older one."""
    if part and revision:
        raise InputError("--without and --against each make the control. Give one of them.")
    if not (layer or revision):
        raise repository_setup.no_layer(history.root)
    checkout = history.work_tree()
    enabled = copies.enabled_by(layer, checkout)
    copies.refuse_unknown_options(enabled)
    arm = ComparedArm(
        arm_names.LAYER, layer, "The repository's layer.", copies.arm_folders(enabled)
    )
    if revision:
        control = _earlier(history, revision, copies)
    elif part:
        control = _reduced(layer, part, checkout, copies)
    else:
        control = ComparedArm(arm_names.EMPTY, {}, "With no layer.")
    suffix = "" if control.name == arm_names.EMPTY else f"-{control.name}"
    if_alike = f"The layer is unchanged since {revision}, so nothing was run."
    return Contest(control, arm, suffix, if_alike)


def _earlier(history: History, revision: str, copies: PluginCopies) -> ComparedArm:
    commit = history.commit(revision).hexsha
    repository = history.tree(history.listing(commit))
    layer = without_secrets(find_layer(repository)[0], (), copies.warn, f"{revision}:")
    return ComparedArm(
        arm_names.PREVIOUS,
        layer,
        f"The layer at {commit[:12]}.",
        copies.arm_folders(copies.enabled_by(layer, repository)),
        difference=f"at {commit[:7]}",
    )


def _reduced(layer: Tree, part: str, checkout: Tree, copies: PluginCopies) -> ComparedArm:
    name = part
    reduced = without_plugin(layer, part)
    if reduced is layer:
        name, piece = find_piece(part, layer)
        reduced = without_pieces(layer, [piece])
    return ComparedArm(
        arm_names.REDUCED,
        reduced,
        f"The layer without {name}.",
        copies.arm_folders(copies.enabled_by(reduced, checkout)),
        difference=f"without '{name}'",
    )
