"""A candidate layer as an arm of the study, and the reasons to refuse one for free."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from armslength import trees
from armslength.audit.screening import refuse_oracle_text
from armslength.errors import InputError
from armslength.generated_study import borrowed, toml
from armslength.layers.parts import find_parts, is_accepted, is_agent_file
from armslength.loading.load import load_study
from armslength.study.config import MEGABYTE, Config
from armslength.study.input_folder import Folder
from armslength.study.model import Study, Task
from armslength.text_search import text_of
from armslength.trees import Entry, Tree

MOST_BYTES = 8 * MEGABYTE
MOST_FILES = 2000
COPIED_WORDS, FEWEST_WORDS = 12, 5  # in a row; and of a shorter text, if it is there whole
Phrase = tuple[str, ...]


class Settings(Config):
    """All that an author may put in arm.toml. The rest stays as the starting arm has it."""

    preamble: str = ""
    description: str = ""


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _phrases(texts: Iterable[str], length: int = COPIED_WORDS) -> set[Phrase]:
    return {
        tuple(words[start : start + length])
        for words in map(_words, texts)
        for start in range(len(words) - length + 1)
    }


def _texts(*places: Tree) -> Iterator[str]:
    return (text_of(entry) for place in places for entry in place.values())


class Candidates:
    """A layer here is what the author edits: files/, home/ and arm.toml."""

    def __init__(self, study: Study, start: str, tasks: Iterable[str], agent: str) -> None:
        self._study = study
        self._start = study.arms[start]
        self._agent = agent
        self._tasks = [study.tasks[name] for name in tasks]
        self.winner = "searched" if start != "searched" else "searched-again"

    @cached_property
    def start(self) -> Tree:
        arm, store = self._start, self._study.trees
        own = {**trees.under("files", store[arm.files]), **trees.under("home", store[arm.home])}
        return {**own, "arm.toml": toml({"preamble": arm.preamble})}

    def arm(self, layer: Tree) -> Tree:
        """As an ordinary arm's folder."""
        start = self._start
        given = Folder("layer", layer).config("arm.toml", Settings)
        receipts = [r.model_dump(by_alias=True, exclude_none=True) for r in start.receipts]
        kept = {"preflight": start.preflight, "invoke": start.invoke, "setup": start.setup}
        kept_lists = {"accept_cuts": list(start.accept_cuts), "receipts": receipts}
        return {**layer, "arm.toml": toml({**given.model_dump(), **kept, **kept_lists})}

    def study(self, *layers: Tree) -> Study:
        """Of the starting layer, and a candidate beside it."""
        (inputs, settings), config = borrowed(self._study), self._study.config
        settings["analysis"] = config.analysis.model_dump(exclude={"claim"})
        inputs["study.toml"] = toml({**settings, "control": self._start.name})
        for name, layer in zip(
            (self._start.name, self.winner), (self.start, *layers), strict=False
        ):
            inputs |= trees.under(f"arms/{name}", self.arm(layer))
        return load_study(trees.overlay(inputs))

    def screen(self, layer: Tree) -> None:
        """No refusal names a task, since it may be a held-out one."""
        if len(layer) > MOST_FILES or sum(entry.size for entry in layer.values()) > MOST_BYTES:
            raise InputError(
                f"The layer is over {MOST_BYTES // MEGABYTE} MB or {MOST_FILES} files."
            )
        if not all(path.isprintable() for path in layer):
            raise InputError("A file's name has a hidden character. Rename it.")
        remedy = "The repository's files go under files/."
        Folder("layer", layer).allow_only("files", "home", "arm.toml", remedy=remedy)
        study = self.study(layer)
        arm = study.arms[self.winner]
        new = trees.files(trees.difference(self.start, layer)[0])
        try:
            refuse_oracle_text(study, [study.tasks[task.name] for task in self._tasks], [arm])
        except InputError:
            raise InputError(
                "The layer copies a task's solution or tests. Take that out."
            ) from None
        preamble = {"arm.toml": Entry.of(f"{arm.preamble}\n{arm.description}".encode())}
        if path := self.copier({**new, **preamble}, self._tasks):
            raise InputError(
                f"layer/{path} copies the text of a task or its solution. Take it out."
            )
        for path in trees.subtree(new, "files"):
            is_there = any(path in self._study.trees[task.base] for task in self._tasks)
            if is_there and not is_agent_file(path) and f"files/{path}" not in self.start:
                raise InputError(f"layer/files/{path} would replace a task's own file. Rename it.")
        parts = find_parts(study.trees[arm.files], study.trees[arm.home], self._agent)
        for part in (p for p in parts if p.flaw and not is_accepted(p, arm.accept_cuts)):
            raise InputError(f"{part.name} would not reach the model: {part.flaw}.")
        is_sent = arm.preamble.strip() or arm.preflight or any(p.kind != "file" for p in parts)
        if new.keys() - {"arm.toml"} and not is_sent and self._agent != "command":
            raise InputError("Nothing in the layer would reach the model. Write files/AGENTS.md.")

    def copier(self, files: Tree, tasks: Iterable[Task]) -> str | None:
        """The first of the files that has a task's own words, however they are laid out."""
        own = {path: _words(text_of(entry)) for path, entry in files.items()}
        said = {path: _phrases([" ".join(words)]) for path, words in own.items()}
        store, usual = self._study.trees, _phrases(_texts(self.start))
        for task in tasks:
            hidden = _phrases([task.issue, *_texts(store[task.solution], store[task.oracle])])
            issue = _words(task.issue)
            for path, phrases in said.items():
                if shared := (phrases & hidden) - usual:
                    if shared - (_phrases(_texts(store[task.base])) - _phrases([task.issue])):
                        return path
                if FEWEST_WORDS <= len(issue) < COPIED_WORDS:
                    if tuple(issue) in _phrases([" ".join(own[path])], len(issue)):
                        return path
        return None
