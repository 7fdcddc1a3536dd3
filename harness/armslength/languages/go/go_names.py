"""The names in Go code."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache

import tree_sitter_go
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
    unquoted,
)
from armslength.languages.parsed_names import ParsedNames

STRINGS = ("interpreted_string_literal", "raw_string_literal")
GROUPS = ("type_declaration", "const_declaration", "var_declaration", "var_spec_list")
TITLE_FIELDS = ("name", "desc", "description", "title")  # of a row in a table of tests
ASSERTION = re.compile(r"(assert|require)\w*(?!\.NoError)[.(]\w")
NO_ERROR = re.compile(r"\w*[eE]rr != nil")
FAILS = re.compile(r"\{\s*(//.*\s*)*\w+\.(Fatal|Error)f?\(")


@cache
def _grammar() -> Language:
    return Language(tree_sitter_go.language())


class GoNames(ParsedNames):
    """A test sees all of its own package, and the capitalised names of others."""

    checks_types = True
    string_types = STRINGS

    def grammar(self, path: str) -> Language:
        return _grammar()

    def scope_of(self, path: str) -> str:
        return posixpath.dirname(path)

    def defined_in(self, path: str, root: Node) -> Iterator[Definition]:
        return _definitions(root)

    def note_use(self, node: Node, uses: Uses, own: set[str]) -> None:
        if not node.type.endswith("identifier") or not node.parent:
            return
        name = source_of(node)
        if node.parent.type == "field_declaration" and is_field(node, "name"):
            own.add(f".{name}")
        elif _is_declared(node):
            own.add(name)
        elif node.type == "field_identifier":
            uses.members.add(name)
            if name[0].isupper():
                uses.names.add(name)
        elif is_field(node.parent, "key"):
            uses.members.add(name)
        else:
            uses.names.add(name)

    def is_assertion(self, statement: Node) -> bool:
        if statement.type != "if_statement":
            return bool(ASSERTION.match(source_of(statement)))
        if NO_ERROR.fullmatch(field_text(statement, "condition")):
            return False
        return bool(FAILS.match(field_text(statement, "consequence")))

    def title_of(self, node: Node) -> CaseTitle | None:
        if node.type == "function_declaration":
            name = field_text(node, "name")
            if not name.startswith("Test") or name == "TestMain":
                return None
            comment = re.sub(rf"^{name}\W+", "", comment_above(node))
            return CaseTitle(name.removeprefix("Test"), comment)
        title = _subtest_title(node)
        if not title or title.type not in STRINGS:
            return None
        test = node
        while test.parent and test.type != "function_declaration":
            test = test.parent
        return CaseTitle(unquoted(title), group=field_text(test, "name").removeprefix("Test"))


def _definitions(scope: Node) -> Iterator[Definition]:
    for node in scope.named_children:
        if node.type in GROUPS:
            yield from _definitions(node)
        elif node.type == "function_declaration":
            yield _function(node, "")
        elif node.type == "method_declaration":
            receiver = "".join(field_text(each, "type") for each in children_of(node, "receiver"))
            yield _function(node, receiver.lstrip("*").partition("[")[0])
        elif node.type in ("type_spec", "type_alias"):
            yield from _type(node, comment_above(node) or comment_above(scope))
        elif node.type in ("const_spec", "var_spec"):
            keyword = node.type.removesuffix("_spec")
            signature = f"{keyword} {head_with_value(node, node.child_by_field_name('value'))}"
            comment = comment_above(node) or comment_above(scope)
            for name in node.children_by_field_name("name"):
                yield _named(source_of(name), signature, "", comment)


def _type(spec: Node, comment: str) -> Iterator[Definition]:
    name = field_text(spec, "name")
    kind = spec.child_by_field_name("type")
    if not kind or kind.type not in ("struct_type", "interface_type"):
        yield _named(name, f"type {head_of(spec, None)}", "", comment)
        return
    yield _named(name, f"type {head_of(spec, kind)} {kind.type.removesuffix('_type')}", "", comment)
    members = kind.named_children
    if kind.type == "struct_type":
        members = members[0].named_children if members else []
    for member in members:
        if member.type == "method_elem":
            yield _function(member, name)
            continue
        for field in member.children_by_field_name("name"):
            yield _named(source_of(field), head_of(member, None), name, comment_above(member))


def _named(name: str, signature: str, owner: str, comment: str) -> Definition:
    return Definition(name, signature, owner, not name[:1].isupper(), documentation=comment)


def _function(node: Node, owner: str) -> Definition:
    name = field_text(node, "name")
    types = []
    for parameter in children_of(node, "parameters"):
        for _ in parameter.children_by_field_name("name") or [parameter]:
            types.append(field_text(parameter, "type"))
    return Definition(
        name=name,
        signature=head_of(node, node.child_by_field_name("body")),
        owner=owner,
        is_private=not name[:1].isupper(),
        parameters=(*filter(None, types), field_text(node, "result")),
        documentation=comment_above(node),
    )


def _is_declared(name: Node) -> bool:
    if parent_type(name) == "expression_list" and name.parent:
        binds = parent_type(name.parent) in ("short_var_declaration", "range_clause")
        return binds and is_field(name.parent, "left")
    return parent_type(name) != "qualified_type" and is_field(name, "name")


def _subtest_title(node: Node) -> Node | None:
    if node.type == "call_expression" and field_text(node, "function") == "t.Run":
        return next(iter(children_of(node, "arguments")), None)
    if node.type != "keyed_element" or field_text(node, "key") not in TITLE_FIELDS:
        return None
    return next(iter(children_of(node, "value")), None)
