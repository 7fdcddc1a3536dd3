"""The parts of a layer, as one agent finds them."""

import posixpath
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from armslength import trees
from armslength.agents import AGENTS, all_places, known_agents, repairs_for
from armslength.agents.agent import Agent
from armslength.agents.at_imports import find_imports
from armslength.agents.claude_plugins.installation import PLUGINS, installed_plugins
from armslength.agents.front_matter import read_document
from armslength.agents.layer_reader import LayerReader
from armslength.agents.places import SKILL_FILE, FileKind, any_text
from armslength.agents.settings_files import Settings, read_settings, read_text, section
from armslength.layers.part import MAX_FILE_BYTES, Part, PartKind, Readers, is_sure_to_fire
from armslength.layers.plugin_parts import parts_of_plugin
from armslength.study.model import Arm, TreeStore
from armslength.trees import Tree

NOBODY: Readers = frozenset()
NOT_DOWNLOADED = "would download it, and a trial is offline. Put its files in the layer"
NOT_INSTALLED = (
    "the arm has no copy of this plugin, and a trial downloads nothing. docs/plugins.md says how "
    "to give it one"
)


def is_agent_file(path: str) -> bool:
    return all_places().kind_of(path) is not None


def is_accepted(part: Part, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(part.name, pattern) for pattern in patterns)


def find_parts(files: Tree, home: Tree, agent: str) -> list[Part]:
    """What should reach this agent. A twin of one of them for another agent is left out."""
    layer = layer_files(files, home)
    parts: list[Part] = []
    for path in layer:
        if not path.startswith(f"~/{PLUGINS}/"):
            parts += _parts_of(path, layer, AGENTS[agent])
    if AGENTS[agent].reader.follows_imports:
        parts += _imported_parts(parts, layer, AGENTS[agent])
    parts = _meant_for(AGENTS[agent], _without_repeated_files(parts), layer)
    for plugin in installed_plugins(layer):
        parts = [part for part in parts if part.labels != (plugin.id,)]  # as settings name it
        parts += parts_of_plugin(plugin, layer, AGENTS[agent])
    return parts


def skills_of(arm: Arm, store: TreeStore, agent: str) -> list[Part]:
    parts = find_parts(store[arm.files], store[arm.home], agent)
    return [part for part in parts if part.kind == "skill"]


def layer_files(files: Tree, home: Tree) -> Tree:
    """A layer's files with its links followed. Those in the agent's HOME start with ~/."""
    layer = {**trees.files(files), **trees.files(trees.under("~", home))}
    for path, entry in list(layer.items()):
        if entry.kind != "link":
            continue
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), read_text(entry)))
        if target in layer:
            layer[path] = layer[target]
        else:
            layer |= trees.under(path, trees.subtree(layer, target))
    return {path: entry for path, entry in layer.items() if entry.kind == "file"}


def _meant_for(agent: Agent, parts: Sequence[Part], layer: Tree) -> list[Part]:
    """A part where this agent does not look gets a flaw, unless there is a reason for its place."""
    instructions = "\n".join(part.text for part in parts if part.kind == "instructions")
    kept = []
    for part in parts:
        may_be_read = not agent.is_known and bool(part.readers)
        is_skill = part.kind == "skill"
        if part.is_read_by(agent.kind) or may_be_read:
            kept.append(part)
        elif is_skill and (posixpath.dirname(part.name) or part.name) in instructions:
            kept.append(replace(part, on_demand=True))  # the instructions point to it
        elif is_skill and _is_inside_a_skill(part.name, layer):
            continue  # a template or an example
        elif is_skill and _is_for_a_subfolder(part.name):
            kept.append(replace(part, on_demand=True))
        elif part.name in layer and not read_text(layer[part.name]).strip():
            continue  # a placeholder, in which there is nothing to miss
        elif not any(_stands_in_for(other, part, agent) for other in parts):
            remedy = agent.reader.move_remedy(part.kind, part.name)
            flaw = f"{agent.kind} does not look there. {remedy}"
            kept.append(replace(part, flaw=flaw))
    return kept


def _is_inside_a_skill(path: str, layer: Tree) -> bool:
    above = trees.parents(posixpath.dirname(path))
    return any(f"{folder}/{SKILL_FILE}" in layer for folder in above)


def _is_for_a_subfolder(skill: str) -> bool:
    """Such a skill is loaded once the agent works in that folder of the project."""
    skills = any_text(all_places().skill_folders)
    return bool(re.fullmatch(rf"[^~].*/{skills}/[^/]+/SKILL\.md", skill))


def _stands_in_for(twin: Part, part: Part, agent: Agent) -> bool:
    if not (twin.is_twin_of(part) and twin.is_read_by(agent.kind)):
        return False
    # A rule for some paths does not stand in for instructions that are always sent.
    return part.kind != "instructions" or part.on_demand or not twin.on_demand


def _without_repeated_files(parts: list[Part]) -> list[Part]:
    """A plain file may also be imported, or be there twice through a link."""
    loaded = {part.name for part in parts if part.kind != "file"}
    name_by_text = {part.text: part.name for part in parts if part.kind == "file"}
    plain = set(name_by_text.values()) - loaded
    return [part for part in parts if part.kind != "file" or part.name in plain]


@dataclass(frozen=True)
class LayerFile:
    """A file that is meant for an agent, and who loads it."""

    path: str
    kind: FileKind
    readers: Readers
    owner: LayerReader  # in whose format it is written


def _classify(path: str, layer: Tree, agent: Agent) -> LayerFile | None:
    """None for a plain file."""
    kind = all_places().kind_of(path)
    if kind == "subagent" and posixpath.basename(path).lower() == "readme.md":
        return None
    if kind is None:
        misplaced = _misplaced_kind(path)
        return LayerFile(path, misplaced, NOBODY, LayerReader()) if misplaced else None
    known = known_agents()
    looking = [each for each in known if each.places.kind_of(path)]
    owner = agent if agent in looking else looking[0]
    looking = [each for each in looking if not each.reader.passes_over(path, layer)]
    readers = None if looking == known else frozenset(each.kind for each in looking)
    return LayerFile(path, kind, readers, owner.reader)


def _misplaced_kind(path: str) -> FileKind | None:
    """What a file was meant to be, if its name is nearly right and no agent looks there."""
    if posixpath.basename(path).lower() == SKILL_FILE.lower():
        return "skill"
    places = all_places()
    folders = any_text(("~", *places.folders))
    names = any_text((*places.main_instructions, "AGENT.md"))
    if re.fullmatch(rf"({folders}/)?{names}(\.txt)?", path, re.IGNORECASE):
        return "instructions"
    return None


def _parts_of(path: str, layer: Tree, agent: Agent) -> Iterator[Part]:
    file = _classify(path, layer, agent)
    if file is None:
        if path.endswith((".md", ".txt")) and layer[path].size < MAX_FILE_BYTES:
            yield Part("file", path, read_text(layer[path]), on_demand=True)
    elif file.kind == "settings":
        yield from _settings_parts(file, layer, agent)
    elif file.kind == "instructions":
        yield _instructions(file, layer, agent)
    else:
        yield _definition(file, layer, agent)


def _instructions(file: LayerFile, layer: Tree, agent: Agent) -> Part:
    written = read_text(layer[file.path])
    document = read_document(written, file.owner.repairs)
    return Part(
        kind="instructions",
        name=file.path,
        text=agent.reader.instruction_text(written),
        on_demand=file.owner.holds_back(file.kind, file.path, document, layer),
        readers=file.readers,
    )


def _definition(file: LayerFile, layer: Tree, agent: Agent) -> Part:
    """A skill, subagent or command."""
    entry = layer[file.path]
    document = file.owner.read_definition(file.path, entry, repairs_for(agent.kind))
    if file.kind == "skill":
        file_name = posixpath.basename(posixpath.dirname(file.path))
    else:
        file_name = posixpath.splitext(posixpath.basename(file.path))[0]
    if file.kind == "command":  # it is the user's to call
        on_demand = True
        flaw = ""
    else:
        on_demand = file.owner.holds_back(file.kind, file.path, document, layer)
        flaw = agent.reader.flaw(file.kind, document, entry.read())
    if file.kind == "skill":
        flaw = agent.reader.folder_flaw(file_name) or flaw
    written_name = " ".join(document.text("name").split())
    return Part(
        kind=file.kind,
        name=file.path,
        text=agent.reader.description(file.kind, document),
        body=document.body,
        labels=(file_name, written_name or file_name),
        on_demand=on_demand,
        readers=file.readers,
        flaw=flaw,
        document=document,
    )


def _settings_parts(file: LayerFile, layer: Tree, agent: Agent) -> Iterator[Part]:
    settings = read_settings(file.path, layer[file.path], file.owner.allows_comments)
    if settings is None:
        flaw = "it cannot be parsed. Correct its syntax"
        yield Part("settings", file.path, readers=file.readers, flaw=flaw)
        return

    def entry(kind: PartKind, label: str, setting: object) -> Part:
        name = f"{file.path}: {label}"
        return Part(
            kind, name, labels=(label,), readers=file.readers, setting=setting, file=file.path
        )

    for event, groups in _enabled(settings, ["hooks"]):
        yield replace(entry("hook", event, groups), on_demand=not is_sure_to_fire(event, groups))
    # Under any agent's key, so that one written for the wrong agent is reported as missing.
    for server, setting in _enabled(settings, all_places().server_keys):
        if isinstance(setting, dict):
            yield entry("mcp", server, setting)
    for plugin, _ in _enabled(settings, all_places().plugin_keys):
        yield replace(entry("plugin", plugin, None), flaw=NOT_INSTALLED)
    for name in file.owner.downloads(file.path, settings, layer):
        yield replace(entry("plugin", name, None), flaw=f"{agent.kind} {NOT_DOWNLOADED}")
    for defined in file.owner.definitions_in(file.path, settings, layer):
        is_held_back = file.owner.holds_back(defined.kind, defined.name, defined.document, layer)
        yield replace(
            entry(defined.kind, defined.name, None),
            text=defined.document.text("description"),
            body=defined.document.body,
            labels=(defined.name, defined.name),
            on_demand=defined.kind == "command" or is_held_back,
            document=defined.document,
        )
    for found in file.owner.instructions_in(file.path, settings, layer):
        yield Part(
            "instructions", found.path, found.text, labels=found.labels, readers=file.readers
        )


def _enabled(settings: Settings, keys: Sequence[str]) -> Iterator[tuple[str, Any]]:
    for key in keys:
        for label, entry in section(settings, key).items():
            is_disabled = isinstance(entry, dict) and entry.get("enabled") is False
            if entry and not is_disabled:
                yield label, entry


def _imported_parts(parts: Sequence[Part], layer: Tree, agent: Agent) -> list[Part]:
    """What the agent's instructions import, and what that imports."""
    importers = []
    for part in parts:
        if part.kind == "instructions" and part.is_read_by(agent.kind) and not part.labels:
            importers.append(part)
    seen = {part.name for part in parts if part.kind != "file" and part.is_read_by(agent.kind)}
    imported = []
    # A file that both import is always sent, so those that are always sent go first.
    for on_demand in (False, True):
        origins = [part.name for part in importers if part.on_demand == on_demand]
        for path, origin, hops in _follow_imports(origins, layer, seen):
            text = agent.reader.instruction_text(read_text(layer[path]))
            flaw = agent.reader.import_flaw(path, origin, hops)
            imported.append(Part("instructions", path, text, on_demand=on_demand, flaw=flaw))
    return imported


def _follow_imports(
    origins: Sequence[str], layer: Tree, seen: set[str]
) -> Iterator[tuple[str, str, int]]:
    """Each file not yet seen, the nearest first, with its origin and its distance from that."""
    queue = deque((origin, origin, 0) for origin in origins)
    while queue:
        importer, origin, hops = queue.popleft()
        for path in find_imports(importer, read_text(layer[importer]), layer):
            if path in layer and path not in seen:
                seen.add(path)
                queue.append((path, origin, hops + 1))
                yield path, origin, hops + 1
