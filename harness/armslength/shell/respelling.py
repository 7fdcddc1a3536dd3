"""Rewrites what tree-sitter-bash misreads into code that means the same and that it reads well.

It rejects many valid here-documents, takes the line after `a | b | c` for arguments of `c`,
and trips over backquotes, a lone `$`, `[` and `==`.
"""

import re

from armslength.shell.here_documents import HereDocument, document_at

MAX_TOKENS = 6000  # the time that the grammar takes over broken code grows with their square
WEIGHTS = {"\\": 0, "|": 4}  # pipes take memory too
HERE_STRING = "here-string:"
PLAIN_TOKEN = re.compile(
    r"""\\. | \$'(?:[^'\\]|\\.)*+'? | '[^']*+'? | \$[$?\#] | \$\{[^{}"`(\n]*+\} | \|\|
    | \(\((?:[^()]|\([^()]{0,100}+\)){0,200}+\)\) | \[\[\ (?:(?!\[\[\ ).){1,500}?\ \]\]
    | (?P<dropped>(?<![^\s;&|(])(?:\#[^\n]*+ | time\ +(?=[({]|for\ |while\ )))
    | (?P<literal>\$(?![\w{(@*!'"-]) | (?<![^\s;&|(])(?:==|=~|\[)(?![^\s;&|)<>]))
    | `(?P<backquoted>(?:[^`\\]|\\.)*+)`
    | (?P<here_string><<<[ \t]*+)
    | <<(?P<tabs>-?)[ \t]*+(?P<delimiter>(?:'[^'\n]*+'|"[^"\n]*+"|[^\s;&|<>()'"`])++)
    | ["()|;\n]""",
    re.VERBOSE | re.DOTALL,
)
QUOTED_TOKEN = re.compile(r'\\.|"|\$\((?!\()|`(?P<backquoted>(?:[^`\\]|\\.)*+)`', re.DOTALL)
GOES_ON = re.compile(r"([|&{]|^\s*(in|then|else|do)|case \S+ in)\Z")


class Respeller:
    """One pass over a script, which knows what is quoted and no more of the grammar.

    A here-document becomes `<NAME`, and is added to `documents` by that name.
    """

    def __init__(self, script: str, documents: dict[str, HereDocument]) -> None:
        self._script = script.replace("\0", "")
        self._documents = documents
        self._position = 0
        self._opened: list[str] = []  # quotes and parentheses
        self._piped: set[int] = set()  # the depths at which a pipeline has not ended
        self._waiting: dict[str, re.Match[str]] = {}  # here-documents that start on the next line
        self._last_code = ""

    @property
    def has_reached_end(self) -> bool:
        return self._position >= len(self._script)

    def code(self) -> str:
        pieces: list[str] = []
        count = 0
        while count < MAX_TOKENS:
            tokens = QUOTED_TOKEN if self._is_quoted() else PLAIN_TOKEN
            token = tokens.search(self._script, self._position)
            if not token:
                pieces.append(self._script[self._position :])
                self._position = len(self._script)
                break
            count += WEIGHTS.get(token[0][0], 1)
            between = self._script[self._position : token.start()]
            self._position = token.end()
            self._last_code = between.rstrip() or self._last_code
            pieces += [between, self._respelled(token)]
            if token[0] not in ("\n", "\\\n"):
                self._last_code = pieces[-1] or self._last_code
        return "".join(pieces)

    def _is_quoted(self) -> bool:
        return self._opened[-1:] == ['"']

    def _respelled(self, token: re.Match[str]) -> str:
        match token.lastgroup:
            case "dropped":
                return ""
            case "literal":
                return f"'{token[0]}'"
            case "backquoted":  # read apart, as bash does: an error in it spoils nothing else
                return f"$(<{self._add(HereDocument(token[0], is_expanded=True))})"
            case "here_string":
                return f"<{HERE_STRING}"
            case "delimiter":
                name = self._add(HereDocument("", is_expanded=False))
                self._waiting[name] = token
                return f"<{name}"
        if token[0] == "\n":
            return self._end_of_line()
        self._note_nesting(token[0])
        return token[0]

    def _add(self, document: HereDocument) -> str:
        name = f"here-document-{len(self._documents)}"
        self._documents[name] = document
        return name

    def _note_nesting(self, text: str) -> None:
        if text == "|":
            self._piped.add(len(self._opened))
        if text in (";", ")"):
            self._piped.discard(len(self._opened))
        if text == ")" or (text == '"' and self._is_quoted()):
            del self._opened[-1:]
        elif text in ('"', "(", "$("):
            self._opened.append(text)

    def _end_of_line(self) -> str:
        for name, operator in self._waiting.items():
            self._documents[name], self._position = document_at(
                self._script, self._position, operator["delimiter"], bool(operator["tabs"])
            )
        self._waiting = {}
        # Without the space, a `\ls` that starts the next line would join this one.
        if len(self._opened) in self._piped and not GOES_ON.search(self._last_code[-80:]):
            self._piped.discard(len(self._opened))
            return ";\n "
        return "\n "
