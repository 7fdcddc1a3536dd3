"""Prompts in a text file, one on each line, or in Markdown, one for each heading or list item."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token

from armslength.agents.front_matter import header_of
from armslength.compare.skills.prompt import FoundPrompt, make_prompt, read_input
from armslength.compare.skills.skill_folder import Warn
from armslength.errors import InputError
from armslength.trees import Entry

LIST_MARKER = re.compile(r"^([-*+•]|\d+[.)])\s+")
COMMENT_LINE = re.compile(r"#+(\s|$)")
PARAGRAPH_BREAK = re.compile(r"\S\s*\n\s*\n\s*\S")
FIRST_FIELD = re.compile(r"---\n[\w-]+:")  # without one, the dashes only separate prompts
HTML_COMMENT = re.compile(r"<!--.*-->\s*", re.S)
HEADING_WITHOUT_SPACE = re.compile(r"^##+\w.*", re.M)
CLOSING_RULE = re.compile(r"(^|\n)[-*_]{3,}$")
EXPECTATIONS = re.compile(r"^\W*(expected( \w+)?|expectations|assertions)\W*(:|$)", re.I | re.M)
# With a space in its path it is no link to Markdown, but it was meant as one.
LOOSE_LINK = re.compile(r"\]\(([^()]+\.\w+)\)")
NOT_A_FILE = re.compile(r"[a-z][a-z+.-]+:|#|//|www\.|$", re.I)


def read_line_prompts(path: Path, text: str, warn: Warn) -> Iterator[FoundPrompt]:
    lines = {}
    comments = []
    for number, line in enumerate(text.split("\n"), start=1):
        line = line.strip()
        if COMMENT_LINE.match(line):
            comments.append(number)
        elif line:
            lines[number] = line

    if comments:
        warn(
            f"{path}: lines that start with '# ' are left out, the first being line {comments[0]}."
        )
    has_adjacent_lines = any(number + 1 in lines for number in lines)
    if has_adjacent_lines and PARAGRAPH_BREAK.search(text):
        warn(f"{path}: each line is a prompt. For longer ones, use a .md file with headings.")

    is_list = all(LIST_MARKER.match(line) for line in lines.values())
    for number, line in lines.items():
        if is_list:
            line = LIST_MARKER.sub("", line)
        yield FoundPrompt(f"{path}: line {number}", make_prompt("", line, {}))


@dataclass(frozen=True)
class MarkdownBlock:
    """A block of Markdown, from line `start` up to line `end`, counted from 0."""

    token: Token
    start: int
    end: int


@dataclass(frozen=True)
class PromptLines:
    """Where a prompt is: its heading from line `start`, and its text from `body` up to `end`."""

    start: int
    body: int
    end: int


class MarkdownFile:
    """A Markdown file's lines and blocks, without its front matter and comments."""

    def __init__(self, text: str) -> None:
        header = header_of(text)
        if FIRST_FIELD.match(header):
            blank_lines = "\n" * header.count("\n")  # so that line numbers stay true
            text = blank_lines + text.removeprefix(header)
        text = re.sub(r"(?m)^(#+)\xa0", r"\1 ", text)  # as Option-space types it
        self.lines = text.split("\n")
        self.blocks = []
        self._comment_lines: set[int] = set()
        for token in MarkdownIt().parse(text):
            if not token.map:
                continue
            start, end = token.map
            self.blocks.append(MarkdownBlock(token, start, end))
            if token.type == "html_block" and HTML_COMMENT.fullmatch(token.content):
                self._comment_lines.update(range(start, end))

    def text(self, start: int, end: int) -> str:
        kept = []
        for number, line in enumerate(self.lines[start:end], start):
            if number not in self._comment_lines:
                kept.append(line.rstrip())
        return CLOSING_RULE.sub("", "\n".join(kept).strip()).strip()

    def find(self, kind: str, level: int) -> list[MarkdownBlock]:
        of_kind = [block for block in self.blocks if block.token.type == kind]
        return [block for block in of_kind if block.token.level == level]

    def headings(self) -> list[MarkdownBlock]:
        headings = self.find("heading_open", level=0)
        if any(heading.token.markup.startswith("#") for heading in headings):
            # Then --- is a rule, and does not underline a heading.
            return [heading for heading in headings if heading.token.markup != "-"]
        return headings

    def mistyped_headings(self) -> Iterator[str]:
        for block in self.blocks:
            mistyped = HEADING_WITHOUT_SPACE.search(block.token.content)
            if block.token.type == "inline" and mistyped:
                yield mistyped[0]

    def linked_files(self, start: int, end: int) -> Iterator[str]:
        for block in self.blocks:
            if start <= block.start < end:
                for token in block.token.children or ():
                    yield from _linked_files(token)


def _linked_files(token: Token) -> Iterator[str]:
    targets = [str(token.attrs.get("href") or token.attrs.get("src") or "")]
    if token.type == "text":
        targets += LOOSE_LINK.findall(token.content)
    for target in targets:
        if not NOT_A_FILE.match(target):
            yield unquote(target.partition("#")[0])


def read_markdown_prompts(path: Path, text: str, warn: Warn) -> Iterator[FoundPrompt]:
    file = MarkdownFile(text)
    for line in file.mistyped_headings():
        warn(f"{path}: {line!r:.40} is not a heading. To make it one, put a space after the #.")

    list_items = _list_items(file)
    heading_lines = [heading.start for heading in file.headings()]
    for lines in list_items or _sections(path, file, warn):
        where = f"{path}: line {lines.start + 1}"
        later_headings = [line for line in heading_lines if line >= lines.body]
        if not file.text(lines.body, min([lines.end, *later_headings])):
            raise InputError(
                f"{where}: the heading has no prompt right under it. Write one, or take the "
                "heading out: each prompt has one heading, and all are at the same level."
            )
        request = file.text(lines.body, lines.end)
        if EXPECTATIONS.search(request):
            warn(f"{where}: the agent sees what is expected too. To hide it, use an evals.json.")
        if list_items:
            request = LIST_MARKER.sub("", request)

        inputs: dict[str, Entry] = {}
        for link in file.linked_files(lines.body, lines.end):
            inputs |= read_input(where, link, [path.parent])
        label = file.text(lines.start, lines.body)
        yield FoundPrompt(where, make_prompt(label, request, inputs))


def _list_items(file: MarkdownFile) -> list[PromptLines]:
    """The items, if the file has only a list and perhaps a title."""
    headings = file.headings()
    items = file.find("list_item_open", level=1)
    if len(headings) > 1 or not items:
        return []
    after_title = headings[0].end if headings else 0
    if file.text(after_title, items[0].start) or file.text(items[-1].end, len(file.lines)):
        return []
    return [PromptLines(item.start, item.start, item.end) for item in items]


def _sections(path: Path, file: MarkdownFile, warn: Warn) -> list[PromptLines]:
    """What is under each heading of the highest level, apart from a title."""
    headings = file.headings()
    if not headings:
        raise InputError(f"{path} has no prompts under headings. Add some, or name it .txt.")
    after_title = 0
    if _starts_with_a_title(file, headings):
        after_title = headings.pop(0).end

    highest = min(heading.token.tag for heading in headings)
    tops = [heading for heading in headings if heading.token.tag == highest]
    if file.text(after_title, tops[0].start):
        warn(f"{path}: the text above line {tops[0].start + 1} is in no prompt, and is left out.")
    ends = [heading.start for heading in tops[1:]] + [len(file.lines)]
    return [PromptLines(top.start, top.end, end) for top, end in zip(tops, ends, strict=True)]


def _starts_with_a_title(file: MarkdownFile, headings: list[MarkdownBlock]) -> bool:
    if len(headings) < 2:
        return False
    first, *others = [heading.token.tag for heading in headings]
    if first < min(others):
        return True
    if file.text(headings[0].end, headings[1].start):
        return False
    return first not in others or first == others[0] == "h1"
