"""Splitting a layer into pieces that an arm can leave out."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

from markdown_it import MarkdownIt

from armslength import trees
from armslength.agents import all_places
from armslength.agents.front_matter import header_of
from armslength.agents.places import SHARED_INSTRUCTIONS, any_text
from armslength.errors import InputError
from armslength.layers.in_repository import entries_at, skill_name
from armslength.study.parsing import choices, decode
from armslength.text_search import text_of
from armslength.trees import Entry, Tree, link_target

# The line by which one agent's instructions import the shared ones. It stays in every arm.
BRIDGE = re.compile(rf"@(\./)?{re.escape(SHARED_INSTRUCTIONS)}\s*")
OPENING = "opening"  # the name of what comes before the first heading


@dataclass
class Piece:
    """A section, a skill, a rule, a subagent or a file of settings."""

    files: set[str] = field(default_factory=set)
    lines: dict[str, set[int]] = field(default_factory=dict)  # by file


@dataclass(frozen=True)
class Heading:
    """Where a section of a Markdown file starts."""

    title: str
    line: int
    level: int


def split_layer(layer: Tree) -> dict[str, Piece]:
    """By name. What several agents have under one name is one piece."""
    pieces: dict[str, Piece] = {}

    def piece(name: str) -> Piece:
        return pieces.setdefault(name, Piece())

    for path, entry in trees.files(layer).items():
        is_link = entry.kind == "link"
        target = link_target(path, entry) if is_link else path
        skill = skill_name(path)
        if _is_split_by_section(path):
            for name, numbers in _named_sections(target, layer):
                piece(name).lines[target] = numbers
        elif is_link and path.endswith("/skills"):
            for inner in trees.files(trees.subtree(layer, target)):
                if "/" in inner:
                    piece(f"skill {inner.partition('/')[0]}").files.add(f"{target}/{inner}")
        elif skill and (is_link or path.count("/") > 2):
            piece(f"skill {skill}").files.update([path, *entries_at(layer, target)])
        elif _is_one_piece(path):
            piece(path).files.add(path)
    return pieces


def find_piece(wanted: str, layer: Tree) -> tuple[str, Piece]:
    """By its name, or as any file or folder of the layer."""
    pieces = split_layer(layer)
    if wanted in pieces:
        return wanted, pieces[wanted]
    plain = wanted.rpartition("#")[2].strip().casefold()
    found = [name for name in pieces if name.casefold() in (plain, f"skill {plain}")]
    if len(found) == 1:
        return found[0], pieces[found[0]]
    files = entries_at(layer, posixpath.normpath(wanted))
    if files and not found:
        return wanted, Piece(set(files))
    at_the_top = [path for path in layer if "/" not in path]
    known = dict.fromkeys([*(found or pieces), *at_the_top])
    raise InputError(f"'{wanted}' does not name one part of the layer. {choices(wanted, known)}")


def without_pieces(layer: Tree, pieces: Collection[Piece]) -> dict[str, Entry]:
    gone: set[str] = set()
    cut_lines: dict[str, set[int]] = {}
    for piece in pieces:
        gone |= piece.files
        for path, numbers in piece.lines.items():
            cut_lines.setdefault(path, set()).update(numbers)
    left = {path: entry for path, entry in trees.files(layer).items() if path not in gone}
    for path, numbers in cut_lines.items():
        if path not in gone:
            left[path] = _without_lines(path, layer[path], numbers)
    kept = {}
    for path, entry in left.items():
        if entry.kind != "link" or entries_at(left, link_target(path, entry)):
            kept[path] = entry
    return kept


def piece_texts(layer: Tree, piece: Piece) -> dict[str, str]:
    """What it has of each file."""
    texts = {path: text_of(layer[path]) for path in sorted(piece.files)}
    for path, numbers in piece.lines.items():
        lines = _lines(path, layer[path])
        texts[path] = "".join(lines[number] for number in sorted(numbers))
    return texts


def _is_split_by_section(path: str) -> bool:
    """Whether it holds the instructions for the whole project."""
    places = all_places()
    is_at_the_top = posixpath.dirname(path) in ("", *places.own_folders)
    return is_at_the_top and places.is_instruction_file(path)


def _is_one_piece(path: str) -> bool:
    places = all_places()
    if places.is_instruction_file(path) or places.kind_of(path) == "settings":
        return True
    return bool(re.fullmatch(rf"{any_text(places.own_folders)}/(rules|agents|commands)/.+", path))


def _lines(path: str, entry: Entry) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", decode(path, entry.read()))


def _without_lines(path: str, entry: Entry, numbers: set[int]) -> Entry:
    text = "".join(line for number, line in enumerate(_lines(path, entry)) if number not in numbers)
    if b"\r\n" in entry.read():
        text = text.replace("\n", "\r\n")
    return replace(Entry.of(text.encode()), mode=entry.mode)


def _named_sections(path: str, layer: Tree) -> Iterator[tuple[str, set[int]]]:
    """The numbers of each section's lines. A title that is repeated gets a number."""
    if path not in layer or layer[path].kind != "file":
        return
    lines = _lines(path, layer[path])
    seen: Counter[str] = Counter()
    end_of_file = Heading("", len(lines), level=0)
    for heading, following in pairwise([*_section_starts("".join(lines)), end_of_file]):
        span = range(heading.line, following.line)
        numbers = {number for number in span if not BRIDGE.fullmatch(lines[number])}
        with_text = [number for number in numbers if lines[number].strip()]
        heading_lines = 0 if heading.title == OPENING else 1
        if len(with_text) <= heading_lines:
            continue
        title = " ".join(heading.title.split()) or "untitled"
        seen[title] += 1
        name = title if seen[title] == 1 else f"{title} ({seen[title]})"
        yield name, numbers


def _section_starts(text: str) -> list[Heading]:
    """The opening, and the headings down to the highest level that has several."""
    first_line = header_of(text).count("\n")
    headings = []
    for token, title in pairwise(MarkdownIt().parse(text)):
        is_heading = token.type == "heading_open" and token.level == 0
        if is_heading and token.map and token.map[0] >= first_line:
            headings.append(Heading(title.content, token.map[0], level=int(token.tag[1])))
    counts = Counter(heading.level for heading in headings)
    deepest = min((level for level in counts if counts[level] > 1), default=6)
    starts = [heading for heading in headings if heading.level <= deepest]
    return [Heading(OPENING, first_line, level=0), *starts]
