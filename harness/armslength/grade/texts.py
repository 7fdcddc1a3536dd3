"""Finding a file's text in what an agent sent or left, however it was indented or numbered."""

import bisect
from collections.abc import Iterable

from armslength.trees import Entry, Tree

MAX_TEXT_BYTES = 8 << 20
MIN_EVIDENCE = 24  # fewer characters than this can match by chance


def squeeze(text: str) -> str:
    return " ".join(text.split())


def lines_of(text: str) -> list[str]:
    return [line for line in map(squeeze, text.splitlines()) if line]


class Haystack:
    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = [squeeze(text) for text in texts]
        self.joined = "\0".join(self._texts)

    def __contains__(self, text: str) -> bool:
        return squeeze(text) in self.joined

    def share_of(self, text: str) -> float:
        """How much of the text, from its start, one of the texts has in order: 0 to 1."""
        if not (lines := lines_of(text)):
            return 1.0
        total, start = sum(map(len, lines)), lines[0][:MIN_EVIDENCE]
        best = max((_arrived(lines, own) for own in self._texts if start in own), default=0)
        return best / total if best >= min(MIN_EVIDENCE, total) else 0.0


def _arrived(lines: list[str], text: str) -> int:
    position = arrived = 0
    for line in lines:
        if (found := text.find(line, position)) < 0:
            absent = bisect.bisect(
                range(len(line)), False, key=lambda end: text.find(line[:end], position) < 0
            )
            return arrived + (absent - 1 if absent > MIN_EVIDENCE else 0)
        position, arrived = found + len(line), arrived + len(line)
    return arrived


def text_of(entry: Entry) -> str:
    is_small = entry.kind == "file" and entry.size <= MAX_TEXT_BYTES
    return entry.read().decode("utf-8-sig", "replace") if is_small else ""


def not_in(wanted: Iterable[str], *sources: Tree | str) -> set[str]:
    """Those of the squeezed texts that no source has. Trees are read a file at a time."""
    absent = set(wanted)
    for source in sources:
        for text in [source] if isinstance(source, str) else map(text_of, source.values()):
            if not absent:
                return absent
            squeezed = squeeze(text)
            absent = {item for item in absent if item not in squeezed}
    return absent
