"""The text between `<<EOF` and `EOF`."""

import re
from dataclasses import dataclass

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
                scripts.append(token[0][1:-1].replace("\\`", "`"))
            elif not depth and token[0] == "$(":
                depth, start = 1, token.end()
            elif depth and token[0] in ("$(", "("):
                depth += 1
            elif depth and token[0] == ")":
                depth -= 1
                if not depth:
                    scripts.append(self.text[start : token.start()])
        return scripts


def document_at(
    script: str, start: int, delimiter: str, strips_tabs: bool
) -> tuple[HereDocument, int]:
    """With where the script goes on. With no closing line, bash takes all the rest."""
    closing = QUOTES.sub("", delimiter)
    lines = []
    while start < len(script):
        end = script.find("\n", start) + 1 or len(script)
        line = script[start:end].lstrip("\t" if strips_tabs else "")
        start = end
        if line.removesuffix("\n") == closing:
            break
        lines.append(line)
    return HereDocument("".join(lines), is_expanded=closing == delimiter), start
