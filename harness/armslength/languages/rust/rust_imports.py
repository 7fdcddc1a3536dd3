"""The imports that a test module takes from its file through `use super::*`.

Another fix may not need them, so a hidden test module gets its own.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from armslength.languages.rust.rust_items import outline_of, parsed, text_of_node

OWN_CRATE = (b"crate", b"self", b"super")
IMPORTS_ITS_FILE = re.compile(rb"use\s+super::\*")


@dataclass(frozen=True)
class RustImport:
    """One name that a `use` brings in."""

    path: tuple[bytes, ...]
    name: bytes

    def spelled(self, is_named: bool) -> bytes:
        """With no name, a trait still gives its methods."""
        path = b"::".join(self.path)
        if not is_named:
            return path + b" as _"
        return path if self.name == self.path[-1] else path + b" as " + self.name


def with_imports_in_tests(code: bytes) -> bytes:
    """Only those of other crates: where the project's own items are is up to the fix."""
    root = parsed(code)
    items = {item.end: item for item in outline_of(code).items if not item.scope}
    own_names = {*OWN_CRATE, *_defined_in(root)}
    imports: list[RustImport] = []
    bodies = []
    for node in root.named_children:
        item = items.get(node.end_byte)
        body = node.child_by_field_name("body")
        if item and item.role == "source" and not item.attributes:
            imports += _imports_of(node)
        elif item and item.role == "test" and node.type == "mod_item" and body:
            bodies.append(body)
    own_names |= {each.name for each in imports if each.path[0] in own_names}
    imports = [each for each in imports if each.path[0] not in own_names]
    for body in reversed(bodies):
        place = body.end_byte - 1
        code = code[:place] + _declaration(imports, body) + code[place:]
    return code


def _declaration(imports: list[RustImport], body: Node) -> bytes:
    tests = text_of_node(body)
    if not IMPORTS_ITS_FILE.search(tests):
        return b""
    taken = set(_defined_in(body))
    for node in body.named_children:
        taken.update(each.name for each in _imports_of(node))
    words = set(re.findall(rb"\w+", tests)) - {b"_"}
    wanted = []
    for each in imports:
        may_be_trait = each.path[-1][:1].isupper()
        if each.name not in taken and (each.name in words or may_be_trait):
            wanted.append(each.spelled(is_named=each.name in words))
    if not wanted:
        return b""
    return b"    #[allow(unused_imports)]\n    use {" + b", ".join(wanted) + b"};\n"


def _defined_in(body: Node) -> list[bytes]:
    return [text_of_node(node.child_by_field_name("name")) for node in body.named_children]


def _imports_of(node: Node) -> Iterator[RustImport]:
    argument = node.child_by_field_name("argument")
    if node.type == "use_declaration" and argument:
        yield from _flattened(argument, ())


def _flattened(node: Node, prefix: tuple[bytes, ...]) -> Iterator[RustImport]:
    """Without globs."""
    inner = node.child_by_field_name("list")
    if node.type == "use_list":
        for child in node.named_children:
            yield from _flattened(child, prefix)
    elif inner:
        yield from _flattened(inner, prefix + _segments(node.child_by_field_name("path")))
    elif node.type == "use_as_clause":
        path = prefix + _segments(node.child_by_field_name("path"))
        yield _import(path, text_of_node(node.child_by_field_name("alias")))
    elif node.type in ("identifier", "scoped_identifier", "self"):
        yield _import(prefix + _segments(node), b"")


def _import(path: tuple[bytes, ...], alias: bytes) -> RustImport:
    if len(path) > 1 and path[-1] == b"self":
        path = path[:-1]
    return RustImport(path, alias or path[-1])


def _segments(node: Node | None) -> tuple[bytes, ...]:
    return tuple(b"".join(text_of_node(node).split()).split(b"::")) if node else ()
