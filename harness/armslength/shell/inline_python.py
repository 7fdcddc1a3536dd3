"""The files that a short Python script opens by a literal path."""

import ast
import warnings
from collections.abc import Sequence
from functools import lru_cache

MAX_SOURCE = 100_000
READS = ("read_text", "read_bytes")
WRITES = ("write_text", "write_bytes", "unlink", "touch")


@lru_cache(maxsize=16)  # a loop may run it many times
def files_of_python(source: str) -> tuple[Sequence[str], Sequence[str]]:
    """Those that it reads, and those that it writes."""
    names: dict[str, str | None] = {}
    read = []
    written = []
    for node in _assignments_and_calls(source):
        if isinstance(node, ast.Assign):
            names[_name(node.targets[0])] = _path(node.value, names)
            continue
        if isinstance(node, ast.For):
            names[_name(node.target)] = None
            continue
        method = _name(node.func)
        operands = list(node.args)
        if isinstance(node.func, ast.Attribute):
            operands.insert(0, node.func.value)
        path = _path(operands[0], names) if operands else None
        if not path:
            continue
        modes = operands[1:2] + [each.value for each in node.keywords if each.arg == "mode"]
        if method in WRITES or (method == "open" and any(map(_is_writing_mode, modes))):
            written.append(path)
        elif method in READS or method == "open":
            read.append(path)
    return read, written


def _assignments_and_calls(source: str) -> list[ast.Assign | ast.For | ast.Call]:
    """In the order of the text, since one name often stands for one file after another."""
    if len(source) > MAX_SOURCE or not any(word in source for word in ("open", *READS, *WRITES)):
        return []
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.Assign | ast.For | ast.Call)]
    return sorted(nodes, key=lambda node: (node.lineno, node.col_offset))


def _name(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def _path(node: ast.expr, names: dict[str, str | None]) -> str | None:
    if isinstance(node, ast.Call) and _name(node.func) == "Path" and len(node.args) == 1:
        node = node.args[0]
    if isinstance(node, ast.Name):
        return names.get(node.id)
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    return None


def _is_writing_mode(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and any(letter in str(node.value) for letter in "wax+")
