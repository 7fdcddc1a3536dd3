"""One trial of someone else's results, as every reader gives it."""

from typing import NamedTuple

MAX_ROWS = 250_000
TOO_MANY_ROWS = f"over {MAX_ROWS:,} trials, which is the limit. Average each task's repeats first."


class Row(NamedTuple):
    """One trial of someone else's results."""

    place: str  # the file and the row, for messages
    task: str
    arm: str
    score: float | None  # None is a missing trial
    repeat: int | None = None
    suite: str | None = None
    cost_usd: float | None = None
    seconds: float | None = None
    flags: tuple[str, ...] = ()
    reason: str | None = None
    setup: tuple[str, ...] = ()  # its cell in each column that marks set-ups
    metrics: tuple[float | None, ...] = ()  # its value in each column that is a further metric
