"""The tool calls in a script of Codex's code mode, as far as its text tells. Nothing is run."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from typing import Any

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

MAX_DEPTH = 20
MAX_SOURCE = 1_000_000  # characters, also of all the values that are put together from it
UNKNOWN = ...  # the value of what only running the script would tell
# What stands in any other kind of node may run once, never or many times.
RUN_ONCE = frozenset(
    {"program", "expression_statement", "lexical_declaration", "variable_declaration"}
    | {"variable_declarator", "assignment_expression", "await_expression", "call_expression"}
    | {"arguments", "array", "object", "pair", "parenthesized_expression", "member_expression"}
    | {"template_string", "template_substitution", "statement_block"}
)
ESCAPE = re.compile(r"\\(u\{[0-9a-fA-F]{1,5}\}|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|\r\n|.)", re.DOTALL)
ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0"}
ESCAPED |= {"\n": "", "\r\n": ""}

COMPLETED = re.compile(r"^Script completed\nWall time", re.MULTILINE)
FAILED = re.compile(r"^Script failed\nWall time", re.MULTILINE)
BEFORE_ERROR = "Script error:\n"
PRINTED_RESULT = re.compile(r'\{"chunk_id":.*')


@dataclass(frozen=True)
class NestedCall:
    """A place in a script that calls a tool."""

    tool: str | None  # None if the script works out the name
    arguments: dict[str, Any]  # as the tool would get them from the model. Some may be UNKNOWN
    runs_once: bool  # unless the script fails before it


def calls_in(source: str) -> list[NestedCall] | None:
    """In the order of the text. None if it is too long, or is not JavaScript."""
    if len(source) > MAX_SOURCE:
        return None
    root = Parser(_javascript()).parse(source.encode(errors="replace")).root_node
    return None if root.has_error else CodeReader().read(root)


@cache
def _javascript() -> Language:
    return Language(tree_sitter_javascript.language())


class CodeReader:
    """Follows one script. It knows literals, and constants that hold text or a number."""

    def __init__(self) -> None:
        self._constants: dict[str, object] = {}
        self._declared: Counter[str] = Counter()
        self._built = 0

    def read(self, root: Node) -> list[NestedCall]:
        calls = []
        may_have_ended = False
        pending = [(root, True)]
        while pending:
            node, runs_once = pending.pop()
            children = node.named_children
            if node.type in ("string", "comment"):
                continue
            if node.type == "call_expression":
                tool = _called_tool(node)
                may_have_ended |= _source(children[0]) == "exit"
                if tool:
                    arguments = self._arguments(children[-1])
                    calls.append(NestedCall(tool, arguments, runs_once and not may_have_ended))
                    children = children[1:]
            elif node.type == "identifier" and _source(node) == "tools":
                calls.append(NestedCall(None, {}, runs_once=False))
            elif node.type == "lexical_declaration":
                self._declare(node, runs_once)
            runs_once = runs_once and _runs_all_parts(node)
            pending += [(child, runs_once) for child in reversed(children)]
        return calls

    def _declare(self, declaration: Node, runs_once: bool) -> None:
        is_constant = runs_once and declaration.children[0].type == "const"
        for declarator in declaration.named_children:
            name = _source(declarator.child_by_field_name("name"))
            self._declared[name] += 1
            value = self._value(declarator.child_by_field_name("value"))
            is_known = is_constant and self._declared[name] == 1 and isinstance(value, str | int)
            self._constants[name] = value if is_known else UNKNOWN

    def _arguments(self, arguments: Node) -> dict[str, Any]:
        value = self._value(arguments.named_child(0) if arguments.named_child_count else None)
        return value if isinstance(value, dict) else {"input": value}

    def _value(self, node: Node | None, depth: int = 0) -> object:
        if node is None or depth > MAX_DEPTH or self._built > MAX_SOURCE:
            return UNKNOWN
        if node.type == "string":
            return _unescaped(_source(node)[1:-1])
        if node.type == "number" and re.fullmatch(r"\d{1,15}", _source(node)):
            return int(_source(node))
        if node.type in ("identifier", "shorthand_property_identifier"):
            return self._constants.get(_source(node), UNKNOWN)
        if node.type == "object":
            return self._object(node, depth)
        if node.type == "template_string":
            return self._template(node, depth, is_raw=False)
        parts = node.named_children
        if node.type == "binary_expression" and node.children[1].type == "+":
            return self._joined([self._value(part, depth + 1) for part in parts])
        if node.type == "call_expression" and _source(parts[0]) == "String.raw":
            return self._template(parts[-1], depth, is_raw=True)
        return UNKNOWN

    def _object(self, node: Node, depth: int) -> object:
        values = {}
        for part in node.named_children:
            key = part.child_by_field_name("key")
            if part.type == "shorthand_property_identifier":
                values[_source(part)] = self._value(part, depth + 1)
            elif key and key.type in ("property_identifier", "string"):
                value = self._value(part.child_by_field_name("value"), depth + 1)
                values[_source(key).strip("\"'")] = value
            elif part.type != "comment":  # it may replace any of the others
                return UNKNOWN
        return values

    def _template(self, node: Node, depth: int, is_raw: bool) -> object:
        pieces: list[object] = []
        for part in node.named_children:
            if part.type == "template_substitution":
                pieces.append(self._value(part.named_child(0), depth + 1))
            else:
                pieces.append(_source(part) if is_raw else _unescaped(_source(part)))
        return self._joined(pieces)

    def _joined(self, pieces: list[object]) -> object:
        texts = [piece for piece in pieces if isinstance(piece, str)]
        self._built += sum(map(len, texts))
        return "".join(texts) if len(texts) == len(pieces) else UNKNOWN


def _called_tool(call: Node) -> str | None:
    function = call.children[0]
    if function.type != "member_expression" or _source(function.children[0]) != "tools":
        return None
    return _source(function.child_by_field_name("property"))


def _runs_all_parts(node: Node) -> bool:
    if node.type == "binary_expression":
        return node.children[1].type == "+"
    return node.type in RUN_ONCE


def _source(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def _unescaped(text: str) -> str:
    try:
        return str(json.loads(f'"{text}"'))  # most are written so, and it is much faster
    except ValueError:
        return ESCAPE.sub(_escaped_character, text)


def _escaped_character(escape: re.Match[str]) -> str:
    if escape[1][0] in "ux" and escape[1][1:]:
        return chr(int(escape[1][1:].strip("{}"), 16))
    return ESCAPED.get(escape[1], escape[1])
