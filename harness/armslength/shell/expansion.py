"""The values of a command's words, as far as the script's text tells."""

import re
from collections.abc import Callable, Mapping, Sequence

from tree_sitter import Node

from armslength.shell.arguments import Words
from armslength.shell.syntax import grouped_into_words, source_of
from armslength.shell.work_limit import WORD_COST, WorkLimit

UNKNOWN_OUTPUT = "$_"
SUBSTITUTIONS = ("command_substitution", "process_substitution")
UNQUOTED_EXPANSION = re.compile(r"""\$[^'"]|"\$@""")
ESCAPE = re.compile(r"\\(?:\n|(.))")
ESCAPE_IN_QUOTES = re.compile(r'\\(?:\n|([$`"\\]))')
C_ESCAPE = re.compile(r"\\([nt'\"\\])")


class Expander:
    """Removes quotes and puts in variables. `output_of` runs a `$(...)`."""

    def __init__(
        self,
        variables: Callable[[], Mapping[str, str]],
        output_of: Callable[[Node], str],
        limit: WorkLimit,
    ) -> None:
        self._variables = variables
        self._output_of = output_of
        self._limit = limit

    def words(self, nodes: Sequence[Node]) -> Words:
        words = []
        for parts in grouped_into_words(nodes):
            word = self.joined(parts)
            if UNQUOTED_EXPANSION.match(source_of(parts[0])) and not word.startswith("$"):
                words += word.split()
            else:
                words.append(word)
        self._limit.spend(WORD_COST * len(words))
        return tuple(words)

    def joined(self, nodes: Sequence[Node]) -> str:
        return "".join(map(self.value, nodes))

    def value(self, node: Node) -> str:
        """A word's value. What cannot be known keeps a `$`."""
        if not self._limit.allows_more():
            return UNKNOWN_OUTPUT
        with self._limit:
            value = self._expand(node)
        self._limit.spend(len(value))
        return value

    def _expand(self, node: Node) -> str:
        text = source_of(node)
        if node.type == "raw_string":
            return text[1:-1]
        if node.type == "ansi_c_string":
            return C_ESCAPE.sub(_c_character, text[2:-1])
        if node.type in SUBSTITUTIONS:
            output = self._output_of(node)
            is_known = output and node.type == "command_substitution"
            return output.rstrip("\n") if is_known else UNKNOWN_OUTPUT
        if node.type == "string":
            return self._string(node)
        if node.type in ("concatenation", "command_name", "translated_string"):
            return self.joined(node.children)
        if not node.child_count:
            return ESCAPE.sub(r"\1", text)
        self.joined(node.named_children)  # for the commands in it
        if text.lstrip().startswith("$"):
            return self._variables().get(text.strip(" ${}"), text.lstrip())
        return text

    def _string(self, node: Node) -> str:
        """From its source, since the grammar leaves out line breaks and misplaces spaces."""
        source = node.text or b""
        pieces = []
        position = 1
        for part in node.named_children:
            if part.type == "string_content":
                continue
            start = part.end_byte - len((part.text or b"").lstrip()) - node.start_byte
            pieces += [_unescaped(source[position:start]), self.value(part)]
            position = part.end_byte - node.start_byte
        return "".join(pieces) + _unescaped(source[position:-1])


def _unescaped(quoted: bytes) -> str:
    return ESCAPE_IN_QUOTES.sub(r"\1", quoted.decode(errors="replace"))


def _c_character(escape: re.Match[str]) -> str:
    return {"n": "\n", "t": "\t"}.get(escape[1], escape[1])
