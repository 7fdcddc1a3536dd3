"""The [install] table of a mined task: the version of the project that is installed for it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pathspec import GitIgnoreSpec

from armslength import trees
from armslength.languages.ecosystem import Ecosystem
from armslength.layers.in_repository import own_files
from armslength.mining.candidate import Candidate
from armslength.mining.history import History
from armslength.study import fixtures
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


class InstallTables:
    """Commits with the same dependencies get the same table, and so share an environment."""

    def __init__(self, history: History, extras: InstallExtras) -> None:
        self._history = history
        self._extras = extras
        self._keys: dict[tuple[str, Ecosystem], str] = {}
        self._trees: dict[str, tuple[str, Tree]] = {}

    def table_of(self, candidate: Candidate) -> InstallTable | None:
        ecosystem = candidate.language.ecosystem
        if not (ecosystem and candidate.has_known_language):
            return None
        folder = ecosystem.project_folder(candidate.files.fixture, _folders_around(candidate))
        if folder is None:
            return None
        commit = self.source_commit(candidate.change.parent, ecosystem)
        digest, files = self._packed(commit)
        settings = {
            "tree": digest,
            "folder": folder,
            "date": self._date(commit),
            "tag": self._history.latest_tag(commit),
            "cache": f"{candidate.language_name}-{self._history.first_commit[:16]}",
            "packages": list(self._extras.packages),
            "tools": sorted(set(ecosystem.known_tools) & set(self._extras.programs)),
            "hosts": list(self._extras.hosts),
        }
        return InstallTable(settings, files)

    def source_commit(self, commit: str, ecosystem: Ecosystem) -> str:
        """The oldest with the same dependencies, all the way from there, in the same quarter.

        Dependencies that no lock file pins are then at most three months older than the task.
        """
        start = _start_of_quarter(self._date(commit))
        key = self._key(commit, ecosystem)
        patterns = GitIgnoreSpec.from_lines(ecosystem.dependency_files)
        oldest = commit
        for step in self._history.first_parents(commit):
            if step.parent_date < start:
                break
            if any(map(patterns.match_file, step.paths)):
                if self._key(step.parent, ecosystem) != key:
                    break
            oldest = step.parent
        return oldest

    def _date(self, commit: str) -> datetime:
        return self._history.commit(commit).committed_datetime.astimezone(UTC)

    def _key(self, commit: str, ecosystem: Ecosystem) -> str:
        if (commit, ecosystem) not in self._keys:
            listing = self._history.listing(commit)
            paths = GitIgnoreSpec.from_lines(ecosystem.dependency_files).match_files(listing)
            files = self._history.tree({str(path): listing[str(path)] for path in paths})
            self._keys[commit, ecosystem] = ecosystem.dependency_key(files)
        return self._keys[commit, ecosystem]

    def _packed(self, commit: str) -> tuple[str, Tree]:
        """Without the layer, which an install could copy to where the control finds it."""
        if commit not in self._trees:
            tree = self._history.tree(self._history.listing(commit))
            layer = own_files(tree)
            kept = {path: entry for path, entry in tree.items() if path not in layer}
            self._trees[commit] = fixtures.pack(kept)
        return self._trees[commit]


def _folders_around(candidate: Candidate) -> list[str]:
    """Those that hold both the changed source and its tests, from the innermost to the root."""
    roles = candidate.roles
    shared = set(trees.parents(roles.sources[0]))
    if roles.test_modules:
        shared &= set(trees.parents(roles.test_modules[0]))
    return [*sorted(shared, reverse=True), ""]


def _start_of_quarter(moment: datetime) -> datetime:
    first_month = moment.month - (moment.month - 1) % 3
    return datetime(moment.year, first_month, 1, tzinfo=UTC)
