"""The pieces of which each tab of a trial is made."""

from armslength.report.excerpts import excerpt

MAX_TITLE = 1000  # bytes
MIN_ITEM = 200  # bytes, that a text keeps however much the page must shrink
MAX_READ = 8_000_000
# Drawn by page_trial.js. Its `cites` has, by the number of each rule that it is evidence for, which
# of its lines is meant: 0 is the first.
Block = dict[str, object]


def short_text(text: str, cap: int = MAX_TITLE) -> str:
    head, cut, tail = excerpt(text, cap)
    return f"{head} [{cut:,} bytes cut] {tail}" if cut else head


def note_block(text: str) -> Block:
    return {"kind": "note", "title": short_text(text)}
