"""The items of a Rust file, and which of them exist only for its tests."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Literal

import tree_sitter_rust
from tree_sitter import Language, Node, Parser

# These match attributes from which all white space has been taken out.
TEST_FUNCTION = re.compile(
    rb"#\[(::)?(\w+::)*(test|\w+_test|test_case|test_matrix|rstest|quickcheck|proptest|bench)[(\]]"
)
ONLY_IN_TESTS = re.compile(rb"#!?\[cfg\((test|all\(([^()]*(\([^()]*\)[^()]*)*,)?test(,.*)?\))\)\]")
TEST_MODULE_NAME = re.compile(rb"(\w+_)?tests?")
OPENS_TEST_MODULE = re.compile(rb"(?m)^#\[cfg\(test\)\]\s*(?:#\[.*\s*)*(?:pub )?mod (\w+) \{")
COMMENTS = ("line_comment", "block_comment")
INNER = (b"//!", b"/*!", b"#!")

Scope = tuple[bytes, ...]  # what opens each module or `impl` around an item, the outermost first


@dataclass(frozen=True)
class RustItem:
    """An item with its attributes and the comments above it. A helper serves only the tests."""

    scope: Scope
    name: bytes  # with its kind. Two items of one scope with the same name clash
    role: Literal["source", "test", "helper"]
    start: int
    end: int
    attributes: tuple[bytes, ...] = ()

    @property
    def defines_macros(self) -> bool:
        """Only what comes later in the file can use them."""
        if self.name.startswith(b"macro_definition "):
            return True
        return any(attribute.startswith(b"#[macro_use") for attribute in self.attributes)


@dataclass
class RustOutline:
    """What one file holds."""

    items: list[RustItem] = field(default_factory=list)
    # For each scope, the first and the last offset at which an item can be added.
    bounds: dict[Scope, tuple[int, int]] = field(default_factory=dict)
    is_all_tests: bool = False  # it starts with #![cfg(test)]

    @property
    def for_tests(self) -> list[RustItem]:
        return [item for item in self.items if item.role != "source"]


@cache
def _grammar() -> Language:
    return Language(tree_sitter_rust.language())


def parsed(code: bytes) -> Node:
    return Parser(_grammar()).parse(code).root_node


@lru_cache(maxsize=64)  # one commit's new version of a file is another's old one
def outline_of(code: bytes) -> RustOutline:
    root = parsed(code)
    outline = RustOutline(is_all_tests=_says_only_in_tests(root))
    _read_scope(code, root, (), outline)
    if root.has_error:
        _add_unclosed_test_module(code, root, outline)
    return outline


def _read_scope(code: bytes, body: Node, scope: Scope, outline: RustOutline) -> None:
    first = body.start_byte + 1 if scope else 0
    last = body.end_byte - 1 if scope else len(code)
    for node in body.named_children:
        if text_of_node(node).startswith(INNER):
            first = node.end_byte
    outline.bounds.setdefault(scope, (first, last))

    for node, start, attributes in _with_attributes(code, body):
        role = _role(code, node, attributes)
        outline.items.append(RustItem(scope, _name(node), role, start, node.end_byte, attributes))
        inner = node.child_by_field_name("body")
        if inner and role == "source" and _can_hold_tests(node) and len(scope) < 20:
            _read_scope(code, inner, (*scope, _opening(code, node, inner, attributes)), outline)


def _with_attributes(code: bytes, body: Node) -> Iterator[tuple[Node, int, tuple[bytes, ...]]]:
    """Each item, where what belongs to it starts, and its attributes."""
    start = None
    attributes: list[bytes] = []
    previous_end = None
    for node in body.named_children:
        if node.type in COMMENTS and start is None and previous_end is not None:
            if b"\n" not in code[previous_end - 1 : node.start_byte]:
                continue  # it ends the line of the item before
        if text_of_node(node).startswith(INNER):
            start = None
            continue
        if start is None:
            start = node.start_byte
        if node.type == "attribute_item":
            attributes.append(_bare(node))
        elif node.type not in COMMENTS:
            if node.type != "empty_statement":
                yield node, start, tuple(attributes)
            start = None
            attributes = []
            previous_end = node.end_byte


def _role(
    code: bytes, node: Node, attributes: tuple[bytes, ...]
) -> Literal["source", "test", "helper"]:
    if node.type == "function_item" and any(map(TEST_FUNCTION.match, attributes)):
        return "test"
    if any(map(ONLY_IN_TESTS.fullmatch, attributes)):
        return "test" if node.type == "mod_item" else "helper"
    body = node.child_by_field_name("body")
    if node.type != "mod_item" or not body:
        return "source"
    if _says_only_in_tests(body):
        return "test"
    if TEST_MODULE_NAME.fullmatch(text_of_node(node.child_by_field_name("name"))):
        for _, _, inner_attributes in _with_attributes(code, body):
            if any(map(TEST_FUNCTION.match, inner_attributes)):
                return "test"
    return "source"


def _says_only_in_tests(body: Node) -> bool:
    inner = [node for node in body.named_children if node.type == "inner_attribute_item"]
    return any(ONLY_IN_TESTS.fullmatch(_bare(node)) for node in inner)


def _can_hold_tests(node: Node) -> bool:
    """A trait's `impl` must stay in one piece."""
    if node.type == "impl_item":
        return not node.child_by_field_name("trait")
    return node.type == "mod_item"


def _opening(code: bytes, node: Node, body: Node, attributes: tuple[bytes, ...]) -> bytes:
    """Without what an agent may change in passing, such as `pub` or a comment."""
    conditions = [attribute for attribute in attributes if attribute.startswith(b"#[cfg(")]
    if node.type == "mod_item":
        heading = b"mod " + text_of_node(node.child_by_field_name("name"))
    else:
        heading = b" ".join(code[node.start_byte : body.start_byte].split())
    return b" ".join([*conditions, heading])


def _name(node: Node) -> bytes:
    name = node.child_by_field_name("name") or node.child_by_field_name("argument")
    body = node.child_by_field_name("body")
    if name:
        own = _bare(name)
    elif body:
        own = b"".join(text_of_node(node)[: body.start_byte - node.start_byte].split())
    else:
        own = _bare(node)
    return node.type.encode() + b" " + own


def _add_unclosed_test_module(code: bytes, root: Node, outline: RustOutline) -> None:
    """One that the parser could not read is taken to reach to the end of the file."""
    for match in OPENS_TEST_MODULE.finditer(code):
        start = match.start()
        token = root.descendant_for_byte_range(start, start + 1)
        if not token or token.type != "#":  # it is in a string or a comment
            continue
        name = b"mod_item " + match[1]
        around = [item for item in outline.for_tests if item.start <= start < item.end]
        if any(item.end >= match.end() and item.role == "test" for item in around):
            continue
        outline.items = [item for item in outline.items if item.end <= start]
        outline.items.append(RustItem((), name, "test", start, len(code)))
        return


def text_of_node(node: Node | None) -> bytes:
    return (node and node.text) or b""


def _bare(node: Node) -> bytes:
    return b"".join(text_of_node(node).split())
