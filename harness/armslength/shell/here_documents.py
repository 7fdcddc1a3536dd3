"""Takes here-documents out of a script before it is parsed.

tree-sitter-bash rejects many valid ones: those with a pipe, a `;` or a second here-document
after the delimiter.
"""

import re
from dataclasses import dataclass

PLAIN_TOKEN = re.compile(
    r"""\\. | \$'(?:[^'\\]|\\.)*+'? | '[^']*+'? | (?<![^\s;&|(])\#[^\n]*+ | <<<
    | \(\((?:[^()]|\([^()]*+\))*+\)\)
    | <<(?P<tabs>-?)[ \t]*+(?P<delimiter>(?:'[^'\n]*+'|"[^"\n]*+"|[^\s;&|<>()'"`])++)
    | ["()\n]""",
    re.VERBOSE | re.DOTALL,
)
QUOTED_TOKEN = re.compile(r'\\.|"|\$\((?!\()', re.DOTALL)
QUOTES = re.compile(r"""['"\\]""")
SUBSTITUTION_TOKEN = re.compile(r"\\.|`(?:[^`\\]|\\.)*+`|\$\((?!\()|[()]", re.DOTALL)


@dataclass(frozen=True)
class HereDocument:
    """Text that a command gets as its input."""

    text: str
    is_expanded: bool  # its delimiter has no quotes

    def substitutions(self) -> list[str]:
        """The scripts in its `$(...)` and backquotes."""
        if not self.is_expanded:
            return []
        scripts = []
        depth = start = 0
        for token in SUBSTITUTION_TOKEN.finditer(self.text):
            if not depth and token[0].startswith("`"):
                scripts.append(token[0][1:-1])
            elif not depth and token[0] == "$(":
                depth, start = 1, token.end()
            elif depth and token[0] in ("$(", "("):
                depth += 1
            elif depth and token[0] == ")":
                depth -= 1
                if not depth:
                    scripts.append(self.text[start : token.start()])
        return scripts


def lift_here_documents(script: str, documents: dict[str, HereDocument]) -> str:
    """The script with `<NAME` for each. They are added to `documents` by those names."""
    if "<<" not in script:
        return script
    pieces: list[str] = []
    opened: list[str] = []  # quotes and parentheses
    waiting: list[tuple[str, re.Match[str]]] = []  # their text starts on the next line
    position = 0
    while True:
        is_quoted = opened[-1:] == ['"']
        token = (QUOTED_TOKEN if is_quoted else PLAIN_TOKEN).search(script, position)
        if not token:
            return "".join(pieces) + script[position:]
        pieces.append(script[position : token.start()])
        text = token[0]
        position = token.end()
        if text == ")" or (text == '"' and is_quoted):
            del opened[-1:]
        elif text in ('"', "(", "$("):
            opened.append(text)
        elif token.lastgroup == "delimiter":
            name = f"here-document-{len(documents)}"
            documents[name] = HereDocument("", is_expanded=False)
            waiting.append((name, token))
            text = f"<{name}"
        elif text == "\n":
            for name, operator in waiting:
                documents[name], position = _document_at(script, position, operator)
            waiting = []
        pieces.append(text)


def _document_at(script: str, start: int, operator: re.Match[str]) -> tuple[HereDocument, int]:
    """With where the script goes on. With no closing line, bash takes all the rest."""
    delimiter = QUOTES.sub("", operator["delimiter"])
    lines = []
    while start < len(script):
        end = script.find("\n", start) + 1 or len(script)
        line = script[start:end].lstrip("\t" if operator["tabs"] else "")
        start = end
        if line.removesuffix("\n") == delimiter:
            break
        lines.append(line)
    return HereDocument("".join(lines), delimiter == operator["delimiter"]), start
