"""Whether a change's tests ask for a name or a message that nobody could guess."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from armslength.mining.history import Change

LITERAL = re.compile(r"""(["'`])((?:\\.|(?!\1).)*)\1""")
REMARK = re.compile(r"(?s)\"\"\".*?\"\"\"|/\*.*?\*/|(?:^|(?<=\s))(?:#|//)[^\n]*")
NAME = re.compile(r"\b[A-Za-z_]\w*")
WORD = re.compile(r"[A-Za-z]+")
WORDS_IN_A_MESSAGE = 3


def _code(change: Change, paths: Sequence[str]) -> str:
    """The lines that it adds, without comments."""
    added = []
    for path in paths:
        old, new = (REMARK.sub("", text).splitlines() for text in change.texts(path))
        had = {line.strip() for line in old}
        added += [line for line in new if line.strip() not in had]
    return "\n".join(added)


def _names(code: str) -> set[str]:
    """Keys and options too, but not the words of a sentence."""
    return set(NAME.findall(LITERAL.sub(lambda text: "" if " " in text[0] else text[0], code)))


def _words(text: str) -> str:
    return f" {' '.join(WORD.findall(text))} "


def _phrases(code: str) -> Iterator[str]:
    for _, literal in LITERAL.findall(code):
        words = WORD.findall(re.sub(r"\\[A-Za-z]", " ", literal)) if " " in literal else []
        for start in range(max(len(words) - WORDS_IN_A_MESSAGE + 1, len(words) == 2)):
            yield f" {' '.join(words[start : start + WORDS_IN_A_MESSAGE])} "


def _definitions(source: str) -> set[tuple[str, str]]:
    """Of Python: each function or class as ("", its name), and each parameter with its owner."""
    found: set[tuple[str, str]] = set()
    with suppress(SyntaxError, ValueError, RecursionError):
        for above in ast.walk(ast.parse(source)):
            for node in above.body if isinstance(above, ast.Module | ast.ClassDef) else ():
                if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
                    found.add(("", node.name))
                if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                    owner = getattr(above, "name", "") if node.name == "__init__" else node.name
                    found |= {(owner, a.arg) for a in (*node.args.args, *node.args.kwonlyargs)}
    return found


def _new_interface(change: Change, sources: Sequence[str], tested: str) -> Iterator[str]:
    """Names that are new here, though the project may have the same word elsewhere."""
    texts = [change.texts(path) for path in sources if path.endswith(".py")]
    old, new = ({d for both in texts for d in _definitions(both[side])} for side in (0, 1))
    for owner, name in new - old:
        use = rf"(?s)\b{owner}\(.*?\b{name}=" if owner else rf"(\.|import .*)\b{name}\b"
        if re.search(use, tested) and not name.startswith("__"):
            yield name


def unguessable(
    change: Change, sources: Sequence[str], tests: Sequence[str], project: str, prompt: str
) -> list[str]:
    """`project` is the text of all its code before the change, with its tests."""
    written = _code(change, sources)
    tested = _code(change, tests)
    given = set(NAME.findall(prompt))
    shared = _names(written) & _names(tested)
    own = set(re.findall(r"(?m)^\s*(?:(?:const|let|var) +)?(\w+) = |\bas (\w+)", tested))
    used = set(re.findall(r"""[.("'\[] ?(\w+)|(\w+)[=:(]""", tested))
    local = {"".join(name) for name in own} - {"".join(name) for name in used}
    names = shared - local - set(NAME.findall(project))
    names |= set(_new_interface(change, sources, tested))
    said = _words(" ".join(literal for _, literal in LITERAL.findall(written)))
    known = _words(project) + _words(prompt)
    messages = {p.strip() for p in _phrases(tested) if p in said and p not in known}
    return [*sorted(names - given), *(f'"{message}"' for message in sorted(messages))]
