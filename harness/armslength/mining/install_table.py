"""The [install] table of a mined task: the version of the project that is installed for it."""

import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from armslength import trees
from armslength.languages.ecosystem import Ecosystem, ProjectToInstall
from armslength.languages.unknown_ecosystem import UNKNOWN_ECOSYSTEM
from armslength.layers.in_repository import own_files
from armslength.mining.candidate import Candidate
from armslength.mining.history import History
from armslength.path_patterns import path_matcher
from armslength.sandbox.layout import WORKSPACE
from armslength.study import fixtures
from armslength.text_search import lines_of, not_in, text_of
from armslength.trees import Tree


@dataclass(frozen=True)
class InstallTable:
    """For task.toml, with the files that hold its tree in the study's store."""

    settings: dict[str, Any]
    files: Tree


@dataclass(frozen=True)
class InstallExtras:
    """What the user or the layer adds to each project's own dependencies."""

    packages: Sequence[str] = ()
    programs: Collection[str] = ()  # that the layer names
    hosts: Sequence[str] = ()
    setup: Sequence[str] = ()


class InstallTables:
    """Commits with the same dependencies get the same table, and so share an environment."""

    def __init__(self, history: History, extras: InstallExtras) -> None:
        self._history = history
        self._extras = extras
        self._keys: dict[tuple[str, Ecosystem], str] = {}
        words = re.findall(r"[\w./-]+", " ".join(extras.setup).replace(f"{WORKSPACE}/", ""))
        # Any of them may be a file that it reads.
        self._named_by_setup = set(map(posixpath.normpath, words))
        self._trees: dict[str, tuple[str, Tree]] = {}

    def source_of(self, candidate: Candidate) -> str | None:
        ecosystem = candidate.language.ecosystem
        if not (ecosystem and candidate.has_known_language):
            return None
        return f"{candidate.language_name} {self.source_commit(candidate.change.parent, ecosystem)}"

    def table_of(self, candidate: Candidate, installs: bool = True) -> InstallTable | None:
        """With no package manager to run, there is one only so that 'setup' sees the project."""
        ecosystem = candidate.language.ecosystem
        if installs and ecosystem and candidate.has_known_language:
            folder = candidate.project_folder
            if folder is not None:
                instead = self._without_install(candidate, ecosystem, folder)
                return instead or self._table(candidate, ecosystem, folder)
        if not self._extras.setup:
            return None
        table = self._table(candidate, UNKNOWN_ECOSYSTEM, "")
        settings = {**table.settings["install"], "provides": "nothing"}
        return InstallTable({"install": settings}, table.files)

    def _without_install(
        self, candidate: Candidate, ecosystem: Ecosystem, folder: str
    ) -> InstallTable | None:
        if self._extras.setup or self._extras.packages or self._tools(ecosystem):
            return None
        date = self._history.date_of(candidate.change.parent)
        project = ProjectToInstall(candidate.files.fixture, folder, date)
        settings = ecosystem.settings_without_install(project)
        return None if settings is None else InstallTable(dict(settings), {})

    def _tools(self, ecosystem: Ecosystem) -> list[str]:
        return sorted(set(ecosystem.known_tools) & set(self._extras.programs))

    def _table(self, candidate: Candidate, ecosystem: Ecosystem, folder: str) -> InstallTable:
        commit = self.source_commit(candidate.change.parent, ecosystem)
        if self._has_fix(commit, candidate):
            commit = candidate.change.parent
        digest, files = self._packed(commit)
        settings = {
            "tree": digest,
            "folder": folder,
            "members": _members(candidate, ecosystem, folder),
            "date": self._history.date_of(commit),
            "tag": self._history.latest_tag(commit),
            "cache": f"{candidate.language_name}-{self._history.first_commit[:16]}",
            "packages": list(self._extras.packages),
            "tools": self._tools(ecosystem),
            "hosts": list(self._extras.hosts),
        }
        return InstallTable({"install": settings}, files)

    def source_commit(self, commit: str, ecosystem: Ecosystem) -> str:
        """The oldest with the same dependencies, all the way from there, in the same quarter.

        Dependencies that no lock file pins are then at most three months older than the task.
        """
        date = self._history.date_of(commit)
        key = self._key(commit, ecosystem)
        oldest = commit
        for step in self._history.first_parents(commit):
            if step.parent_date < _start_of_quarter(date):
                break
            if any(map(path_matcher(ecosystem.dependency_files), step.paths)):
                if self._key(step.parent, ecosystem) != key:
                    break
            if step.parent_date <= date:  # a wrong clock must not let in later releases
                oldest = step.parent
        return oldest

    def _has_fix(self, commit: str, candidate: Candidate) -> bool:
        """As when the candidate puts back what was reverted. A build would then hold its answer."""
        change = candidate.change
        if commit == change.parent:
            return False
        listing = self._history.listing(commit)
        for path in listing.keys() & candidate.roles.sources:
            before, after = change.texts(path)
            new_lines = not_in(lines_of(after), before)
            absent = not_in(new_lines, text_of(self._history.entry(listing[path])))
            if 2 * len(absent) < len(new_lines):
                return True
        return False

    def _key(self, commit: str, ecosystem: Ecosystem) -> str:
        if (commit, ecosystem) not in self._keys:
            listing = self._history.listing(commit)
            paths = filter(path_matcher(ecosystem.dependency_files), listing)
            files = self._history.tree({path: listing[path] for path in paths})
            of_setup = {path: files[path] for path in files.keys() & self._named_by_setup}
            self._keys[commit, ecosystem] = ecosystem.dependency_key(files) + trees.digest(of_setup)
        return self._keys[commit, ecosystem]

    def _packed(self, commit: str) -> tuple[str, Tree]:
        if commit not in self._trees:
            self._trees[commit] = fixtures.pack(without_layer(self._history, commit))
        return self._trees[commit]


def without_layer(history: History, commit: str) -> Tree:
    """An install could copy the layer to where the control finds it."""
    tree = history.tree(history.listing(commit))
    layer = own_files(tree)
    return {path: entry for path, entry in tree.items() if path not in layer}


def _members(candidate: Candidate, ecosystem: Ecosystem, folder: str) -> list[str]:
    """Those of its workspace that hold its tests, or else its source."""
    prefix = f"{folder}/" if folder else ""
    paths = candidate.roles.test_paths or candidate.roles.sources
    inside = [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]
    return ecosystem.members(trees.subtree(candidate.files.fixture, folder), inside)


def _start_of_quarter(moment: datetime) -> datetime:
    first_month = moment.month - (moment.month - 1) % 3
    return datetime(moment.year, first_month, 1, tzinfo=UTC)
