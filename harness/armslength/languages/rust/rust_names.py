"""The names in Rust code."""

import re
from collections.abc import Iterator
from functools import cache

import tree_sitter_rust
from tree_sitter import Language, Node

from armslength.languages.names import CaseTitle, Definition, Uses
from armslength.languages.nodes import (
    children_of,
    comment_above,
    field_text,
    head_of,
    head_with_value,
    is_field,
    parent_type,
    source_of,
)
from armslength.languages.parsed_names import ParsedNames

FUNCTIONS = ("function_item", "function_signature_item")
TYPES = ("struct_item", "enum_item", "union_item", "trait_item")
VALUES = ("const_item", "static_item", "type_item", "field_declaration", "enum_variant")
TEST_ATTRIBUTE = re.compile(r"#\[(\w+::)*\w*test\b")
ASSERTION = re.compile(r"(\w+::)*(\w*assert\w*|\w*snapshot)[!(]")


@cache
def _grammar() -> Language:
    return Language(tree_sitter_rust.language())


class RustNames(ParsedNames):
    """A macro's arguments are only tokens, so a name's neighbours tell how it is used."""

    checks_types = True
    string_types = ("string_literal", "raw_string_literal")

    def grammar(self, path: str) -> Language:
        return _grammar()

    def defined_in(self, path: str, root: Node) -> Iterator[Definition]:
        return _definitions(root, "", is_open=False)

    def note_use(self, node: Node, uses: Uses, own: set[str]) -> None:
        if not node.type.endswith("identifier") or node.named_child_count:
            return
        name = source_of(node)
        before = source_of(node.prev_sibling) if node.prev_sibling else ""
        after = node.next_sibling.type if node.next_sibling else ""
        if parent_type(node) == "field_declaration" and is_field(node, "name"):
            own.add(f".{name}")
        elif before == "fn" and parent_type(node) == "token_tree":  # a macro defines it
            uses.keys.add(name)
        elif _implements_a_trait(node):
            uses.members.add(name)
        elif _is_declared(node):
            own.add(name)
        elif "field" in node.type or before == "." or after == ":":
            uses.members.add(name)
        else:
            uses.names.add(name)
            if before == "::" or parent_type(node) == "shorthand_field_initializer":
                uses.members.add(name)

    def is_assertion(self, statement: Node) -> bool:
        return bool(ASSERTION.match(source_of(statement)))

    def title_of(self, node: Node) -> CaseTitle | None:
        if node.type != "function_item" or not any(map(TEST_ATTRIBUTE.match, _attributes(node))):
            return None
        return CaseTitle(field_text(node, "name").removeprefix("test_"), comment_above(node))


def _definitions(scope: Node, owner: str, is_open: bool) -> Iterator[Definition]:
    """`is_open`: members are as public as their owner, as an enum's and a trait's are."""
    for node in scope.named_children:
        body = node.child_by_field_name("body")
        if node.type == "impl_item" and body:
            type_name = field_text(node, "type").partition("<")[0]
            yield from _definitions(body, type_name, bool(field_text(node, "trait")))
        elif node.type == "mod_item" and body:
            yield from _definitions(body, "", is_open=False)
        elif node.type == "use_declaration" and source_of(node).startswith("pub "):
            for name in re.findall(r"(\w+)\s*[,;}]", source_of(node)):
                yield Definition(name, name)
        elif node.type in (*FUNCTIONS, *TYPES, *VALUES):
            definition = _definition(node, owner, is_open)
            yield definition
            if body and node.type in (*TYPES, "enum_variant"):
                has_open_members = node.type not in ("struct_item", "union_item")
                yield from _definitions(body, definition.name, has_open_members)


def _definition(node: Node, owner: str, is_open: bool) -> Definition:
    body = node.child_by_field_name("body")
    parameters: tuple[str, ...] = ()
    if node.type in FUNCTIONS:
        types = [field_text(each, "type") for each in children_of(node, "parameters")]
        parameters = (*filter(None, types), field_text(node, "return_type"))
    if node.type in VALUES or source_of(body).startswith("("):
        signature = head_with_value(node, node.child_by_field_name("value"))
    else:
        signature = head_of(node, body)
    # Tests need a type's derived traits in order to compare it.
    derives = [each for each in _attributes(node) if each.startswith("#[derive")]
    return Definition(
        name=field_text(node, "name"),
        signature=" ".join([*derives, signature]),
        owner=owner,
        is_private=not (is_open or signature.startswith("pub ")),
        parameters=parameters,
        documentation=comment_above(node),
    )


def _attributes(item: Node) -> list[str]:
    attributes = []
    above = item.prev_named_sibling
    while above and above.type in ("attribute_item", "line_comment"):
        if above.type == "attribute_item":
            attributes.append(head_of(above, None))
        above = above.prev_named_sibling
    return attributes


def _implements_a_trait(name: Node) -> bool:
    function = name.parent
    if not function or function.type != "function_item" or not is_field(name, "name"):
        return False
    block = function.parent.parent if function.parent else None
    return bool(block and block.type == "impl_item" and field_text(block, "trait"))


def _is_declared(name: Node) -> bool:
    if parent_type(name).endswith("_item"):
        return is_field(name, "name")
    is_bound = is_field(name, "pattern") or parent_type(name) in (
        "closure_parameters",
        "tuple_pattern",
    )
    return name.type == "identifier" and is_bound
