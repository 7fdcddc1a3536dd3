"""Names cut to fit a chart, so that different names still read differently."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable

from armslength.report.sharing import shareable

KEPT_START = 5


def short_labels(names: Iterable[str], length: int) -> dict[str, str]:
    """By name. Each has at most `length` characters, which is 12 or more."""
    texts = {name: shareable(name) for name in names}
    labels = {name: _without_middle(text, length) for name, text in texts.items()}
    for alike in _clashes(labels):
        shared = os.path.commonprefix([texts[name] for name in alike])
        for name in alike:
            labels[name] = _from_difference(texts[name], shared, length)
    if _clashes(labels):  # the names differ in too many places to show them all
        for number, name in enumerate(labels, 1):
            labels[name] = f"{number}. {_without_middle(labels[name], length - 4)}"
    return labels


def _clashes(labels: dict[str, str]) -> list[list[str]]:
    names = defaultdict(list)
    for name, label in labels.items():
        names[label].append(name)
    return [alike for alike in names.values() if len(alike) > 1]


def _without_middle(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    half = length // 2
    return f"{text[: half - 1]}…{text[-half:]}"


def _from_difference(text: str, shared: str, length: int) -> str:
    """Its start, and then the word in which it first differs from the others."""
    if len(text) <= length:
        return text
    word_start = len(re.sub(r"[^\W_]{0,4}$", "", shared))
    if word_start > KEPT_START + 1:
        text = f"{text[:KEPT_START]}…{text[word_start:]}"
    return text if len(text) <= length else f"{text[: length - 1]}…"
