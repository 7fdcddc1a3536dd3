"""Taking the account of the fix out of a text, so that the symptom and the wish are left."""

import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

from markdown_it import MarkdownIt

from armslength.mining.prompts import narration_words as words
from armslength.mining.prompts.code_change import CodeChange, words_in
from armslength.text_search import squeeze

MARKDOWN = MarkdownIt("commonmark", {"html": False}).disable("inline")
SENTENCE_END = re.compile(r"(?<!e\.g\.)(?<!i\.e\.)(?<!vs\.)(?<=[.!?])\s+(?=[^a-z])")
CODE_SPAN = re.compile(r"`+([^`]+)`+")
LOOKS_LIKE_CODE = re.compile(r"\b\w*(?:[A-Za-z]_\w|[a-z][A-Z]|_[A-Za-z])\w*|\w+(?=\()|\w+\.\w{3,}")
SEVERAL_WORDS = re.compile(r"[A-Za-z]_[A-Za-z]|^[a-z]+[A-Z]")  # and so not a word of the prose
# A heading that is not marked as one: "Root cause: ..." or "**Fix**".
LABEL = re.compile(r"(?:\*\*)?((?:[A-Za-z]+ ){0,2}[A-Za-z]+)(?::\*\*|\*\*[:.]?|\.\*\*|:)(?:\s+|$)")
POINTS_BACK = re.compile(r"(?i)(this|that|these|those|it|its|they|both|so|instead|also|then)\b")
MIN_QUOTED_LENGTH = 16  # a shorter line can be in a text by chance
MIN_WORDS_OF_A_STATEMENT = 8  # a shorter sentence with a colon only announces what follows
MAX_CODE_LINES = 30
LABEL_LEVEL = 7  # below that of any heading


@dataclass(frozen=True)
class Block:
    """A part of a text in Markdown."""

    kind: Literal["heading", "paragraph", "item", "code"]
    text: str
    level: int = 0  # of a heading


class Narration:
    """Knows the words and the lines of one fix, and so which sentences tell of it."""

    def __init__(
        self, code: CodeChange, stated: Collection[str], new_names: Collection[str]
    ) -> None:
        """`stated` are the words that the prompt has to give anyway, with these new names."""
        public = code.words_of_new_tests | set(stated)
        self._inner_words = words_in(*code.fix.lines) - words_in(*code.replaced.lines) - public
        old_code = code.functions_before | words_in(*code.replaced.lines)
        self._old_inner_words = set(filter(SEVERAL_WORDS.search, old_code - public))
        self._inner_functions = code.functions_before - public
        self._file_names = [posixpath.basename(file.path) for file in code.sources]
        self._old_lines = {_compact(line) for file in code.sources for line in file.old.split("\n")}
        self._new_names = set(new_names)
        lines = map(_compact, [*code.fix.lines, *code.replaced.lines])
        in_tests = _compact("".join(code.new_tests.lines))
        self._lines = {
            line for line in lines if len(line) >= MIN_QUOTED_LENGTH and line not in in_tests
        }

    def removed_from(self, text: str) -> str:
        kept: list[Block] = []
        was_kept = True
        lead_was_cut = False  # of the list that this block may be in
        for block in _in_wanted_sections(_blocks(text)):
            is_orphan = {"code": not was_kept, "item": lead_was_cut}.get(block.kind)
            rest = "" if is_orphan else self._rest_of(block)
            if rest:
                kept.append(Block(block.kind, rest))
            elif kept and block.kind == "code":
                kept[-1] = _without_lead(kept[-1])
            was_kept = bool(rest) and rest[-1] == block.text[-1]
            if block.kind == "paragraph":
                lead_was_cut = block.text.endswith(":") and not was_kept
        return _joined(_without_loose_leads(kept))

    def names_inner_code(self, sentence: str) -> bool:
        """Whether it has a name that only the fix uses, or quotes one of the fix's lines."""
        return bool(_names_in(sentence) & self._inner_words) or self.quotes_source(sentence)

    def quotes_source(self, text: str) -> bool:
        compact = _compact(text)
        return any(line in compact for line in self._lines)

    def _rest_of(self, block: Block) -> str:
        if block.kind == "code":
            return block.text if self._is_an_example(block.text) else ""
        kept = []
        was_kept = True
        for sentence in SENTENCE_END.split(block.text):
            if self._tells_of_the_edit(sentence):
                break  # the rest of the paragraph goes on about it
            is_orphan = not was_kept and POINTS_BACK.match(sentence)
            was_kept = not (is_orphan or self.narrates(sentence))
            if was_kept:
                kept.append(words.HOW_CLAUSE.sub(".", sentence))
        return " ".join(kept)

    def _is_an_example(self, code: str) -> bool:
        """Of use or of output, and not a piece of the source."""
        if code.count("\n") > MAX_CODE_LINES or words.TELLS_OF_THE_PROCESS.search(code):
            return False
        lines = [line for line in map(_compact, code.split("\n")) if len(line) >= MIN_QUOTED_LENGTH]
        is_old_source = sum(line in self._old_lines for line in lines) > len(lines) / 2
        return not (is_old_source or self.quotes_source(code))

    def narrates(self, sentence: str) -> bool:
        if words.TELLS_OF_THE_PROCESS.search(sentence):
            return True
        what = _without_how(sentence)
        if self.names_inner_code(what) or _names_in(what) & self._inner_functions:
            return True
        if words_in(what) & self._new_names:
            return False
        tells_of_the_cause = words_in(what) & self._old_inner_words
        names_a_file = any(name in what for name in self._file_names)
        return bool(tells_of_the_cause) or names_a_file or self._tells_of_the_edit(sentence)

    def _tells_of_the_edit(self, sentence: str) -> bool:
        what = _without_how(sentence)
        if words_in(what) & self._new_names:
            return False
        return bool(words.TELLS_OF_THE_EDIT.search(what))


def _without_how(sentence: str) -> str:
    return words.HOW_CLAUSE.sub("", words.TYPE_PREFIX.sub("", sentence))


def _names_in(sentence: str) -> set[str]:
    """The words that it writes as code."""
    return words_in(*CODE_SPAN.findall(sentence), *LOOKS_LIKE_CODE.findall(sentence))


def _compact(code: str) -> str:
    return re.sub(r"\s", "", code).strip("{};,:")


def _blocks(text: str) -> Iterator[Block]:
    text = words.FOLDED_PART.sub("", text)
    tokens = MARKDOWN.parse(text)
    for index, token in enumerate(tokens):
        if token.type in ("fence", "code_block"):
            fence = token.markup or "```"
            yield Block("code", f"{fence}{token.info}\n{token.content.rstrip()}\n{fence}")
        elif token.type == "heading_open":
            yield Block("heading", tokens[index + 1].content, int(token.tag[1:]))
        elif token.type == "paragraph_open":
            is_item = index > 0 and tokens[index - 1].type == "list_item_open"
            yield from _prose(tokens[index + 1].content, is_item)


def _prose(text: str, is_item: bool) -> Iterator[Block]:
    if text.startswith(("|", "[ ]", "[x]", "[X]", "![", "<img", "[!")):
        return  # tables, checklists and pictures
    text = squeeze(text).removeprefix("- ")
    label = LABEL.match(text)
    if label and (words.OTHER_SECTION.search(label[1]) or words.WANTED_SECTION.search(label[1])):
        if is_item and _is_other_section(label[1]):
            return
        if not is_item and not text[0].islower():  # "fix: ..." is a subject
            yield Block("heading", label[1], LABEL_LEVEL)
            text = text[label.end() :]
    if any(map(str.isalpha, text)):
        yield Block("item" if is_item else "paragraph", text)


def _is_other_section(heading: str) -> bool:
    return bool(words.OTHER_SECTION.search(heading) and not words.WANTED_SECTION.search(heading))


def _in_wanted_sections(blocks: Iterator[Block]) -> Iterator[Block]:
    skipped_level = 0
    for block in blocks:
        if block.kind != "heading":
            if not skipped_level:
                yield block
        elif not skipped_level or block.level <= skipped_level:
            skipped_level = block.level if _is_other_section(block.text) else 0


def _without_loose_leads(blocks: list[Block]) -> list[Block]:
    kept = []
    for block, after in zip(blocks, [*blocks[1:], None], strict=False):
        leads_somewhere = after and after.kind in ("code", "item")
        kept.append(block if leads_somewhere else _without_lead(block))
    return [block for block in kept if block.text]


def _without_lead(block: Block) -> Block:
    """Such as "It should have been:", once the code or the list after it has gone."""
    if not block.text.endswith(":"):
        return block
    *sentences, lead = SENTENCE_END.split(block.text)
    if len(lead.split()) >= MIN_WORDS_OF_A_STATEMENT:
        sentences.append(f"{lead[:-1]}.")
    return Block(block.kind, " ".join(sentences))


def _joined(blocks: list[Block]) -> str:
    text = ""
    for before, block in zip([None, *blocks], blocks, strict=False):
        if before:
            text += "\n" if before.kind == block.kind == "item" else "\n\n"
        text += f"- {block.text}" if block.kind == "item" else block.text
    return text
