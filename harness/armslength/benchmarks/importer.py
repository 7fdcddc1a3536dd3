"""The interface of a benchmark's importer: what it is given, and what it yields."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from armslength import trees
from armslength.benchmarks.official_judge import OfficialJudge
from armslength.sandbox.engine import Notify
from armslength.trees import Tree


@dataclass(frozen=True)
class BenchmarkSource:
    """Where the user says that a benchmark's tasks are."""

    place: str  # a path, or a dataset's name on the hub
    split: str | None
    notify: Notify


@dataclass(frozen=True)
class ImportedTask:
    """One task, as its folders will have it. Its gold answer is `solution/` in `oracle`."""

    prompt: str
    settings: Mapping[str, Any]
    oracle: Tree
    files: Tree = field(default_factory=dict)
    skills: Tree = field(default_factory=dict)  # the benchmark's own, a folder each
    caveat: str = ""  # if its judge has never run on the real benchmark
    gold: Callable[[], Tree] = dict  # more of `oracle`, too costly to get for tasks not chosen
    shared: Tree = field(default_factory=dict)  # services' files that all its tasks have


@dataclass(frozen=True)
class Unsupported:
    """A task that cannot be imported."""

    reason: str  # what it has or lacks


FoundTasks = Iterator[tuple[str, ImportedTask | Unsupported]]  # each with its name


@dataclass(frozen=True)
class Importer:
    """How to read one benchmark, and what its tasks need on this machine."""

    read: Callable[[BenchmarkSource], FoundTasks]
    judges: tuple[OfficialJudge, ...] = ()
    needs_docker: bool = True


def read_folder(path: Path) -> Tree:
    """Empty if there is no such folder."""
    return trees.read_directory(path) if path.is_dir() else {}
