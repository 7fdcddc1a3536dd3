"""Taking assertions and tables out of a test's code. The grammars are alike enough for this."""

import re
from collections.abc import Collection, Iterator
from itertools import islice

from tree_sitter import Node

from armslength.languages.names import EXPECTED, Excerpt, Expectation
from armslength.languages.nodes import source_of, unquoted

STATEMENT = re.compile(r"\w+_(statement|declaration)|decorator|macro_invocation")
LISTS = ("list", "tuple", "array", "array_expression", "literal_value")
# What stands before a table in its statement.
TABLE_LEAD = re.compile(
    r"(?s)@[\w.]*parametrize\(.*,\s*|\w+(\.\w+)*\.(each|for)(<.*>)?\(\s*"
    r"|for [^{]*\b(in|of) &?|for [^{]*\brange (\[|map\[).*"
    r"|((let|const|var) )?(?i:\w*(cases|tests|table))\b[^=]*= *(&?|(\[|map\[).*)"
)
BINDING = re.compile(r"(?:(?:let|const|var) )?(?:mut )?\(?(\w+(?:, \w+)*)\)?(?:: [^=\n]+)? *:?= ")
# It makes an empty value or a function, and so tells nothing of the input.
SCAFFOLDING = re.compile(
    r"= (new [\w.]+\(\)|[\w.:]+(::new|Background|Context)\(\)|\[\]|\{\});?$|= func\("
)
NUMBERS = ("integer", "float", "number", "int_literal", "integer_literal", "float_literal")
PATTERNS = ("regex_pattern",)
MOST_SET_UP_CHARACTERS = 400
# These two keep a very long test or list from taking quadratic time.
MOST_LEAD_BYTES = 2000
MOST_EARLIER_STATEMENTS = 40


def is_statement(node: Node) -> bool:
    return bool(STATEMENT.fullmatch(node.type))


def surroundings(node: Node) -> Iterator[Node]:
    """From the inside out. A decorator counts as a part of its function."""
    around = node.parent
    while around:
        yield around.child_by_field_name("definition") or around
        around = around.parent


def is_table(node: Node) -> bool:
    if node.type not in LISTS:
        return False
    is_near_the_start = node.start_byte - _statement_of(node).start_byte <= MOST_LEAD_BYTES
    return is_near_the_start and bool(TABLE_LEAD.fullmatch(_lead_of(node)))


def table_with_rows(table: Node, wanted: Collection[int]) -> Expectation:
    """With its head, which names the columns, and only the rows that are on the wanted lines."""
    opening, closing = source_of(table)[0], source_of(table)[-1]
    lead = _on_one_line(_lead_of(table))
    lines = [lead + opening]
    for row in table.named_children:
        spanned = range(row.start_point.row, row.end_point.row + 1)
        if any(line in wanted for line in spanned) and not row.type.endswith("comment"):
            lines.append(f"    {_row_text(row)},")
    lines.append(closing + ")" * (lead.count("(") - lead.count(")")))
    return Expectation(Excerpt(table.start_point.row, "\n".join(lines)), is_table=True)


def _row_text(row: Node) -> str:
    """On one line, unless that would change a string or what a comment covers."""
    for inner in _descendants(row):
        has_lines = inner.start_point.row < inner.end_point.row
        if inner.type.endswith("comment") or ("string" in inner.type and has_lines):
            return source_of(row)
    return _on_one_line(source_of(row))


def assertion(statement: Node, string_types: Collection[str]) -> Expectation:
    bindings = _bindings_for(statement)
    checked = [each for each in bindings if EXPECTED.search(_bound_by(each))]
    failure = statement.child_by_field_name("consequence")  # its message is not what is expected
    checked += [part for part in statement.named_children if part != failure]
    literals = []
    for node in checked:
        types = (*string_types, *NUMBERS, *PATTERNS)
        literals += [unquoted(inner) for inner in _descendants(node) if inner.type in types]
    set_up = [each for each in map(_excerpt_of, bindings) if _is_worth_showing(each.code)]
    return Expectation(_excerpt_of(statement), literals=tuple(literals), set_up=tuple(set_up))


def _is_worth_showing(binding: str) -> bool:
    return len(binding) <= MOST_SET_UP_CHARACTERS and not SCAFFOLDING.search(binding)


def _descendants(node: Node) -> Iterator[Node]:
    waiting = [node]
    while waiting:
        inner = waiting.pop()
        yield inner
        waiting += inner.named_children


def _bindings_for(statement: Node) -> list[Node]:
    """The statements before it that set its variables, and in turn theirs."""
    unknown = set(re.findall(r"\w+", source_of(statement)))
    bindings: list[Node] = []
    for earlier in islice(_before(statement), MOST_EARLIER_STATEMENTS):
        names = set(_bound_by(earlier).split(", ")) - {"_"}
        if names & unknown:
            bindings.insert(0, earlier)
            unknown = (unknown | _plain_inputs_of(earlier)) - names
    return bindings


def _before(statement: Node) -> Iterator[Node]:
    earlier = statement.prev_named_sibling
    while earlier:
        yield earlier
        earlier = earlier.prev_named_sibling


def _plain_inputs_of(binding: Node) -> set[str]:
    """The variables that it passes as arguments. Objects that it calls are only scaffolding."""
    return set(re.findall(r"[(,=] *&?(\w+)(?= *[,)])", source_of(binding)))


def _bound_by(statement: Node) -> str:
    binding = BINDING.match(source_of(statement))
    return binding[1] if binding else ""


def _statement_of(node: Node) -> Node:
    while node.parent and not is_statement(node):
        node = node.parent
    return node


def _lead_of(node: Node) -> str:
    statement = _statement_of(node)
    length = node.start_byte - statement.start_byte
    return (statement.text or b"")[:length].decode(errors="replace")


def _excerpt_of(node: Node) -> Excerpt:
    return Excerpt(node.start_point.row, _code_of(node))


def _code_of(node: Node) -> str:
    """A node's text starts after the indentation of its first line, and has that of the rest."""
    if any("string" in each.type and "\n" in source_of(each) for each in _descendants(node)):
        return source_of(node)
    return re.sub(rf"\n[ \t]{{0,{node.start_point.column}}}", "\n", source_of(node))


def _on_one_line(code: str) -> str:
    aligned_value = r"(?m)^(\s*\w+:?) {2,}"
    return re.sub(r"\s*\n\s*", " ", re.sub(aligned_value, r"\1 ", code))
