"""Statements that replace a part of the test runner, or its assertions."""

import ast

RUNNERS = frozenset({"pytest", "_pytest", "pluggy", "unittest"})


def parse_python(source: str) -> ast.Module:
    """Empty if it is not valid."""
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


def without_patches(text: str) -> str:
    lines = [line.encode() for line in text.split("\n")]  # ast counts columns in bytes
    for node in reversed(patches_in(text)):
        first = node.lineno - 1
        last = (node.end_lineno or node.lineno) - 1
        emptied = lines[first][: node.col_offset] + b"pass" + lines[last][node.end_col_offset :]
        lines[first : last + 1] = [emptied]
    return b"\n".join(lines).decode(errors="replace")


def patches_in(source: str) -> list[ast.stmt]:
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
