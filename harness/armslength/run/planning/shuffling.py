"""Random orders that are the same on every machine and in every release."""

import hashlib
from collections.abc import Iterable
from typing import TypeVar

from armslength.study.model import Arm, Task

Named = TypeVar("Named", Arm, Task)


def shuffled(items: Iterable[Named], *seed: object) -> list[Named]:
    """The order in which tasks and arms run."""
    return sorted(items, key=lambda item: _digest(repr((*seed, item.name))))


def drawn(names: Iterable[str], seed: int) -> list[str]:
    """The order from which a sample is taken."""
    return sorted(names, key=lambda name: _digest(f"{seed} {name}"))


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()
