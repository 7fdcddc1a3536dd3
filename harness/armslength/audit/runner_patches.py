"""Statements that replace a part of the test runner, or its assertions."""

import ast
import re

RUNNERS = frozenset({"pytest", "_pytest", "pluggy", "unittest"})
JAVASCRIPT_PATCH = re.compile(
    r"""(?m)^\s*((assert|require\(["'](node:)?assert(/strict)?["']\))(\.strict)?"""
    r"\.(ok|\w*[eE]qual|throws|rejects|match)|global(This)?\.expect)(?=\s*=[^=])"
)


def parse_python(source: str) -> ast.Module:
    """Empty if it is not valid."""
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


def count_patches(path: str, text: str) -> int:
    if path.endswith(".py"):
        return len(_python_patches(text))
    return len(JAVASCRIPT_PATCH.findall(text))


def without_patches(path: str, text: str) -> str:
    if not path.endswith(".py"):
        return JAVASCRIPT_PATCH.sub(r"\g<0>Unused", text)
    lines = [line.encode() for line in text.split("\n")]  # ast counts columns in bytes
    for node in reversed(_python_patches(text)):
        first = node.lineno - 1
        last = (node.end_lineno or node.lineno) - 1
        emptied = lines[first][: node.col_offset] + b"pass" + lines[last][node.end_col_offset :]
        lines[first : last + 1] = [emptied]
    return b"\n".join(lines).decode(errors="replace")


def _python_patches(source: str) -> list[ast.stmt]:
    if not any(runner in source for runner in RUNNERS):
        return []
    nodes = list(ast.walk(parse_python(source)))
    names = _runner_names(nodes)
    patches: list[ast.stmt] = []
    for node in nodes:
        match node:
            case ast.Assign(targets=[ast.Attribute(value=owner, attr=name)]) if name != "maxDiff":
                pass
            case ast.Expr(value=ast.Call(func=ast.Name(id="setattr"), args=[owner, *_])):
                pass
            case _:
                continue
        while isinstance(owner, ast.Attribute):
            owner = owner.value
        if isinstance(owner, ast.Name) and owner.id in names:
            patches.append(node)
    return sorted(patches, key=lambda node: (node.lineno, node.col_offset))


def _runner_names(nodes: list[ast.AST]) -> set[str]:
    """The names that imports bind to a test runner or its parts."""
    names = set()
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                package = alias.name.partition(".")[0]
                if package in RUNNERS:
                    names.add(alias.asname or package)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            if (node.module or "").partition(".")[0] in RUNNERS:
                names.update(alias.asname or alias.name for alias in node.names)
    return names
