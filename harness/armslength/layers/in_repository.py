"""The layer that a repository holds, and the parts that it can be split into."""

import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

from markdown_it import MarkdownIt

from armslength import trees
from armslength.agents.front_matter import read_document
from armslength.agents.imports import find_imports, is_outside
from armslength.errors import InputError
from armslength.languages.common_files import CHANGELOG
from armslength.study.parsing import choices, decode
from armslength.trees import Entry, Tree, link_target

INSTRUCTIONS = r"(CLAUDE(\.local)?|AGENTS(\.override)?)\.md"
OWN = re.compile(rf"(.+/)?({INSTRUCTIONS}|\.(claude|codex|agents)(/.+)?)|\.mcp\.json")
# One person's permissions and keys, and other checkouts.
PRIVATE = re.compile(r"\.claude/(settings\.local\.json|worktrees/.*)|\.codex/auth\.json")
# Where a repository's ignored files still reach an agent.
AT_THE_ROOT = (
    "CLAUDE.md",
    "CLAUDE.local.md",
    "AGENTS.md",
    ".claude",
    ".codex",
    ".agents",
    ".mcp.json",
)
SETTINGS = re.compile(r"\.claude/settings\.json|\.mcp\.json|\.codex/(hooks\.json|config\.toml)")
SCRIPT = re.compile(r"[\w./-]+\.(?:sh|py|[cm]?js|ts|rb)\b")
SKILL = re.compile(r"\.(?:claude|codex|agents)/skills/([^/]+)(?:/.*)?")
WHOLE_FILE = re.compile(
    rf"\.(claude|codex)/(rules|agents|commands)/.+|.+/{INSTRUCTIONS}|{SETTINGS.pattern}"
)
BRIDGE = re.compile(r"@(\./)?AGENTS\.md\s*")


def _at(tree: Tree, path: str) -> dict[str, Entry]:
    return {p: entry for p, entry in tree.items() if p == path or p.startswith(f"{path}/")}


def own_files(tree: Tree) -> dict[str, Entry]:
    """What is there for agents alone, with what it links to. A README stays the project's."""
    found = {path: entry for path, entry in trees.files(tree).items() if OWN.fullmatch(path)}
    for path, entry in list(found.items()):
        if entry.kind == "link" and not re.search("README|CONTRIBUTING", link_target(path, entry)):
            found |= _at(tree, link_target(path, entry))
    return found


def find_layer(tree: Tree) -> tuple[Tree, list[str]]:
    """Its own files and those that they import or run; and notes on what is left out."""
    layer, notes, pending = {}, [], list(own_files(tree))
    while pending:
        if (path := pending.pop()) in layer or (entry := tree[path]).kind == "directory":
            continue
        if PRIVATE.fullmatch(path):
            if "worktrees" not in path:
                notes.append(f"{path} is personal, and is left out")
        elif entry.kind == "link" and not _at(tree, link_target(path, entry)):
            notes.append(f"{path} links to nothing in the repository, and is left out")
        else:
            layer[path] = entry
            for lost in _lost_imports(path, entry, tree):
                notes.append(f"{path} imports {lost}, which the repository does not have")
            for other in _referred(path, entry, tree):
                if entry.kind == "link" or not _is_the_projects(other, path, tree):
                    pending.append(other)
                else:
                    notes.append(f"{other} is the project's: each task has its own, uncounted here")
    return dict(sorted(layer.items())), list(dict.fromkeys(notes))


def _lost_imports(path: str, entry: Entry, tree: Tree) -> list[str]:
    """Those from outside the repository are named later, with all else that a trial lacks."""
    if entry.kind != "file" or not re.fullmatch(rf"(.+/)?{INSTRUCTIONS}", path):
        return []
    absent = [name for name in find_imports(path, _text(entry), tree) if name not in tree]
    return [name for name in absent if name.endswith(".md") and not is_outside(name)]


def _is_the_projects(path: str, referrer: str, tree: Tree) -> bool:
    """Today's copy of it could break an older fixture, or hold the answer to its task."""
    if OWN.fullmatch(path):
        return False
    if SETTINGS.fullmatch(referrer):
        return path.startswith(("src/", "lib/")) or f"{posixpath.dirname(path)}/__init__.py" in tree
    return not path.endswith((".md", ".mdc")) or bool("README" in path or CHANGELOG.search(path))


def _referred(path: str, entry: Entry, tree: Tree) -> list[str]:
    if entry.kind == "link":
        return list(_at(tree, link_target(path, entry)))
    named: list[str] = []
    if SETTINGS.fullmatch(path):
        lines = re.findall(r"(?s)(?:command|args)\b.{,300}?(?:\]|\"\s*[,}\n])", _text(entry))
        words = (word for line in lines for word in SCRIPT.findall(line))
        named = [
            posixpath.normpath(re.sub(r"^\w*(_DIR|_ROOT)?/" if "_DIR" in w else "^/", "", w))
            for w in words
        ]
    elif path.endswith(".md") and not SKILL.fullmatch(path):
        named = find_imports(path, _text(entry), tree)
    return [name for name in named if name in tree]


def _text(entry: Entry) -> str:
    return entry.read().decode("utf-8-sig", "replace")


@dataclass
class Piece:
    """A section, a skill, a rule, a subagent or a file of settings."""

    files: set[str] = field(default_factory=set)
    lines: dict[str, set[int]] = field(default_factory=dict)  # by file


def _lines(path: str, layer: Tree) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", decode(path, layer[path].read()))


def _sections(lines: list[str]) -> Iterator[tuple[str, range]]:
    """At the highest level that has several headings."""
    text = "".join(lines)
    first = read_document(text).header.count("\n")
    tokens = MarkdownIt().parse(text)
    headings = [
        (token.tag, token.map[0], title.content)
        for token, title in zip(tokens, tokens[1:], strict=False)
        if token.type == "heading_open" and token.map and not token.level and token.map[0] >= first
    ]
    levels = sorted(level for level, _, _ in headings)
    lowest = next((level for level in levels if levels.count(level) > 1), "h6")
    starts = [
        ("opening", first),
        *((title, at) for level, at, title in headings if level <= lowest),
    ]
    for (title, start), end in zip(
        starts, [*(at for _, at in starts[1:]), len(lines)], strict=True
    ):
        said = [line for line in lines[start:end] if line.strip() and not BRIDGE.fullmatch(line)]
        if len(said) > (title != "opening"):  # more than a heading
            yield " ".join(title.split()) or "untitled", range(start, end)


def split_layer(layer: Tree) -> dict[str, Piece]:
    """By name. What both agents have under one name is one piece."""
    pieces: dict[str, Piece] = {}
    for path, entry in trees.files(layer).items():
        target = link_target(path, entry) if entry.kind == "link" else path
        if re.fullmatch(rf"(\.claude/)?{INSTRUCTIONS}", path):
            lines = (
                _lines(target, layer) if target in layer and layer[target].kind == "file" else []
            )
            taken: list[str] = []
            for title, numbers in _sections(lines):
                taken.append(title)
                name = f"{title} ({taken.count(title)})" if taken.count(title) > 1 else title
                own = {number for number in numbers if not BRIDGE.fullmatch(lines[number])}
                pieces.setdefault(name, Piece()).lines[target] = own
        elif entry.kind == "link" and path.endswith("/skills"):
            for inner in trees.files(trees.subtree(layer, target)):
                if "/" in inner:
                    name = f"skill {inner.partition('/')[0]}"
                    pieces.setdefault(name, Piece()).files.add(f"{target}/{inner}")
        elif (skill := SKILL.fullmatch(path)) and (path.count("/") > 2 or entry.kind == "link"):
            pieces.setdefault(f"skill {skill[1]}", Piece()).files |= {path, *_at(layer, target)}
        elif WHOLE_FILE.fullmatch(path):
            pieces.setdefault(path, Piece()).files.add(path)
    return pieces


def find_piece(wanted: str, layer: Tree) -> tuple[str, Piece]:
    """By its name, or as any file or folder of the layer."""
    pieces = split_layer(layer)
    plain = wanted.rpartition("#")[2].strip().casefold()
    found = [name for name in pieces if wanted == name] or [
        name for name in pieces if name.casefold() in (plain, f"skill {plain}")
    ]
    if len(found) == 1:
        return found[0], pieces[found[0]]
    if not found and (files := _at(layer, posixpath.normpath(wanted))):
        return wanted, Piece(set(files))
    known = dict.fromkeys([*(found or pieces), *(path for path in layer if "/" not in path)])
    raise InputError(f"'{wanted}' is no one part of the layer. {choices(wanted, known)}")


def without(layer: Tree, pieces: Collection[Piece]) -> dict[str, Entry]:
    gone = {path for piece in pieces for path in piece.files}
    left = {path: entry for path, entry in trees.files(layer).items() if path not in gone}
    for path in {path for piece in pieces for path in piece.lines} - gone:
        cut = {number for piece in pieces for number in piece.lines.get(path, ())}
        text = "".join(line for n, line in enumerate(_lines(path, layer)) if n not in cut)
        text = text.replace("\n", "\r\n") if b"\r\n" in layer[path].read() else text
        left[path] = replace(Entry.of(text.encode()), mode=layer[path].mode)
    return {p: e for p, e in left.items() if e.kind != "link" or _at(left, link_target(p, e))}
