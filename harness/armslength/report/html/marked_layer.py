"""A layer's own text, cut into passages where the quotes of a rules file start and end."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from armslength.report.excerpts import Excerpt, excerpt, readable
from armslength.report.html.rule_plot import PlottedRule
from armslength.report.html.stored_layers import LayerText
from armslength.text_search import Span, find_quote

MAX_SHOWN = 100_000  # bytes of one file
SHORTEST_PASSAGE = 100  # bytes that are kept of each, however little room there is


@dataclass(frozen=True, eq=False)
class Quote:
    """Words of a layer. Those that are neither a rule nor unchecked are no rule."""

    text: str
    rule: PlottedRule | None = None
    why_unchecked: str | None = None


@dataclass(frozen=True)
class Passage:
    """A stretch of text in which no quote starts or ends."""

    text: Excerpt
    quote: Quote | None  # of those that it is part of: a rule, and then the shortest
    ended: list[Quote]  # those that end with it

    @property
    def is_no_rule(self) -> bool:
        return bool(self.quote and not self.quote.rule and self.quote.why_unchecked is None)


@dataclass(frozen=True)
class MarkedFile:
    """A file or a preamble that a rule quotes."""

    name: str
    passages: list[Passage]


class MarkedLayer:
    """Each quote is marked once, in the first text that has it."""

    def __init__(self, texts: Sequence[LayerText], quotes: Sequence[Quote], room: int) -> None:
        self.unfound = list(quotes)
        self.files: list[MarkedFile] = []
        quoted = []
        for name, written in texts:
            if not any(quote.rule for quote in self.unfound):
                break
            # Whole, and before it is cut: a quote may end inside a key.
            text = readable(written).strip("\n")
            spans = _spans(self.unfound, text)
            if any(quote.rule for quote in spans):
                quoted.append((name, text, spans))
                self.unfound = [quote for quote in self.unfound if quote not in spans]
        for name, text, spans in quoted:
            limit = min(MAX_SHOWN, room // len(quoted))
            self.files.append(MarkedFile(name, _passages(text, spans, limit)))


def _spans(quotes: Sequence[Quote], text: str) -> dict[Quote, Span]:
    spans = {}
    for quote in quotes:
        span = find_quote(readable(quote.text), text)
        if span:
            spans[quote] = span
    return spans


def _passages(text: str, spans: dict[Quote, Span], limit: int) -> list[Passage]:
    """In a text over the limit, each long passage keeps its start and its end."""
    edges = {0, len(text)}
    for span in spans.values():
        edges.update(span)
    if len(text.encode()) > limit:
        limit = max(limit // (len(edges) - 1), SHORTEST_PASSAGE)
    ranked = sorted(
        spans, key=lambda quote: (not quote.rule, spans[quote].end - spans[quote].start)
    )
    passages = []
    for start, end in pairwise(sorted(edges)):
        around = [quote for quote in ranked if spans[quote].start <= start < spans[quote].end]
        ended = [quote for quote in around if spans[quote].end == end]
        passages.append(Passage(excerpt(text[start:end], limit), next(iter(around), None), ended))
    return passages
