"""A request to give the agent, with its input files."""

import hashlib
import posixpath
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from armslength import trees
from armslength.compare.skills.case_limits import CaseLimits
from armslength.compare.skills.skill_folder import SKILL, check_size, slug
from armslength.errors import InputError
from armslength.trees import Tree

NUMBERING = re.compile(r"^\W*(prompt|task|test|case|eval|example)?\W*\d+\b", re.I)
LONGEST_NAME = 32


@dataclass(frozen=True)
class Prompt:
    """One request, and what a judge should expect of the answer."""

    name: str  # a folder's name, which stays the same when other prompts are added
    text: str
    files: Tree = field(default_factory=dict)
    expected: str = ""
    expectations: tuple[str, ...] = ()
    should_trigger: bool | None = None
    limits: CaseLimits = field(default_factory=CaseLimits)

    @property
    def identity(self) -> str:
        """Two prompts with one identity ask the same question."""
        return _identity(self.text, self.files, self.should_trigger)


@dataclass(frozen=True)
class FoundPrompt:
    """A prompt, with the file and line to name in messages."""

    where: str
    prompt: Prompt


def make_prompt(
    label: str,
    text: str,
    files: Tree,
    expected: str = "",
    expectations: tuple[str, ...] = (),
    should_trigger: bool | None = None,
) -> Prompt:
    """Names the prompt, and tells the agent of the input files that its text does not mention."""
    top_level = [path for path in files if posixpath.dirname(path) not in files]
    unmentioned = [path for path in top_level if path not in text]
    if unmentioned:
        text += f"\n\nInput files: {', '.join(unmentioned)}"

    from_label = slug(NUMBERING.sub("", label), LONGEST_NAME)
    words = from_label or slug(text, LONGEST_NAME) or "prompt"
    digest = _identity(text, files, should_trigger)[:6]
    return Prompt(
        name=f"{words}-{digest}",
        text=text,
        files=trees.overlay(files),
        expected=expected,
        expectations=expectations,
        should_trigger=should_trigger,
    )


def _identity(text: str, files: Tree, should_trigger: bool | None) -> str:
    """The same however an editor saves accents and spaces."""
    plain = unicodedata.normalize("NFC", text).replace("\xa0", " ")
    identity = (plain, trees.digest(trees.files(files)), should_trigger is None)
    return hashlib.sha256(ascii(identity).encode()).hexdigest()


def normal_path(name: str) -> str:
    """With forward slashes, as in the sandbox."""
    return posixpath.normpath(name.replace("\\", "/"))


def leaves_its_folder(path: str) -> bool:
    return path.split("/")[0] in ("", ".", "..")


def read_input(where: str, name: str, roots: Sequence[Path], place: str | None = None) -> Tree:
    """A file or a folder from the first root that has it, at `place` in the workspace."""
    name = normal_path(name)
    holders = [root for root in roots if (root / name).exists()]
    root = (holders or roots)[0].resolve()
    path = (root / name).resolve()
    if leaves_its_folder(name) or not path.is_relative_to(root):
        raise InputError(f"{where}: the input {name} is not inside {root}. Put a copy there.")
    if not path.exists():
        raise InputError(f"{where}: the input {name} is not in {root}. Add it, or fix the path.")
    if path == root / SKILL:
        raise InputError(f"{where}: as an input, {name} would reach both arms. Take it out.")

    found = trees.read_directory(path.parent, lambda inner: inner.split("/")[0] == path.name)
    placed = {}
    for inner, entry in found.items():
        if entry.kind == "link":
            raise InputError(f"{where}: the input {inner} is a link. Put a copy in its place.")
        placed[(place or name) + inner.removeprefix(path.name)] = entry
    check_size(f"{where}: {name}", found)
    return placed
