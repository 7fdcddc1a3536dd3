"""The @-imports and the comments of an instruction file, by Claude Code's rules for them."""

import posixpath
import re
from collections.abc import Container, Iterator

from markdown_it import MarkdownIt

from armslength.agents.front_matter import body_of
from armslength.sandbox.layout import HOME, WORKSPACE

COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
IMPORT = re.compile(r"(?<!\S)@((?:[^\s\\]|\\ )+)")
END_OF_SENTENCE = ".,;:!?)]}"
MARKDOWN = MarkdownIt().enable("table")


def without_comments(text: str) -> str:
    """A comment that starts a block is dropped. One in a sentence, a list or code stays."""
    if "<!--" not in text:
        return text
    lines = re.split(r"\r\n?|\n", text)
    for token in reversed(MARKDOWN.parse(text)):
        is_comment = token.type == "html_block" and token.content.lstrip().startswith("<!--")
        if is_comment and token.level == 0 and token.map:
            start, end = token.map
            lines[start:end] = [COMMENT.sub("", "\n".join(lines[start:end]))]
    return "\n".join(lines)


def find_imports(path: str, text: str, files: Container[str]) -> list[str]:
    """The paths that the file at `path` imports, whether or not they are among `files`.

    They are relative to the project. Those outside it start with `~/`, `../` or `/`.
    """
    found = []
    for prose in _prose(without_comments(body_of(text))):
        for written in IMPORT.findall(prose):
            target = written.partition("#")[0].replace("\\ ", " ")
            if _resolve(path, target) not in files:
                target = target.rstrip(END_OF_SENTENCE)
            if re.match(r"[\w.]|~?/.", target):
                found.append(_resolve(path, target))
    return list(dict.fromkeys(found))


def is_outside(path: str) -> bool:
    return path.startswith(("~/", "../", "/"))


def _prose(text: str) -> Iterator[str]:
    """Each run of text that is neither code nor HTML."""
    if "@" not in text:
        return
    for block in MARKDOWN.parse(text):
        for token in block.children or ():
            if token.type == "text":
                yield token.content


def _resolve(importer: str, target: str) -> str:
    folder = "" if target.startswith("~/") else posixpath.dirname(importer)
    path = posixpath.normpath(posixpath.join(folder, target))
    if path.startswith(f"{HOME}/"):
        return "~" + path.removeprefix(HOME)
    return path.removeprefix(f"{WORKSPACE}/")
