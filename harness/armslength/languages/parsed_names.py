"""What the readers of names that have a tree-sitter grammar share."""

import bisect
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from functools import lru_cache

from tree_sitter import Language, Node, Parser

from armslength.languages.names import CaseTitle, Definition, NameReader, Uses

MAX_VALUE_LENGTH = 40  # a longer value is a body, and no part of a signature
COMMENT_MARK = re.compile(r"(?m)^\s*(/\*+|\*+/|\*|//[/!]?|#)[ \t]?|\*/\s*$")
MAY_START_A_COMMENT = re.compile(rb"#|/[/*]")
QUOTED = re.compile(r"""(?s)[A-Za-z]*(#*)("{3}|'{3}|["'`])(.*)\2\1""")


class ParsedNames(NameReader, ABC):
    """Reads a language's code with its parser."""

    string_types: tuple[str, ...]
    call_types: tuple[str, ...] = ()

    @abstractmethod
    def grammar(self, path: str) -> Language: ...

    @abstractmethod
    def defined_in(self, path: str, root: Node) -> Iterator[Definition]: ...

    @abstractmethod
    def note_use(self, node: Node, uses: Uses, own: set[str]) -> None:
        """Add what the node refers to. A name that the code binds for itself goes in `own`."""

    @abstractmethod
    def title_of(self, node: Node) -> CaseTitle | None:
        """If the node is a test."""

    def is_comment(self, node: Node) -> bool:
        return node.type.endswith("comment")

    def definitions(self, path: str, text: str) -> list[Definition]:
        return list(self.defined_in(path, _parse(self.grammar(path), text)))

    def uses(self, path: str, text: str, rows: Collection[int]) -> Uses:
        uses = Uses()
        own: set[str] = set()
        code_rows: set[int] = set()
        for node in self._nodes_on(path, text, rows):
            if node.type in self.string_types:
                uses.strings.append(unquoted(node))
                code_rows.update(range(node.start_point.row, node.end_point.row + 1))
            elif node.type in self.call_types:
                _note_call(node, uses)
            elif not node.named_child_count:
                code_rows.add(node.start_point.row)
            self.note_use(node, uses, own)
        uses.names -= own
        uses.members -= {name.removeprefix(".") for name in own if name.startswith(".")}
        lines = text.split("\n")
        uses.lines = [lines[row].strip() for row in sorted(code_rows.intersection(rows))]
        return uses

    def titles(self, path: str, text: str, rows: Collection[int]) -> list[CaseTitle]:
        starting = [n for n in self._nodes_on(path, text, rows) if n.start_point.row in rows]
        return list(filter(None, map(self.title_of, starting)))

    def _nodes_on(self, path: str, text: str, rows: Collection[int]) -> Iterator[Node]:
        """In the order of the text, without comments. The rest of the tree is not visited."""
        wanted = sorted(rows)
        waiting = [_parse(self.grammar(path), text)] if wanted else []
        while waiting:
            node = waiting.pop()
            first = bisect.bisect_left(wanted, node.start_point.row)
            if first == len(wanted) or wanted[first] > node.end_point.row:
                continue
            if not self.is_comment(node):
                yield node
                waiting += reversed(node.named_children)


@lru_cache(maxsize=16)  # a file is asked for its definitions, its uses and its titles in turn
def _parse(grammar: Language, text: str) -> Node:
    return Parser(grammar).parse(text.encode(errors="replace")).root_node


def _note_call(call: Node, uses: Uses) -> None:
    called = field_text(call, "function") or field_text(call, "constructor")
    arguments = call.child_by_field_name("arguments")
    if arguments:
        uses.note_call(called.rpartition(".")[2], arguments.named_child_count)


def source_of(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def field_text(node: Node, name: str) -> str:
    return source_of(node.child_by_field_name(name))


def children_of(node: Node, name: str) -> list[Node]:
    """The named children of one of its fields."""
    child = node.child_by_field_name(name)
    return child.named_children if child else []


def is_field(node: Node, name: str) -> bool:
    """Whether its parent has it in the field of that name."""
    return bool(node.parent and node in node.parent.children_by_field_name(name))


def parent_type(node: Node) -> str:
    return node.parent.type if node.parent else ""


def unquoted(string: Node) -> str:
    quoted = QUOTED.fullmatch(source_of(string))
    return quoted[3] if quoted else source_of(string)


def head_of(node: Node, body: Node | None) -> str:
    """Its text up to its body, on one line and without comments."""
    end = body.start_byte if body else node.end_byte
    text = bytearray((node.text or b"")[: end - node.start_byte])
    waiting = [node] if MAY_START_A_COMMENT.search(text) else []
    while waiting:
        inner = waiting.pop()
        if inner.start_byte >= end:
            continue
        if inner.type.endswith("comment"):
            place = slice(inner.start_byte - node.start_byte, inner.end_byte - node.start_byte)
            text[place] = b" " * len(text[place])
        else:
            waiting += inner.named_children
    line = " ".join(text.decode(errors="replace").split())
    return re.sub(r",? \)", ")", line.replace("( ", "(")).rstrip(" :=;,")


def head_with_value(node: Node, value: Node | None) -> str:
    """With its value if that is a short literal, as a default or a limit is."""
    text = source_of(value)
    is_literal = len(text) <= MAX_VALUE_LENGTH and not re.search(r"[(\n]", text)
    return head_of(node, None if is_literal else value)


def comment_above(node: Node) -> str:
    lines: list[str] = []
    below = node
    above = node.prev_named_sibling
    while above and above.end_point.row >= below.start_point.row - 1:
        if above.type.endswith("comment"):
            lines.insert(0, COMMENT_MARK.sub("", source_of(above)).rstrip("\n"))
        elif above.type not in ("attribute_item", "decorator"):
            break
        below = above
        above = above.prev_named_sibling
    return "\n".join(lines).strip()
