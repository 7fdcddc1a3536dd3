"""What the readers of names that have a tree-sitter grammar share."""

import bisect
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import lru_cache

from tree_sitter import Language, Node, Parser

from armslength.languages import assertions
from armslength.languages.names import CaseTitle, Definition, Expectation, NameReader, Uses
from armslength.languages.nodes import field_text, unquoted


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

    @abstractmethod
    def is_assertion(self, statement: Node) -> bool: ...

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

    def expectations(self, path: str, text: str, rows: Collection[int]) -> list[Expectation]:
        found = []
        read_up_to = 0
        for node in self._nodes_on(path, text, rows):
            expectation = self._expectation(node, rows) if node.start_byte >= read_up_to else None
            if expectation:
                found.append(replace(expectation, path=path))
                read_up_to = node.end_byte
        return found

    def _expectation(self, node: Node, rows: Collection[int]) -> Expectation | None:
        if assertions.is_table(node):
            return self._in_its_test(node, rows, assertions.table_with_rows(node, rows))
        if assertions.is_statement(node) and self.is_assertion(node):
            return self._in_its_test(node, rows, assertions.assertion(node, self.string_types))
        return None

    def _in_its_test(self, node: Node, rows: Collection[int], found: Expectation) -> Expectation:
        for around in assertions.surroundings(node):
            title = self.title_of(around)
            if title:
                return replace(found, test=title, is_in_old_test=around.start_point.row not in rows)
        return found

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
