"""The parts of a layer, as each agent finds them."""

import json
import posixpath
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, Literal

import yaml

from armslength import trees
from armslength.study.model import Arm, TreeStore
from armslength.trees import Tree

Kind = Literal[
    "prompt", "instructions", "skill", "subagent", "command", "hook", "mcp", "settings", "file"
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
FRONT_MATTER = re.compile(r"\A---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
CODE = re.compile(r"```.*?```|`[^`\n]*`|<!--.*?-->", re.DOTALL)
FIRST_HOOKS = ("SessionStart", "UserPromptSubmit")


@dataclass(frozen=True)
class Part:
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


def find_parts(files: Tree, home: Tree, agent: str) -> list[Part]:
    """What should reach this agent. A twin of one of them for the other agent is left out."""
    layer = _follow_links({**trees.files(files), **trees.files(trees.under("~", home))})
    parts = [part for path in layer for part in _parts_of(path, layer)]
    for part in parts:  # it grows, since imports import
        if part.kind == "instructions" and agent == "claude" and part.reader != "codex":
            known = {other.name for other in parts if other.kind != "file"}
            parts += [new for new in _imports(part, layer) if new.name not in known]
    imported = {part.name for part in parts if part.kind != "file"}
    files_seen = {
        part.text: part.name for part in parts if part.kind == "file"
    }  # links double them
    parts = [
        part
        for part in parts
        if part.kind != "file" or (part.name not in imported and files_seen[part.text] == part.name)
    ]
    mentions = "\n".join(part.text for part in parts if part.kind == "instructions")
    kept = []
    for part in parts:
        twins = [
            other
            for other in parts
            if (other.kind, other.labels[:1]) == (part.kind, part.labels[:1])
            and other.reader in (None, agent)
            and other.on_demand <= part.on_demand
        ]
        if part.reader in (None, agent) or (agent == "command" and part.reader):
            kept.append(part)
        elif part.kind == "skill" and (posixpath.dirname(part.name) or part.name) in mentions:
            kept.append(replace(part, on_demand=True))  # the instructions point to it
        elif not twins:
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


def _follow_links(layer: dict[str, trees.Entry]) -> Tree:
    for path, entry in list(layer.items()):
        if entry.kind == "link":
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), _text(entry)))
            layer |= {path: layer[target]} if target in layer else {}
            layer |= trees.under(path, trees.subtree(layer, target)) if target not in layer else {}
    return {path: entry for path, entry in layer.items() if entry.kind == "file"}


def _text(entry: trees.Entry) -> str:
    return entry.read().decode("utf-8-sig", "replace").replace("\r\n", "\n")


def _parts_of(path: str, layer: Tree) -> Iterator[Part]:
    found = [
        (kind, agent)
        for agent, places in {**PLACES, "": MISPLACED}.items()
        for kind, pattern in places.items()
        if re.fullmatch(pattern, path)
    ]
    if not found:
        if path.endswith((".md", ".txt")) and layer[path].size < 1 << 20:
            yield Part("file", path, _text(layer[path]), on_demand=True)
        return
    (kind, reader), text = found[0], _text(layer[path])
    if kind == "settings":
        yield from _settings(path, text, reader)
        return
    fields, body = _front_matter(path, text)
    conditional = reader == "claude" and bool({"paths", "disable-model-invocation"} & set(fields))
    if kind == "instructions":
        both = path == "AGENTS.md"
        yield Part(kind, path, body, on_demand=conditional, reader=None if both else reader)
        return
    own_name = posixpath.basename(posixpath.dirname(path) if kind == "skill" else path)
    labels = (posixpath.splitext(own_name)[0], str(fields.get("name") or own_name))
    if kind == "command":  # it is the user's to call, and only its description is always sent
        yield Part(kind, path, str(fields.get("description") or ""), body, labels, True, reader)
        return
    flaw = "" if fields.get("description") else "give it front matter with a name and a description"
    if layer[path].read().startswith(b"\xef\xbb\xbf"):
        flaw = "it starts with a BOM. Save it as UTF-8 without one"
    description = str(fields.get("description") or "")
    yield Part(kind, path, description, body, labels, conditional, reader, flaw)


def _front_matter(path: str, text: str) -> tuple[dict[str, Any], str]:
    if path.endswith(".toml"):
        fields = _parse(path, text) or {}
        return fields, str(fields.get("developer_instructions", ""))
    if not (match := FRONT_MATTER.match(text)):
        return {}, text
    try:
        parsed = yaml.safe_load(match[1])
    except (yaml.YAMLError, ValueError):  # both agents forgive a colon in a description
        parsed = dict(re.findall(r"(?m)^([\w-]+): *(.+)", match[1]))
    fields = parsed if isinstance(parsed, dict) else {}
    return {key: value for key, value in fields.items() if value}, text[match.end() :]


def _parse(path: str, text: str) -> dict[str, Any] | None:
    try:
        return dict(tomllib.loads(text) if path.endswith(".toml") else json.loads(text))
    except (ValueError, TypeError):
        return None


def _settings(path: str, text: str, reader: str) -> Iterator[Part]:
    if (settings := _parse(path, text)) is None:
        yield Part("settings", path, reader=reader, flaw="it cannot be parsed. Correct its syntax")
        return
    sections: dict[str, Kind] = {"hooks": "hook", "mcpServers": "mcp", "mcp_servers": "mcp"}
    for section, kind in sections.items():
        entries = settings.get(section)
        for label, entry in entries.items() if isinstance(entries, dict) else ():
            always = kind == "mcp" or (label in FIRST_HOOKS and "matcher" not in str(entry))
            if entry and not (isinstance(entry, dict) and entry.get("enabled") is False):
                yield Part(kind, f"{path}: {label}", "", "", (label,), not always, reader)
    if instructions := settings.get("developer_instructions"):
        yield Part("instructions", path, str(instructions), reader=reader)


def _imports(part: Part, layer: Tree) -> Iterator[Part]:
    for target in dict.fromkeys(re.findall(r"(?<!\S)@([\w.~/-]*\w)", CODE.sub("", part.text))):
        folder = "" if target.startswith("~/") else posixpath.dirname(part.name)
        if (path := posixpath.normpath(posixpath.join(folder, target))) in layer:
            body = _front_matter("", _text(layer[path]))[1]
            yield Part("instructions", path, body, on_demand=part.on_demand)


def is_accepted(part: Part, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(part.name, pattern) for pattern in patterns)
