"""The prose of a layer that can reach the model."""

from armslength.layers.parts import DEFINITIONS, find_parts
from armslength.trees import Tree

PROSE_KINDS = ("instructions", *DEFINITIONS, "file")  # those that matter most come first


def layer_texts(files: Tree, home: Tree, agent: str) -> dict[str, str]:
    """By file."""
    parts = [part for part in find_parts(files, home, agent) if part.kind in PROSE_KINDS]
    parts.sort(key=lambda part: (part.on_demand, PROSE_KINDS.index(part.kind), part.name))
    texts = {}
    for part in parts:
        text = f"{part.text}\n\n{part.body}".strip()
        if text and not part.flaw:
            texts[part.name] = text
    return texts
