"""Reading the nodes of a tree-sitter tree, in any language."""

import re

from tree_sitter import Node

MAX_VALUE_LENGTH = 40  # a longer value is a body, and no part of a signature
COMMENT_MARK = re.compile(r"(?m)^\s*(/\*+|\*+/|\*|//[/!]?|#)[ \t]?|\*/\s*$")
MAY_START_A_COMMENT = re.compile(rb"#|/[/*]")
QUOTED = re.compile(r"""(?s)[A-Za-z]*(#*)("{3}|'{3}|["'`])(.*)\2\1""")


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
