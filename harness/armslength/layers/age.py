"""Whether a layer says anything that its repository's layer did not say when a task was done."""

from collections.abc import Sequence

from armslength import trees
from armslength.study.model import Arm, TreeStore
from armslength.text_search import lines_of, text_of
from armslength.trees import Entry

SETTINGS = (".json", ".toml")  # they describe no code


def short_hash(entry: Entry) -> str:
    return entry.sha256[:16]


def newer_arms(arms: Sequence[Arm], store: TreeStore, layer_then: Sequence[str]) -> list[str]:
    """`layer_then` has the short hashes of the layer's files before the task's commit."""
    old_lines: set[str] = set()
    lines_by_arm: dict[str, set[str]] = {}
    for arm in arms:
        lines = set(lines_of(arm.preamble))
        for tree in (store[arm.files], store[arm.home]):
            for path, entry in trees.files(tree).items():
                if short_hash(entry) in layer_then:
                    old_lines.update(lines_of(text_of(entry)))
                elif not path.endswith(SETTINGS):
                    lines.update(lines_of(text_of(entry)))
        lines_by_arm[arm.name] = lines
    # By lines, since an arm that only leaves out a section of an old file is as old as that file.
    return [name for name, lines in lines_by_arm.items() if lines - old_lines]
