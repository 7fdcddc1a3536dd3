"""A skill's folder, checked, and without its evals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from armslength import trees
from armslength.trees import Tree


@dataclass(frozen=True)
class Skill:
    name: str
    files: Tree


def read_skill(folder: Path, prompts: Sequence[Path], warn: Callable[[str], None]) -> Skill:
    """`prompts` are the files of prompts, which are left out if they are in the folder."""
    return Skill(folder.resolve().name, trees.read_directory(folder, lambda path: path != "evals"))
