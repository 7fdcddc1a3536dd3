"""The functions, classes and parameters that a change adds to Python source."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Definition:
    """A function, a class or a parameter."""

    name: str
    parameter_of: str = ""  # the function or class that takes it

    def is_used_in(self, code: str) -> bool:
        if self.parameter_of:
            return bool(re.search(rf"(?s)\b{self.parameter_of}\(.*?\b{self.name}=", code))
        return bool(re.search(rf"(\.|import .*)\b{self.name}\b", code))


def new_names(before: Sequence[str], after: Sequence[str], tests: str) -> set[str]:
    """Names that are new in these files, though the project may have the same word elsewhere."""
    names = set()
    for definition in _definitions(after) - _definitions(before):
        if not definition.name.startswith("__") and definition.is_used_in(tests):
            names.add(definition.name)
    return names


def _definitions(sources: Sequence[str]) -> set[Definition]:
    found: set[Definition] = set()
    for source in sources:
        try:
            module = ast.parse(source)
        except (SyntaxError, ValueError, RecursionError):
            continue
        for node in ast.walk(module):
            if isinstance(node, ast.Module | ast.ClassDef):
                found.update(_defined_in(node))
    return found


def _defined_in(scope: ast.Module | ast.ClassDef) -> Iterator[Definition]:
    class_name = scope.name if isinstance(scope, ast.ClassDef) else ""
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            yield Definition(node.name)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield Definition(node.name)
            called_as = class_name if node.name == "__init__" else node.name
            for parameter in (*node.args.args, *node.args.kwonlyargs):
                yield Definition(parameter.arg, parameter_of=called_as)
