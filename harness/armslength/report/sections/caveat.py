"""One thing that a reader must know beside a run's figures."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Caveat:
    """A warning or a fact about a run, with any lines that belong under it."""

    text: str
    details: Sequence[str] = ()
    is_grave: bool = False  # it changes what the verdict means
