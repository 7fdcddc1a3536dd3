"""Finding a file's text in what an agent sent or left, however it was indented or numbered."""

import bisect
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import ahocorasick

from armslength.trees import Entry, Tree

MAX_TEXT_BYTES = 8 << 20
MIN_EVIDENCE = 24  # fewer characters than this can match by chance
INDEXED_CHARACTERS = 256  # of each text that is looked for, which bounds the memory
COMMENT = re.compile(r"\s*(#(\s|#|$)|//)")
FIRST_WORD = re.compile(r"\A\S*")
EMPHASIS = "*_`"
# The first alternative takes the marks of a block quote, which start each of its wrapped lines.
LAYOUT_OR_WORD = re.compile(r"^[ \t>]+|(?P<word>[^\s*_`]+)", re.MULTILINE)


def is_comment(line: str) -> bool:
    return bool(COMMENT.match(line))


def squeeze(text: str) -> str:
    return " ".join(text.split())


def lines_of(text: str) -> list[str]:
    return [line for line in map(squeeze, text.splitlines()) if line]


def without_middle(text: str, limit: int) -> str:
    """It is cut between words: half a key or half a path would not be recognised, and be shared."""
    if len(text) <= limit:
        return text
    half = limit // 2
    head = FIRST_WORD.sub("", text[:half][::-1])[::-1]
    tail = FIRST_WORD.sub("", text[len(text) - half :])
    return f"{head}[{len(text) - len(head) - len(tail):,} characters cut]{tail}"


class Span(NamedTuple):
    """A place in a text: `text[start:end]`."""

    start: int
    end: int


def find_quote(quote: str, text: str) -> Span | None:
    """Where the text first has the quote, whatever the spacing, wrapping and Markdown emphasis."""
    wanted, _ = _words(quote)
    joined, words = _words(text)
    found = joined.find(wanted)
    if not wanted or found < 0:
        return None
    start = _place_of(found, words)
    end = _place_of(found + len(wanted) - 1, words) + 1
    # With the marks that open and close it.
    return Span(len(text[:start].rstrip(EMPHASIS)), len(text) - len(text[end:].lstrip(EMPHASIS)))


@lru_cache(maxsize=2)  # one text is searched for many quotes in turn
def _words(text: str) -> tuple[str, list[re.Match[str]]]:
    """Joined, and each with its place."""
    words = [found for found in LAYOUT_OR_WORD.finditer(text) if found["word"]]
    return "".join(word[0] for word in words), words


def _place_of(index: int, words: list[re.Match[str]]) -> int:
    """Where the text has the character with this index among those of its words."""
    for word in words:
        if index < len(word[0]):
            break
        index -= len(word[0])
    return word.start() + index


class Haystack:
    """Texts to search, in which all runs of white space are alike."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = [squeeze(text) for text in texts]
        self.joined = "\0".join(self._texts)

    def __contains__(self, text: str) -> bool:
        return squeeze(text) in self.joined

    def most_copies(self, text: str) -> int:
        """In any one of the texts."""
        wanted = squeeze(text)
        return max((own.count(wanted) for own in self._texts), default=0)

    def share_of(self, text: str) -> float:
        """How much of the text, from its start, one of the texts has in order: 0 to 1."""
        lines = lines_of(text)
        if not lines:
            return 1.0
        total = sum(map(len, lines))
        start = lines[0][:MIN_EVIDENCE]
        best = max((_arrived(lines, own) for own in self._texts if start in own), default=0)
        if best < min(MIN_EVIDENCE, total):
            return 0.0
        return best / total


def _arrived(lines: list[str], text: str) -> int:
    """How many characters of the lines the text has, in order, up to the first that it lacks."""
    position = 0
    arrived = 0
    for line in lines:
        found = text.find(line, position)
        if found < 0:
            start_length = _longest_start(line, text, position)
            if start_length >= MIN_EVIDENCE:
                arrived += start_length
            break
        position = found + len(line)
        arrived += len(line)
    return arrived


def _longest_start(line: str, text: str, position: int) -> int:
    """The length of the longest start of the line that the text has, from this position on."""

    def is_absent(length: int) -> bool:
        return text.find(line[:length], position) < 0

    return bisect.bisect(range(len(line)), False, key=is_absent) - 1


def text_of(entry: Entry) -> str:
    if entry.kind != "file" or entry.size > MAX_TEXT_BYTES:
        return ""
    return entry.read().decode("utf-8-sig", "replace")


def plain_text(content: bytes) -> str | None:
    """None unless the file is text in UTF-8."""
    if b"\0" in content or content.startswith(b"%PDF"):
        return None
    try:
        return content.decode()
    except UnicodeDecodeError:
        return None


class Finder:
    """Looks for many texts at once, in a time that does not grow with their number."""

    def __init__(self, wanted: Iterable[str]) -> None:
        by_start: dict[str, list[str]] = {}
        for text in set(wanted) - {""}:
            by_start.setdefault(text[:INDEXED_CHARACTERS], []).append(text)
        self._automaton = ahocorasick.Automaton()
        for start, texts in by_start.items():
            self._automaton.add_word(start, (len(start), texts))
        self._automaton.make_automaton()

    def found_in(self, text: str) -> set[str]:
        found: set[str] = set()
        if not len(self._automaton):
            return found
        for last, (length, candidates) in self._automaton.iter(text):
            for candidate in candidates:
                if text.startswith(candidate, last + 1 - length):
                    found.add(candidate)
        return found


def each_text(*sources: Tree | str) -> Iterator[str]:
    """Trees are read a file at a time."""
    for source in sources:
        if isinstance(source, str):
            yield source
        else:
            yield from map(text_of, source.values())


def not_in(wanted: Iterable[str], *sources: Tree | str) -> set[str]:
    """Those of the squeezed texts that no source has."""
    absent = set(wanted) - {""}
    finder = Finder(absent)
    for text in each_text(*sources):
        if not absent:
            break
        absent -= finder.found_in(squeeze(text))
    return absent
