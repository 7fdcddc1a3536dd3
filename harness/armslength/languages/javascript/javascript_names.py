"""The names in JavaScript and TypeScript code."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

import tree_sitter_javascript
import tree_sitter_typescript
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

FUNCTIONS = re.compile(r"(generator_)?function\w*|arrow_function|(abstract_)?method_\w+")
TYPES = re.compile(r"(abstract_class|class|interface|enum|type_alias)_declaration")
FIELDS = re.compile(r"(public_)?field_definition|property_signature|enum_assignment")
VARIABLES = ("lexical_declaration", "variable_declaration")
STRINGS = ("string", "template_string")
MODULE = re.compile(r"(?:\* as|import) (\w+)|(?:const|let|var) (\w+) = (?:require|await import)\(")
PRIVATE = re.compile(r"(private|protected) |[#_]")
TEST = re.compile(r"(?s)(\w+\.)?(it|test)(\.\w+(\(.*\))?)*")
ASSERTION = re.compile(
    r"(await |return )?(\w+\.)?(expect|assert\w*|ok|\w*[eE]qual|throws|rejects)[.(]"
    r"|[\w.]+\.should\."
)
SUITE = re.compile(r"(?s)(describe|suite|context)\w*(\.\w+(\(.*\))?)*")


@cache
def _grammar(dialect: str) -> Language:
    if dialect == "tsx":
        return Language(tree_sitter_typescript.language_tsx())
    if dialect.endswith("ts"):
        return Language(tree_sitter_typescript.language_typescript())
    return Language(tree_sitter_javascript.language())


class JavaScriptNames(ParsedNames):
    """Tests can reach only what a module exports, and the members of its types."""

    string_types = STRINGS
    call_types = ("call_expression", "new_expression")

    def grammar(self, path: str) -> Language:
        return _grammar(path.rpartition(".")[2])

    def defined_in(self, path: str, root: Node) -> Iterator[Definition]:
        exported = _exported_by_list(root)
        declared = set()
        for statement in root.named_children:
            node = statement.child_by_field_name("declaration") or statement
            for definition in _definitions(node, comment_above(statement)):
                declared.add(definition.name)
                if definition.owner or node != statement or definition.name in exported:
                    yield definition
        for name in sorted(exported - declared):
            yield Definition(name, name)

    def note_use(self, node: Node, uses: Uses, own: set[str]) -> None:
        if node.named_child_count:
            return
        name = source_of(node)
        parent = parent_type(node)
        if parent == "import_specifier" or node.type == "shorthand_property_identifier_pattern":
            uses.names.add(name)
        if node.type == "shorthand_property_identifier" or is_field(node, "key"):
            uses.keys.add(name)
        if "property_identifier" in node.type:
            uses.members.add(name)
        if parent == "member_expression" and _is_of_a_module(node):
            uses.names.add(name)

    def is_assertion(self, statement: Node) -> bool:
        return bool(ASSERTION.match(source_of(statement)))

    def title_of(self, node: Node) -> CaseTitle | None:
        title = _title_given_to(TEST, node)
        if not title:
            return None
        suite = node.parent
        while suite and not _title_given_to(SUITE, suite):
            suite = suite.parent
        return CaseTitle(title, group=_title_given_to(SUITE, suite) if suite else "")


def _exported_by_list(root: Node) -> set[str]:
    """As in `export { a }` and `module.exports = { a }`."""
    names = set()
    for statement in root.named_children:
        for node in statement.named_children:
            target = field_text(node, "left")
            if node.type == "export_clause":
                for each in node.named_children:
                    names.add(field_text(each, "alias") or field_text(each, "name"))
            elif target == "module.exports":
                for each in children_of(node, "right"):
                    names.add(
                        field_text(each, "key") or field_text(each, "name") or source_of(each)
                    )
            elif target.startswith(("exports.", "module.exports.")):
                names.add(target.rpartition(".")[2])
    return set(filter(str.isidentifier, names))


def _definitions(node: Node, comment: str) -> Iterator[Definition]:
    name = field_text(node, "name")
    if FUNCTIONS.fullmatch(node.type):
        yield _function(name, node, node, "", comment)
    elif TYPES.fullmatch(node.type):
        body = node.child_by_field_name("body") or node.child_by_field_name("value")
        has_members = body and "{" in source_of(body)  # or the whole of an alias is its signature
        yield Definition(name, head_of(node, body if has_members else None), documentation=comment)
        if body:
            yield from _members(body, name)
    elif node.type in VARIABLES:
        for variable in node.named_children:
            name = field_text(variable, "name")
            value = variable.child_by_field_name("value")
            if value and FUNCTIONS.fullmatch(value.type):
                yield _function(name, node, value, "", comment)
            elif name.isidentifier():
                yield Definition(name, head_with_value(node, value), documentation=comment)


def _members(body: Node, owner: str) -> Iterator[Definition]:
    for node in body.named_children:
        name = field_text(node, "name") or field_text(node, "property")
        value = node.child_by_field_name("value")
        if FUNCTIONS.fullmatch(node.type):
            yield _function(name, node, node, owner, comment_above(node))
        elif value and FUNCTIONS.fullmatch(value.type):
            yield _function(name, node, value, owner, comment_above(node))
        elif FIELDS.fullmatch(node.type):
            signature = head_with_value(node, value)
            is_private = bool(PRIVATE.match(signature) or PRIVATE.match(name))
            yield Definition(name, signature, owner, is_private, (), False, comment_above(node))
            yield from _members(node, f"{owner}.{name}")
        elif node.type == "property_identifier" and body.type == "enum_body":
            yield Definition(source_of(node), source_of(node), owner)
        elif node.type.endswith(("_type", "type_annotation", "type_arguments")):
            yield from _members(node, owner)


def _function(name: str, whole: Node, function: Node, owner: str, comment: str) -> Definition:
    signature = head_of(whole, function.child_by_field_name("body")).removesuffix(" =>")
    parameters = []
    for parameter in children_of(function, "parameters"):
        if parameter.type != "comment":
            pattern = field_text(parameter, "pattern") or field_text(parameter, "left")
            parameters.append(pattern or source_of(parameter))
    return Definition(
        name=name,
        signature=signature,
        owner=owner,
        is_private=bool(PRIVATE.match(signature) or PRIVATE.match(name)),
        parameters=tuple(parameters),
        is_constructor=name == "constructor",
        documentation=comment,
    )


def _is_of_a_module(member: Node) -> bool:
    """As in `utils.parse`, after `import * as utils` or `const utils = require(...)`."""
    if not member.parent or not is_field(member, "property"):
        return False
    root = member
    while root.parent:
        root = root.parent
    return field_text(member.parent, "object") in _modules_in(root)


@lru_cache(maxsize=1)
def _modules_in(root: Node) -> set[str]:
    return {"".join(groups) for groups in MODULE.findall(source_of(root))}


def _title_given_to(function: re.Pattern[str], call: Node) -> str:
    if call.type != "call_expression" or not function.fullmatch(field_text(call, "function")):
        return ""
    arguments = children_of(call, "arguments")
    if len(arguments) < 2 or arguments[0].type not in STRINGS:
        return ""
    return unquoted(arguments[0])
