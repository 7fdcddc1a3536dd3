"""The parts of a layer whose text is in each request, known from its files alone."""

from collections.abc import Sequence

from armslength import trees
from armslength.agents import AGENTS
from armslength.agents.at_imports import find_imports
from armslength.agents.layer_reader import LayerReader
from armslength.agents.settings_files import read_text
from armslength.layers.part import Part
from armslength.layers.parts import find_parts, layer_files
from armslength.trees import Tree


def sent_parts(files: Tree, home: Tree, agent: str) -> list[Part]:
    """Each as often as the agent sends it."""
    reader = AGENTS[agent].reader
    layer = layer_files(files, home)
    unread = _unread_files(_always_sent(layer, agent), layer, reader)
    parts = _always_sent({path: layer[path] for path in layer if path not in unread}, agent)
    if reader.reads_a_linked_file_once:
        return _once_for_each_file(parts, {**files, **trees.under("~", home)})
    return parts


def _always_sent(layer: Tree, agent: str) -> list[Part]:
    parts = find_parts(layer, {}, agent)
    return [part for part in parts if part.text and not (part.on_demand or part.flaw)]


def _unread_files(parts: Sequence[Part], layer: Tree, reader: LayerReader) -> set[str]:
    """Instructions that another file shadows, and that nothing imports."""
    names = {part.name for part in parts if part.kind == "instructions" and part.text.strip()}
    unread = {name for name in names if names.intersection(reader.shadowed_by.get(name, ()))}
    if reader.follows_imports:
        for name in names.intersection(layer) - unread:
            unread -= set(find_imports(name, read_text(layer[name]), layer))
    return unread


def _once_for_each_file(parts: Sequence[Part], with_links: Tree) -> list[Part]:
    kept = []
    read = set()
    for part in sorted(parts, key=lambda part: "/" in part.name):  # the main file has its text
        file = _real_path(part.name, with_links)
        if part.kind != "instructions" or file not in read:
            kept.append(part)
        read.add(file)
    return [part for part in parts if part in kept]


def _real_path(path: str, with_links: Tree) -> str:
    followed = set()
    while path in with_links and with_links[path].kind == "link" and path not in followed:
        followed.add(path)
        path = trees.link_target(path, with_links[path])
    return path
