"""The names in Python code."""

import re
from collections.abc import Iterator
from functools import cache
from inspect import cleandoc

import tree_sitter_python
from tree_sitter import Language, Node

from armslength.languages.names import CaseTitle, Definition, Uses
from armslength.languages.nodes import (
    children_of,
    field_text,
    head_of,
    head_with_value,
    is_field,
    parent_type,
    source_of,
    unquoted,
)
from armslength.languages.parsed_names import ParsedNames

# Their statements are in the scope that they are in.
OPEN_BLOCKS = re.compile(r"(if|try|with|expression)_statement|\w+_clause|block|decorated_\w+")
IMPORTS = ("import_statement", "import_from_statement")
DOTTED_PATH = re.compile(r"\w+(\.\w+)+")  # as `mock.patch` takes
PATCHES = re.compile(r"(\w+\.)*(patch\.object|setattr|getattr|hasattr)")
ASSERTION = re.compile(r"([\w.]+\.)?assert|with [\w.]*(raises|warns|assert|deprecated_call)")


@cache
def _grammar() -> Language:
    return Language(tree_sitter_python.language())


class PythonNames(ParsedNames):
    """A name of another module is used only by importing it, or as an attribute of an import."""

    string_types = ("string",)
    call_types = ("call",)

    def grammar(self, path: str) -> Language:
        return _grammar()

    def is_comment(self, node: Node) -> bool:
        return node.type == "comment" or _is_docstring(node)

    def defined_in(self, path: str, root: Node) -> Iterator[Definition]:
        yield from _definitions(root, "")
        yield from _exported_imports(path, root)

    def note_use(self, node: Node, uses: Uses, own: set[str]) -> None:
        if node.type == "string":
            _note_patched_name(node, uses)
        elif node.type == "concatenated_string":
            parts = [unquoted(part) for part in node.named_children if part.type == "string"]
            uses.strings.append("".join(parts))
        elif node.type != "identifier" or not node.parent:
            return
        elif node.parent.type == "dotted_name":
            uses.names.add(source_of(node))
        elif node.parent.type == "keyword_argument" and is_field(node, "name"):
            uses.members.add(source_of(node))
        elif is_field(node, "attribute"):
            uses.members.add(source_of(node))
            if _is_imported(field_text(node.parent, "object").partition(".")[0], node):
                uses.names.add(source_of(node))

    def is_assertion(self, statement: Node) -> bool:
        return bool(ASSERTION.match(source_of(statement)))

    def title_of(self, node: Node) -> CaseTitle | None:
        name = field_text(node, "name") if node.type == "function_definition" else ""
        if not name.startswith("test"):
            return None
        return CaseTitle(name.removeprefix("test"), _docstring(node))


def _statements(scope: Node) -> Iterator[Node]:
    for node in scope.named_children:
        if OPEN_BLOCKS.fullmatch(node.type):
            yield from _statements(node)
        else:
            yield node


def _definitions(scope: Node, owner: str) -> Iterator[Definition]:
    for node in _statements(scope):
        body = node.child_by_field_name("body")
        name = field_text(node, "name")
        if node.type == "class_definition" and body:
            signature = head_of(node, body)
            yield Definition(
                name, signature, owner, _is_private(name), documentation=_docstring(node)
            )
            yield from _definitions(body, name)
        elif node.type == "function_definition" and body:
            yield _function(node, owner)
            if name == "__init__":
                yield from _attributes(body, owner)
        elif node.type == "assignment" and field_text(node, "left").isidentifier():
            name = field_text(node, "left")
            signature = head_with_value(node, node.child_by_field_name("right"))
            yield Definition(
                name, signature, owner, _is_private(name), (), False, _note_under(node)
            )


def _function(node: Node, owner: str) -> Definition:
    name = field_text(node, "name")
    parameters = []
    for parameter in children_of(node, "parameters"):
        word = re.match(r"\**(\w+)", source_of(parameter))
        if word and word[1] not in ("self", "cls"):
            parameters.append(word[1])
    signature = head_of(node, node.child_by_field_name("body"))
    if node.parent and node.parent.type == "decorated_definition":
        marks = re.findall(r"@\w*(?:property|method|manager)\b", head_of(node.parent, node))
        signature = " ".join([*marks, signature])
    return Definition(
        name=name,
        signature=signature,
        owner=owner,
        is_private=_is_private(name),
        parameters=tuple(parameters),
        is_constructor=name == "__init__",
        documentation=_docstring(node),
    )


def _attributes(constructor: Node, owner: str) -> Iterator[Definition]:
    for node in _statements(constructor):
        target = re.fullmatch(r"self\.(\w+)", field_text(node, "left"))
        if node.type == "assignment" and target:
            signature = head_of(node, node.child_by_field_name("right"))
            yield Definition(target[1], signature, owner, _is_private(target[1]))


def _exported_imports(path: str, root: Node) -> Iterator[Definition]:
    statements = list(_statements(root))
    listed = " ".join(source_of(n) for n in statements if field_text(n, "left") == "__all__")
    for node in statements:
        if node.type != "import_from_statement":
            continue
        module = field_text(node, "module_name")
        is_own = module.startswith(".") or f"{module.partition('.')[0]}/" in path
        for imported in node.children_by_field_name("name"):
            name = field_text(imported, "alias") or source_of(imported)
            if (is_own and path.endswith("__init__.py")) or name in re.findall(r"\w+", listed):
                yield Definition(name, name, "", _is_private(name))


def _is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__")


def _is_docstring(node: Node) -> bool:
    return node.type == "expression_statement" and node.named_children[0].type == "string"


def _docstring(definition: Node) -> str:
    first = children_of(definition, "body")[:1]
    if first and _is_docstring(first[0]):
        return cleandoc(unquoted(first[0].named_children[0]))
    return ""


def _note_under(assignment: Node) -> str:
    below = assignment.parent.next_named_sibling if assignment.parent else None
    return cleandoc(unquoted(below.named_children[0])) if below and _is_docstring(below) else ""


def _note_patched_name(string: Node, uses: Uses) -> None:
    text = unquoted(string)
    call = (
        string.parent.parent if parent_type(string) == "argument_list" and string.parent else None
    )
    if DOTTED_PATH.fullmatch(text) or (call and PATCHES.fullmatch(field_text(call, "function"))):
        uses.names.update(text.split("."))
        uses.members.add(text.rpartition(".")[2])


def _is_imported(name: str, place: Node) -> bool:
    """Whether a scope around the place imports that name."""
    scope = place.parent
    while scope:
        if scope.type in ("module", "block"):
            imports = [source_of(node) for node in scope.named_children if node.type in IMPORTS]
            if name in re.findall(r"\w+", " ".join(imports)):
                return True
        scope = scope.parent
    return False
