"""A script's syntax tree, with tree-sitter-bash's departures from bash put right."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

BASH = Language(tree_sitter_bash.language())
CLOSERS = ("done", "esac", "fi", "}")
CHAINS = ("list", "pipeline", "redirected_statement", "negated_command")
# The grammar knows only a part of what may stand in these, and they hold no statement.
LOOSELY_PARSED = ("expansion", "arithmetic_expansion", "test_command", "subscript", "string")


@dataclass
class Stage:
    """A simple or a compound command, with its redirections."""

    node: Node | None = None  # None in `> file`
    redirects: list[Node] = field(default_factory=list)


@dataclass
class Pipeline:
    """Commands joined by `|`, or one alone."""

    operator: str = ""  # the `&&` or `||` before it
    stages: list[Stage] = field(default_factory=lambda: [Stage()])
    is_negated: bool = False
    is_condition: bool = False  # `&&` or `||` follows it


def statements_of(code: str) -> tuple[list[Node], bool]:
    """Those that bash runs, and whether that is all. It stops before a line with a syntax error."""
    root = Parser(BASH).parse(code.encode(errors="replace") + b"\n").root_node
    nodes = root.children
    for count, node in enumerate(nodes):
        if _has_syntax_error(node) or _is_misplaced(node, root):
            while count and nodes[count - 1].end_point[0] == nodes[count].start_point[0]:
                count -= 1
            return nodes[:count], False
    return nodes, True


def _is_misplaced(node: Node, root: Node) -> bool:
    """The grammar accepts a stray `fi` or `;;`, and `echo (a)`."""
    if not node.is_named:
        return node.type == ";;" or (root.is_error and node.type not in (";", "&"))
    if node.type != "command":
        return False
    return any(part.type == "subshell" for part in node.children) or source_of(node) in CLOSERS


def _has_syntax_error(statement: Node) -> bool:
    pending = [statement]
    while pending:
        node = pending.pop()
        if node.is_error or node.is_missing:
            return True
        if node.has_error and node.type not in LOOSELY_PARSED:
            pending += node.children
    return False


def pipelines_of(statement: Node) -> list[Pipeline]:
    """The grammar takes `a && b 2>&1 | c` for `(a && b) 2>&1 | c`, so we group it again."""
    pipelines = [Pipeline()]
    pending = [statement]
    while pending:
        node = pending.pop()
        pipeline = pipelines[-1]
        if node.type in CHAINS:
            pending += reversed(node.children)
        elif node.type in ("&&", "||"):
            pipeline.is_condition = True
            pipelines.append(Pipeline(node.type))
        elif node.type in ("|", "|&"):
            pipeline.stages.append(Stage())
        elif node.type == "!":
            pipeline.is_negated = True
        elif node.type == "file_redirect":
            pipeline.stages[-1].redirects.append(node)
        elif node.type != "comment":
            pipeline.stages[-1].node = node
    return pipelines


def grouped_into_words(nodes: Iterable[Node]) -> list[list[Node]]:
    """The grammar splits some words, such as those with a `$` that expands nothing."""
    words: list[list[Node]] = []
    for node in nodes:
        if words and words[-1][-1].end_byte == node.start_byte:
            words[-1].append(node)
        else:
            words.append([node])
    return words


def source_of(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""
