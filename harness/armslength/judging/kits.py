"""A kit is what one trial delivered: the agent's last message and its files."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pathspec import GitIgnoreSpec

from armslength import trees
from armslength.agents import AGENTS, all_places
from armslength.agents.claude_plugins.components import components_of
from armslength.agents.claude_plugins.plugin import Plugin
from armslength.errors import InputError
from armslength.judging.links import follow_links
from armslength.languages.known_languages import tool_leftovers
from armslength.layers.part import DEFINITIONS
from armslength.loading.load_arm import plugins_of
from armslength.loading.plugin_folder import with_links_followed
from armslength.results.trial_records import TrialRecord
from armslength.run.stored.integrity import read_whole_archive
from armslength.run.stored.store import RunStore, trial_folder
from armslength.study.config import ArmConfig, TaskConfig
from armslength.study.input_folder import Folder
from armslength.study.parsing import decode, read_document
from armslength.study.task_files import fixture_of
from armslength.trees import Tree
from armslength.trial.attempt_files import (
    CHANGES,
    PREFLIGHT_CHANGES,
    TRANSCRIPT,
)
from armslength.trial.trial_folder import RECORD
from armslength.work.changes import Changes

# Python puts the first in a virtual environment of any name, and cargo the second in target/.
TOOL_FOLDER_MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG")
AGENT_CONFIGURATION = re.compile(
    r"\.\w+/((skills|commands|agents|rules|hooks|prompts)/.+|settings\.json|config\.toml|\w+\.md)"
)


@dataclass(frozen=True)
class Kit:
    """What one trial delivered, for a judge or a validator to look at."""

    answer: str
    files: Tree  # those that matter most come first
    deleted: Sequence[str] = ()
    leaked: bool = False
    before: Tree = field(default_factory=dict)  # the workspace as the agent found it
    after: Tree = field(default_factory=dict)  # and as it left it
    edited_layer: bool = False  # one of its files is the layer's own, changed


@dataclass(frozen=True)
class TaskInputs:
    """What a task gave to every arm."""

    prompt: str
    config: TaskConfig
    base: Tree


class KitReader:
    """Reads the kits of a stored run, and what its arms and tasks were, from the run's folder."""

    def __init__(self, store: RunStore) -> None:
        self._store = store
        self._inputs = store.inputs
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
            yield from trees.files(arm.folder("plugins").tree).items()

    @cached_property
    def _plugins(self) -> list[Plugin]:
        return [plugin for arm in self._arms.values() for plugin in plugins_of(arm)]

    @cached_property
    def plugins(self) -> set[str]:
        """The names of the plugins in every arm."""
        return {name for plugin in self._plugins for name in (plugin.name, plugin.prefix)}

    @cached_property
    def skills(self) -> set[str]:
        """The names of the skills in every arm's layer, and of plugins' commands and subagents."""
        names = set()
        for path, _ in self._layer_files():
            if path.endswith("/SKILL.md"):
                names.add(posixpath.basename(posixpath.dirname(path)))
        for plugin in self._plugins:
            for part in components_of(with_links_followed(plugin)):
                if part.kind in DEFINITIONS:
                    names.update(label.rpartition(":")[2] for label in part.labels)
        return names

    @cached_property
    def layer_hashes(self) -> set[str]:
        """Of the files of every arm's layer."""
        return {entry.sha256 for _, entry in self._layer_files() if entry.size}

    @cached_property
    def _instruction_hashes(self) -> set[str]:
        return {entry.sha256 for path, entry in self._layer_files() if path.endswith("/SKILL.md")}

    @cached_property
    def _receipts(self) -> set[str]:
        paths: set[str] = set()
        for config in self._configs.values():
            paths.update(receipt.path for receipt in config.receipts)
        return paths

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

    def task_inputs(self, task: str) -> TaskInputs:
        folder = self._tasks.folder(task)
        prompt = decode("issue.md", folder.read("issue.md") or b"")
        config = folder.config("task.toml", TaskConfig)
        return TaskInputs(prompt, config, fixture_of(config, folder, self._inputs))

    def kit(self, task: str, arm: str, repeat: int) -> Kit | None:
        """None unless the trial was graded, and its files can still be read."""
        try:
            return self._read_kit(task, arm, repeat)
        except (OSError, InputError):
            return None

    def _read_kit(self, task: str, arm: str, repeat: int) -> Kit | None:
        record_path = trial_folder(self._store.folder, task, arm, repeat) / RECORD
        if not record_path.exists():
            return None
        record = read_document(record_path, TrialRecord)
        if record.status != "graded":
            return None
        folder = record_path.with_name(f"attempt-{len(record.attempts)}")
        given = self.task_inputs(task)
        layer = self._layer(arm, task)
        changes = _changes(record, folder, trees.overlay(given.base, layer))
        after = trees.files(changes.after)
        made = self._without_leftovers(changes)
        outputs = [path for path in made if not self._is_by_product(path, changes, layer)]
        deleted = [path for path in changes.all if path not in after and path in given.base]

        # A log or an ignored file does not take the place of what a command printed.
        changed_files = bool(deleted) or not set(changes.meant).isdisjoint(outputs)
        agent = AGENTS[self._store.manifest.setup.solver(arm).agent]
        answer = agent.answer(folder / TRANSCRIPT, changed_files)

        # A file that the prompt or the answer names is kept, even if it is a by-product.
        mentioned = _possible_paths(f"{given.prompt}\n{answer}")
        delivered = mentioned.intersection(changes.all, after) - self._receipts
        if outputs or answer.strip():
            mentioned_names = {posixpath.basename(path) for path in mentioned}
            delivered.update(outputs)
            delivered.update(path for path in made if posixpath.basename(path) in mentioned_names)
        else:
            delivered.update(made)

        return Kit(
            answer=answer,
            files=self._most_important_first(delivered, changes),
            deleted=deleted,
            leaked="leak" in record.flags,
            before=changes.before,
            after=changes.after,
            edited_layer=not delivered.isdisjoint(layer),
        )

    def _most_important_first(self, paths: set[str], changes: Changes) -> Tree:
        meant = set(changes.meant)

        def rank(path: str) -> tuple[bool, bool, int, str]:
            is_copy = changes.after[path].sha256 in self.layer_hashes
            return path not in meant, is_copy, path.count("/"), path

        files = {}
        for path in sorted(paths, key=rank):
            files[path] = follow_links(changes.after, path) or changes.after[path]
        return files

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
        return all_places().is_in_folder(path) and not AGENT_CONFIGURATION.fullmatch(path)


def _possible_paths(text: str) -> set[str]:
    return {word.rstrip(".") for word in re.findall(r"[\w./@+-]+", text)}


def _changes(record: TrialRecord, folder: Path, start: Tree) -> Changes:
    attempt = record.attempts[-1]
    prepared = folder / PREFLIGHT_CHANGES
    before = _without(start, attempt.deleted_by_preflight)
    if prepared.exists():
        before = trees.overlay(before, read_whole_archive(prepared))
    if attempt.ending == "tree_limit":
        return Changes(before, before, ())
    kept = _without(start, attempt.deleted)
    return Changes(before, trees.overlay(kept, read_whole_archive(folder / CHANGES)), ())


def _without(tree: Tree, paths: Sequence[str]) -> Tree:
    gone = set(paths)
    return {path: entry for path, entry in tree.items() if path not in gone}
