"""What every importer of a benchmark gives."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from armslength.benchmarks.official_judge import Official
from armslength.sandbox.engine import Notify
from armslength.trees import Tree


@dataclass(frozen=True)
class Source:
    place: str  # a path, or a dataset's name on the hub
    split: str | None
    notify: Notify


@dataclass(frozen=True)
class Imported:
    """One task, as its folders will have it. Its gold answer is `solution/` in `oracle`."""

    prompt: str
    settings: Mapping[str, Any]
    oracle: Tree
    files: Tree = field(default_factory=dict)
    skills: Tree = field(default_factory=dict)  # the benchmark's own, a folder each
    caveat: str = ""  # if its judge has never been met
    gold: Callable[[], Tree] = dict  # more of `oracle`, too costly to get for tasks not chosen
    shared: Tree = field(default_factory=dict)  # services' files that all its tasks have


@dataclass(frozen=True)
class Unsupported:
    reason: str


Found = Iterator[tuple[str, Imported | Unsupported]]  # by the task's name


@dataclass(frozen=True)
class Importer:
    read: Callable[[Source], Found]
    judges: tuple[Official, ...] = ()
    needs_docker: bool = True
