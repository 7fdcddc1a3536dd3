"""The parts of a layer, as each agent finds them."""

import json
import posixpath
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, Literal

from armslength import trees
from armslength.agents.front_matter import Document, read_document
from armslength.agents.imports import (
    COMMENT,
    MAX_HOPS,
    find_imports,
    is_outside,
    without_comments,
)
from armslength.agents.loading import folder_flaw, is_conditional, listed_description, loading_flaw
from armslength.study.model import Arm, TreeStore
from armslength.trees import Tree

Kind = Literal[
    "prompt",
    "instructions",
    "skill",
    "subagent",
    "command",
    "hook",
    "mcp",
    "plugin",
    "settings",
    "file",
]
# Where each agent looks. A path that starts with ~/ is in its HOME.
PLACES: Mapping[str, Mapping[Kind, str]] = {
    "claude": {
        "instructions": r"CLAUDE(\.local)?\.md|AGENTS\.md|(~/)?\.claude/(CLAUDE|rules/.+)\.md",
        "skill": r"(~/)?\.claude/skills/[^/]+/SKILL\.md",
        "subagent": r"(~/)?\.claude/agents/.+\.md",
        "command": r"(~/)?\.claude/commands/.+\.md",
        "settings": r"(~/)?\.claude/settings(\.local)?\.json|\.mcp\.json",
    },
    "codex": {
        "instructions": r"(~/\.codex/)?AGENTS(\.override)?\.md",
        "skill": r"(~/)?\.(agents|codex)/skills/.+/SKILL\.md",
        "subagent": r"(~/)?\.codex/agents/.+\.toml",
        "settings": r"(~/)?\.codex/(hooks\.json|config\.toml)",
    },
}
MISPLACED: Mapping[Kind, str] = {
    "instructions": r"(?i)(~/|\.(claude|codex|agents)/)?(CLAUDE|AGENTS?)\.md(\.txt)?",
    "skill": r"(?i)(.*/)?SKILL\.md",
}
SKILL_OF_A_FOLDER = r"[^~].*/\.(claude|codex|agents)/skills/[^/]+/SKILL\.md"  # for work in there
FIRST_HOOKS = ("SessionStart", "UserPromptSubmit")
MAX_FILE_BYTES = 1 << 20
NO_PLUGINS = (
    "a trial starts with no plugins installed. Copy the plugin's skills, subagents and hooks "
    "into the layer"
)


@dataclass(frozen=True)
class Part:
    """One thing in a layer that an agent loads, or should."""

    kind: Kind
    name: str
    text: str = ""  # what is sent with each request, or for a file when it is read
    body: str = ""  # what is sent when a skill or subagent is used
    labels: tuple[str, ...] = ()  # what the agent calls it
    on_demand: bool = False
    reader: str | None = None  # the one agent that looks here; "" if neither does
    flaw: str = ""  # why it may not load, and the remedy


def is_agent_file(path: str) -> bool:
    patterns = (pattern for places in PLACES.values() for pattern in places.values())
    return any(re.fullmatch(pattern, path) for pattern in patterns)


def is_accepted(part: Part, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(part.name, pattern) for pattern in patterns)


def find_parts(files: Tree, home: Tree, agent: str) -> list[Part]:
    """What should reach this agent. A twin of one of them for the other agent is left out."""
    layer = layer_files(files, home)
    parts = [part for path in layer for part in _parts_of(path, layer, agent)]
    if agent == "claude":
        parts += _imported_parts(parts, layer)
    parts = _without_repeated_files(parts)
    mentions = "\n".join(part.text for part in parts if part.kind == "instructions")
    kept = []
    for part in parts:
        if part.reader in (None, agent) or (agent == "command" and part.reader):
            kept.append(part)
        elif part.kind == "skill" and (posixpath.dirname(part.name) or part.name) in mentions:
            kept.append(replace(part, on_demand=True))  # the instructions point to it
        elif part.kind == "skill" and _is_inside_a_skill(part.name, layer):
            continue  # a template or an example
        elif part.kind == "skill" and re.fullmatch(SKILL_OF_A_FOLDER, part.name):
            kept.append(replace(part, on_demand=True))
        elif not any(_stands_in_for(other, part, agent) for other in parts):
            flaw = f"{agent} does not look there. Move it: docs/studies.md lists the places"
            kept.append(replace(part, flaw=flaw))
    return kept


def sent_parts(files: Tree, home: Tree, agent: str) -> list[Part]:
    """Those whose text is in each request."""
    parts = find_parts(files, home, agent)
    return [part for part in parts if part.text and not (part.on_demand or part.flaw)]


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


def read_text(entry: trees.Entry) -> str:
    return entry.read().decode("utf-8-sig", "replace").replace("\r\n", "\n")


def read_settings(path: str, layer: Tree) -> dict[str, Any] | None:
    """A file of JSON or TOML. None if it cannot be parsed."""
    text = read_text(layer[path])
    try:
        table = tomllib.loads(text) if path.endswith(".toml") else json.loads(text or "{}")
    except (ValueError, RecursionError):
        return None
    return table if isinstance(table, dict) else None


def section(settings: Mapping[str, Any], key: str) -> dict[str, Any]:
    """Empty if the settings have something else than a table there."""
    table = settings.get(key)
    return table if isinstance(table, dict) else {}


def read_definition(path: str, layer: Tree, agent: str | None) -> Document:
    """A skill, subagent or command. codex's subagents are TOML."""
    if not path.endswith(".toml"):
        return read_document(read_text(layer[path]), agent)
    fields = read_settings(path, layer)
    if fields is None:
        return Document("", error="it is not valid TOML. Correct its syntax")
    return Document(str(fields.get("developer_instructions", "")), fields=fields)


def _is_inside_a_skill(path: str, layer: Tree) -> bool:
    above = trees.parents(posixpath.dirname(path))
    return any(f"{folder}/SKILL.md" in layer for folder in above)


def _stands_in_for(twin: Part, part: Part, agent: str) -> bool:
    if (twin.kind, twin.labels[:1]) != (part.kind, part.labels[:1]):
        return False
    if twin.reader not in (None, agent):
        return False
    # A rule for some paths does not stand in for instructions that are always sent.
    return part.kind != "instructions" or part.on_demand or not twin.on_demand


def _without_repeated_files(parts: list[Part]) -> list[Part]:
    """A plain file may also be imported, or be there twice through a link."""
    loaded = {part.name for part in parts if part.kind != "file"}
    name_by_text = {part.text: part.name for part in parts if part.kind == "file"}
    plain = set(name_by_text.values()) - loaded
    return [part for part in parts if part.kind != "file" or part.name in plain]


def _place_of(path: str) -> tuple[Kind, str]:
    """What a file is by its path, and which agent looks there."""
    if re.fullmatch(r"(?i)(~/)?\.claude/agents/(.+/)?README\.md", path):
        return "file", ""
    for reader, places in {**PLACES, "": MISPLACED}.items():
        for kind, pattern in places.items():
            if re.fullmatch(pattern, path):
                return kind, reader
    return "file", ""


def _parts_of(path: str, layer: Tree, agent: str) -> Iterator[Part]:
    kind, reader = _place_of(path)
    if kind == "settings":
        yield from _settings_parts(path, layer, reader)
    elif kind == "instructions":
        yield _instructions(path, layer, reader, agent)
    elif kind != "file":
        yield _definition(kind, path, layer, reader, agent)
    elif path.endswith((".md", ".txt")) and layer[path].size < MAX_FILE_BYTES:
        yield Part("file", path, read_text(layer[path]), on_demand=True)


def _instructions(path: str, layer: Tree, reader: str, agent: str) -> Part:
    written = read_text(layer[path])
    document = read_document(written, "claude")
    if agent == "codex":
        text = written
    elif agent == "claude":
        text = without_comments(document.body)
    else:  # another agent may drop any comment
        text = COMMENT.sub("\n", document.body)
    on_demand = "/rules/" in path and is_conditional(document)
    is_for_both = path == "AGENTS.md"
    return Part(
        "instructions", path, text, on_demand=on_demand, reader=None if is_for_both else reader
    )


def _definition(kind: Kind, path: str, layer: Tree, reader: str, agent: str) -> Part:
    document = read_definition(path, layer, agent)
    if kind == "skill":
        own_name = posixpath.basename(posixpath.dirname(path))
    else:
        own_name = posixpath.splitext(posixpath.basename(path))[0]
    if kind == "command":  # it is the user's to call
        on_demand = True
    elif kind == "skill" and reader == "claude":
        on_demand = is_conditional(document) or document.is_on("disable-model-invocation")
    else:
        on_demand = kind == "skill" and reader == "codex" and _is_by_name_only(path, layer)
    flaw = "" if kind == "command" else loading_flaw(document, layer[path].read(), kind, agent)
    if (agent, kind) == ("claude", "skill"):
        flaw = folder_flaw(own_name) or flaw
    return Part(
        kind,
        path,
        text=listed_description(document, agent, is_skill=kind != "subagent"),
        body=document.body,
        labels=(own_name, " ".join(document.text("name").split()) or own_name),
        on_demand=on_demand,
        reader=reader,
        flaw=flaw,
    )


def codex_metadata(skill: str, layer: Tree) -> Mapping[str, Any]:
    """The fields of the skill's agents/openai.yaml, if it has one."""
    path = posixpath.join(posixpath.dirname(skill), "agents/openai.yaml")
    if path not in layer:
        return {}
    text = read_text(layer[path]).removeprefix("---\n")
    return read_document(f"---\n{text}\n---\n", "codex").fields


def _is_by_name_only(skill: str, layer: Tree) -> bool:
    policy = section(codex_metadata(skill, layer), "policy")
    return policy.get("allow_implicit_invocation") is False


def _settings_parts(path: str, layer: Tree, reader: str) -> Iterator[Part]:
    settings = read_settings(path, layer)
    if settings is None:
        yield Part("settings", path, reader=reader, flaw="it cannot be parsed. Correct its syntax")
        return
    for event, groups in _enabled(settings, "hooks"):
        is_certain = event in FIRST_HOOKS and _fires_at_startup(event, groups)
        name = f"{path}: {event}"
        yield Part("hook", name, labels=(event,), on_demand=not is_certain, reader=reader)
    for server, _ in _enabled(settings, "mcpServers", "mcp_servers"):
        yield Part("mcp", f"{path}: {server}", labels=(server,), reader=reader)
    for plugin, _ in _enabled(settings, "enabledPlugins", "plugins"):
        yield Part("plugin", f"{path}: {plugin}", labels=(plugin,), reader=reader, flaw=NO_PLUGINS)
    if instructions := settings.get("developer_instructions"):
        yield Part("instructions", path, str(instructions), reader=reader)
    if style := settings.get("outputStyle"):
        yield from _output_style(str(style), layer)


def _enabled(settings: Mapping[str, Any], *keys: str) -> Iterator[tuple[str, Any]]:
    for key in keys:
        for label, entry in section(settings, key).items():
            is_disabled = isinstance(entry, dict) and entry.get("enabled") is False
            if entry and not is_disabled:
                yield label, entry


def _fires_at_startup(event: str, groups: object) -> bool:
    if not isinstance(groups, list):
        return True  # it is malformed, and should be reported
    for group in groups:
        matcher = str(group.get("matcher") or "*") if isinstance(group, dict) else "*"
        if event != "SessionStart" or {"*", "startup"} & set(matcher.split("|")):
            return True
    return False


def _output_style(name: str, layer: Tree) -> Iterator[Part]:
    for path in layer:
        if style := re.fullmatch(r"(?:~/)?\.claude/output-styles/([^/]+)\.md", path):
            document = read_definition(path, layer, "claude")
            if name == (document.text("name") or style[1]):
                yield Part("instructions", path, document.body, labels=(name,), reader="claude")


def _imported_parts(parts: list[Part], layer: Tree) -> list[Part]:
    """What claude's instructions import, and what that imports."""
    importers = [
        part
        for part in parts
        if part.kind == "instructions" and part.reader in (None, "claude") and not part.labels
    ]
    known = {part.name for part in parts if part.kind != "file"}
    imported = []
    # A file that both import is always sent, so those that are always sent go first.
    for on_demand in (False, True):
        level = [(part, part.name) for part in importers if part.on_demand == on_demand]
        hops = 0
        while level:
            hops += 1
            next_level = []
            for importer, origin in level:
                for path in find_imports(importer.name, read_text(layer[importer.name]), layer):
                    if path in known or path not in layer:
                        continue
                    known.add(path)
                    text = without_comments(read_document(read_text(layer[path])).body)
                    flaw = _import_flaw(path, origin, hops)
                    part = Part("instructions", path, text, on_demand=on_demand, flaw=flaw)
                    imported.append(part)
                    next_level.append((part, origin))
            level = next_level
    return imported


def _import_flaw(path: str, origin: str, hops: int) -> str:
    if hops > MAX_HOPS:
        return f"claude follows {MAX_HOPS} imports in a row, and no more. Import it earlier"
    if path.lower().endswith((".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf")):
        return "claude imports only text. Name it without the @"
    if is_outside(path) and not is_outside(origin):
        return "a project's instructions cannot import from outside it. Move it into the project"
    return ""
