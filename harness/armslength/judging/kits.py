"""A kit is what one trial delivered: its last words and its files."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pathspec import GitIgnoreSpec

from armslength import trees
from armslength.agents import AGENTS
from armslength.errors import InputError
from armslength.judging.links import follow_links
from armslength.languages.known_languages import tool_leftovers
from armslength.results.records import TrialRecord
from armslength.run.stored.integrity import read_whole_archive
from armslength.run.stored.store import RunStore, trial_folder
from armslength.study.config import ArmConfig, TaskConfig
from armslength.study.input_folder import Folder
from armslength.study.load_task import fixture_of
from armslength.study.parsing import decode, read_document
from armslength.trees import Tree
from armslength.trial import trial_folder as stored
from armslength.work.changes import Changes

# Python puts the first in a virtual environment of any name, and cargo the second in target/.
TOOL_FOLDER_MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG")
AGENT_FOLDERS = (".claude/", ".agents/", ".codex/")
AGENT_CONFIGURATION = re.compile(
    r"\.\w+/((skills|commands|agents|rules|hooks|prompts)/.+|settings\.json|config\.toml|\w+\.md)"
)


@dataclass(frozen=True)
class Kit:
    answer: str
    files: Tree  # those that matter most come first
    deleted: Sequence[str] = ()
    leaked: bool = False
    before: Tree = field(default_factory=dict)  # the workspace as the agent found it
    after: Tree = field(default_factory=dict)  # and as it left it
    edited_layer: bool = False  # one of its files is the layer's own, changed


@dataclass(frozen=True)
class Brief:
    prompt: str
    config: TaskConfig
    base: Tree


class Kits:
    """Of a stored run, from its own copy of the inputs."""

    def __init__(self, store: RunStore) -> None:
        self._store, self._inputs = store, store.inputs
        root = Folder("", self._inputs)
        self._tasks = root.folder("benchmarks")
        self._arms = root.folder("arms").folders()
        self._configs = {
            name: arm.config("arm.toml", ArmConfig) for name, arm in self._arms.items()
        }

    def _layer_files(self) -> Iterator[tuple[str, trees.Entry]]:
        for arm in self._arms.values():
            for folder in (arm, *arm.folder("tasks").folders().values()):
                yield from trees.files(folder.folder("files").tree).items()
                yield from trees.files(folder.folder("home").tree).items()

    @cached_property
    def skills(self) -> set[str]:
        paths = (path for path, _ in self._layer_files() if path.endswith("/SKILL.md"))
        return {posixpath.basename(posixpath.dirname(path)) for path in paths}

    @cached_property
    def layer_hashes(self) -> set[str]:
        """Of the files of every arm's layer."""
        return {entry.sha256 for _, entry in self._layer_files() if entry.size}

    @cached_property
    def _instruction_hashes(self) -> set[str]:
        return {entry.sha256 for path, entry in self._layer_files() if path.endswith("/SKILL.md")}

    @cached_property
    def _receipts(self) -> set[str]:
        return {receipt.path for config in self._configs.values() for receipt in config.receipts}

    def _layer(self, arm: str | None, task: str) -> Tree:
        """What this arm lays over the task's files."""
        if arm is None or arm not in self._arms:
            return {}
        folder = self._arms[arm]
        return trees.overlay(
            self._layer(self._configs[arm].extends, task),
            folder.folder("files").tree,
            folder.folder("tasks").folder(task).folder("files").tree,
        )

    def brief(self, task: str) -> Brief:
        folder = self._tasks.folder(task)
        prompt = decode("issue.md", folder.read("issue.md") or b"")
        config = folder.config("task.toml", TaskConfig)
        return Brief(prompt, config, fixture_of(config, folder, self._inputs))

    def kit(self, task: str, arm: str, repeat: int) -> Kit | None:
        """None unless the trial was graded, and its files can still be read."""
        try:
            return self._read_kit(task, arm, repeat)
        except (OSError, InputError):
            return None

    def _read_kit(self, task: str, arm: str, repeat: int) -> Kit | None:
        path = trial_folder(self._store.folder, task, arm, repeat) / stored.RECORD
        record = read_document(path, TrialRecord) if path.exists() else None
        if not (record and record.status == "graded"):
            return None
        folder = path.with_name(f"attempt-{len(record.attempts)}")
        brief, layer = self.brief(task), self._layer(arm, task)
        changes = _changes(record, folder, trees.overlay(brief.base, layer))
        after = trees.files(changes.after)
        made = self._without_leftovers(changes)
        outputs = [path for path in made if not self._is_by_product(path, changes, layer)]

        # A log or an ignored file does not take the place of what a command printed.
        meant = set(changes.meant)
        deleted = [path for path in changes.all if path not in after and path in brief.base]
        agent = AGENTS[self._store.manifest.agent.kind]
        answer = agent.answer(folder / stored.TRANSCRIPT, bool(deleted or meant & set(outputs)))

        said = f"{brief.prompt}\n{answer}"
        words = {word.rstrip(".") for word in re.findall(r"[\w./@+-]+", said)}
        names = {posixpath.basename(word) for word in words}
        delivered = {path for path in changes.all if path in words and path in after}
        delivered -= self._receipts
        if outputs or answer.strip():
            delivered.update(outputs)
            delivered.update(path for path in made if posixpath.basename(path) in names)
        else:
            delivered.update(made)

        def importance(path: str) -> tuple[bool, bool, int, str]:
            is_copy = after[path].sha256 in self.layer_hashes
            return path not in meant, is_copy, path.count("/"), path

        files = {}
        for name in sorted(delivered, key=importance):
            files[name] = follow_links(changes.after, name) or after[name]
        return Kit(
            answer=answer,
            files=files,
            deleted=deleted,
            leaked="leak" in record.flags,
            before=changes.before,
            after=changes.after,
            edited_layer=not delivered.isdisjoint(layer),
        )

    def _without_leftovers(self, changes: Changes) -> list[str]:
        """The new and changed files, without receipts, installed packages and caches."""
        tool_folders = tuple(
            posixpath.dirname(path) + "/"
            for path in changes.all
            if posixpath.basename(path) in TOOL_FOLDER_MARKERS
        )
        leftovers = GitIgnoreSpec.from_lines(tool_leftovers())
        after = trees.files(changes.after)
        kept = []
        for path in changes.all:
            if path not in after or path in self._receipts:
                continue
            is_leftover = leftovers.match_file(path) or path.startswith(tool_folders)
            if path in changes.before or not is_leftover:
                kept.append(path)
        return kept

    def _is_by_product(self, path: str, changes: Changes, layer: Tree) -> bool:
        """These are seldom part of the work, and they would tell the side."""
        if path in layer or changes.after[path].sha256 in self._instruction_hashes:
            return True
        return path.startswith(AGENT_FOLDERS) and not AGENT_CONFIGURATION.fullmatch(path)


def _changes(record: TrialRecord, folder: Path, start: Tree) -> Changes:
    attempt = record.attempts[-1]
    prepared = folder / stored.PREFLIGHT_CHANGES
    before = _without(start, attempt.deleted_by_preflight)
    if prepared.exists():
        before = trees.overlay(before, read_whole_archive(prepared))
    if attempt.ending == "tree_limit":
        return Changes(before, before, ())
    kept = _without(start, attempt.deleted)
    return Changes(before, trees.overlay(kept, read_whole_archive(folder / stored.CHANGES)), ())


def _without(tree: Tree, paths: Sequence[str]) -> Tree:
    gone = set(paths)
    return {path: entry for path, entry in tree.items() if path not in gone}
