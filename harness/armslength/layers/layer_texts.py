"""The prose of a layer that can reach the model."""

from armslength.layers.part import DEFINITIONS, Part
from armslength.layers.parts import find_parts
from armslength.trees import Tree

# Those that matter most come first. Settings may hold secrets, and are no prose.
PROSE_KINDS = ("instructions", *DEFINITIONS, "file")


def prose_parts(files: Tree, home: Tree, agent: str) -> list[Part]:
    parts = [part for part in find_parts(files, home, agent) if part.kind in PROSE_KINDS]
    return sorted(parts, key=lambda part: (part.on_demand, PROSE_KINDS.index(part.kind), part.name))


def layer_texts(files: Tree, home: Tree, agent: str) -> dict[str, str]:
    """By file."""
    texts = {}
    for part in prose_parts(files, home, agent):
        text = f"{part.text}\n\n{part.body}".strip()
        if text and not part.flaw:
            texts[part.name] = text
    return texts
