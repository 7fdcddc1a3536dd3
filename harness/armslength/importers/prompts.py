"""Prompts, from the files in which people and other tools keep them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from armslength.study.parsing import decode
from armslength.trees import Tree


@dataclass(frozen=True)
class Prompt:
    name: str  # a folder's name, which stays the same when other prompts are added
    text: str
    files: Tree = field(default_factory=dict)
    expected: str = ""
    expectations: tuple[str, ...] = ()
    should_trigger: bool | None = None


def find_evals(skill: Path) -> list[Path]:
    """The skill's own evals, each a path for `read_prompts`."""
    return []


def read_prompts(path: Path, warn: Callable[[str], None]) -> list[Prompt]:
    lines = filter(str.strip, decode(str(path), path.read_bytes()).splitlines())
    return [Prompt(f"prompt-{number}", line) for number, line in enumerate(lines, start=1)]
