"""Findings, in the words that all kinds of rule share."""

from collections.abc import Sequence

from armslength.results.rule_records import RuleFinding

MAX_QUOTED = 120


class Undecidable(Exception):
    """What is stored cannot tell. The reason is for people."""

    def __init__(self, reason: str, step: int | None = None) -> None:
        self.finding = RuleFinding(state="unknown", reason=reason, step=step)


def quoted(text: str) -> str:
    """A short line that can be stored, whatever the agent wrote."""
    line = " ".join(text[: 4 * MAX_QUOTED].split())
    if len(line) > MAX_QUOTED:
        line = line[:MAX_QUOTED] + "..."
    return f"`{printable(line)}`"


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else "\ufffd" for character in text)


def any_of(texts: Sequence[str]) -> str:
    return " or ".join(map(quoted, texts))


def finding(
    is_kept: bool,
    reason: str,
    step: int | None = None,
    path: str | None = None,
    line: int | None = None,
) -> RuleFinding:
    return RuleFinding(
        state="kept" if is_kept else "broken",
        reason=reason,
        step=step,
        path=path and printable(path),
        line=line,
    )
