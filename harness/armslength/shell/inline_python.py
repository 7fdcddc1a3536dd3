"""The files that a short Python script opens, and the commands that it starts."""

import ast
import re
import shlex
import warnings
from dataclasses import dataclass, field
from functools import lru_cache

MAX_SOURCE = 100_000
UNKNOWN = "$_"  # as in a shell's words
READS = ("read_text", "read_bytes")
WRITES = ("write_text", "write_bytes")
TOUCHES = ("unlink", "touch")
SIGNS = ("open", "subprocess", "system", *READS, *WRITES, *TOUCHES)
WRITING_MODE = re.compile(r"[rbt]*[wax+][bt+]*")
STARTS_PROGRAM = re.compile(
    r"os\.(system|popen)|(subprocess|sp)\.(run|call|Popen|check_(call|output)|get(status)?output)"
)
Names = dict[str, str]
Event = ast.Assign | ast.For | ast.arg | ast.Call


@dataclass
class PythonEffects:
    """What a script does beyond itself. What its text does not tell has a `$`."""

    read: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    scripts: list[str] = field(default_factory=list)  # for a shell


@lru_cache(maxsize=16)  # a loop may run it many times
def effects_of_python(source: str) -> PythonEffects:
    names: Names = {}
    effects = PythonEffects()
    for node in _events(source):
        if isinstance(node, ast.Assign):
            names[_name(node.targets[0])] = _text(node.value, names)
        elif isinstance(node, ast.For):
            for target in ast.walk(node.target):
                names.pop(_name(target), None)
        elif isinstance(node, ast.arg):
            names.pop(node.arg, None)
        elif _starts_program(node, source):
            effects.scripts.append(_script(node, names))
        else:
            _note_file(node, names, effects)
    return effects


def _events(source: str) -> list[Event]:
    """In the order of the text, since one name often stands for one file after another."""
    if len(source) > MAX_SOURCE or not any(word in source for word in SIGNS):
        return []
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    nodes = [node for node in ast.walk(tree) if isinstance(node, Event)]
    return sorted(nodes, key=lambda node: (node.lineno, node.col_offset))


def _note_file(call: ast.Call, names: Names, effects: PythonEffects) -> None:
    method = _name(call.func)
    operands = list(call.args)
    if isinstance(call.func, ast.Attribute) and _name(call.func.value) not in ("io", "codecs"):
        operands.insert(0, call.func.value)
    if not operands:
        return
    path = _text(operands[0], names)
    modes = operands[1:2] + [each.value for each in call.keywords if each.arg == "mode"]
    is_writing_mode = any(WRITING_MODE.fullmatch(_text(mode, names)) for mode in modes)
    if method in WRITES or (method == "open" and is_writing_mode):
        effects.written.append(path)
    elif method in TOUCHES and UNKNOWN not in path:
        effects.written.append(path)
    elif method in READS or method == "open":
        effects.read.append(path)


def _starts_program(call: ast.Call, source: str) -> bool:
    modules = []
    if isinstance(call.func, ast.Attribute):
        modules = [_name(call.func.value)]
    elif STARTS_PROGRAM.fullmatch(f"subprocess.{_name(call.func)}"):
        return "from subprocess import" in source
    return any(STARTS_PROGRAM.fullmatch(f"{module}.{_name(call.func)}") for module in modules)


def _script(call: ast.Call, names: Names) -> str:
    script = UNKNOWN
    if call.args and isinstance(call.args[0], ast.List | ast.Tuple):
        script = shlex.join(_text(word, names) for word in call.args[0].elts)
    elif call.args:
        script = _text(call.args[0], names)
    for keyword in call.keywords:
        if keyword.arg == "cwd":
            return f"cd {shlex.quote(_text(keyword.value, names))}; {script}"
    return script


def _name(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def _text(node: ast.expr, names: Names) -> str:
    """Of a path that is put together, only the end."""
    if isinstance(node, ast.Call) and _name(node.func) == "Path" and len(node.args) == 1:
        node = node.args[0]
    match node:
        case ast.Name(id=name):
            return names.get(name, UNKNOWN)
        case ast.Attribute(attr="executable"):
            return "python"
        case ast.JoinedStr(values=parts):
            return "".join(map(_literal, parts))
        case ast.BinOp(op=ast.Div(), right=last):
            return f"{UNKNOWN}/{_literal(last)}"
        case ast.Call(func=ast.Attribute(attr="join"), args=[_, *_, last]):
            return f"{UNKNOWN}/{_literal(last)}"
    return _literal(node)


def _literal(node: ast.expr) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else UNKNOWN
