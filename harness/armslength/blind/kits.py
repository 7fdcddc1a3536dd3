"""A kit is what one trial made: its last words and its files, without any layer's."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from armslength import trees
from armslength.agents import AGENTS
from armslength.grade.changes import Changes
from armslength.run import trial_folder as stored
from armslength.run.store import RunStore, trial_folder
from armslength.study.config import ArmConfig, TaskConfig
from armslength.study.folder import Folder
from armslength.study.load_task import fixture_of
from armslength.study.parsing import decode, read_document
from armslength.study.records import TrialRecord
from armslength.trees import Tree

AGENTS_OWN = (".claude/", ".agents/", ".codex/")
# A page may need these to look as it should, even if they were copied from a skill.
ASSETS = (".css", ".js", ".png", ".jpg", ".jpeg", ".gif", ".svg", ".ttf", ".otf", ".woff2")


@dataclass(frozen=True)
class Kit:
    answer: str
    files: Tree
    deleted: Sequence[str] = ()
    leaked: bool = False
    copies: frozenset[str] = frozenset()  # those of its files that are a layer's, byte for byte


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
        layers = [
            arm.folder(part).tree for arm in self._arms.values() for part in ("files", "home")
        ]
        self._layer_files = [item for layer in layers for item in trees.files(layer).items()]

    @cached_property
    def skills(self) -> set[str]:
        paths = (path for path, _ in self._layer_files if path.endswith("/SKILL.md"))
        return {posixpath.basename(posixpath.dirname(path)) for path in paths}

    @cached_property
    def _layer_hashes(self) -> set[str]:
        return {entry.sha256 for _, entry in self._layer_files if entry.size}

    @cached_property
    def _layer_paths(self) -> set[str]:
        configs = (arm.config("arm.toml", ArmConfig) for arm in self._arms.values())
        receipts = {receipt.path for config in configs for receipt in config.receipts}
        return receipts | {path for path, _ in self._layer_files}

    def _is_the_agents_own(self, path: str) -> bool:
        """A new skill or command is an output like any other."""
        written = re.match(r"\.\w+/(?:skills|commands|agents|rules)/([^/]+)", path)
        return path.startswith(AGENTS_OWN) and (not written or written[1] in self.skills)

    def brief(self, task: str) -> Brief:
        folder = self._tasks.folder(task)
        prompt = decode("issue.md", folder.read("issue.md") or b"")
        config = folder.config("task.toml", TaskConfig)
        return Brief(prompt, config, fixture_of(config, folder, self._inputs))

    def kit(self, task: str, arm: str, repeat: int) -> Kit | None:
        """None unless the trial was graded."""
        path = trial_folder(self._store.folder, task, arm, repeat) / stored.RECORD
        record = read_document(path, TrialRecord) if path.exists() else None
        if not (record and record.status == "graded"):
            return None
        folder = path.with_name(f"attempt-{len(record.attempts)}")
        base = self.brief(task).base
        has_tree = record.attempts[-1].ending != "tree_limit"
        deleted = record.attempts[-1].deleted
        changed = trees.read_archive(folder / stored.CHANGES) if has_tree else {}
        prepared = folder / stored.PREFLIGHT_CHANGES
        not_its_own = self._layer_paths | set(
            trees.read_archive(prepared) if prepared.exists() else ()
        )
        after = trees.overlay({p: e for p, e in base.items() if p not in deleted}, changed)
        meant = [
            path
            for path in Changes(base, after, ()).meant
            if path not in not_its_own and not self._is_the_agents_own(path)
        ]
        files = trees.files({path: after[path] for path in meant if path in after})
        agent = AGENTS[self._store.manifest.agent.kind]
        return Kit(
            answer=agent.answer(folder / stored.TRANSCRIPT, bool(meant)),
            files=files,
            leaked="leak" in record.flags,
            deleted=[path for path in meant if path not in files],
            copies=frozenset(p for p, entry in files.items() if entry.sha256 in self._layer_hashes),
        )
