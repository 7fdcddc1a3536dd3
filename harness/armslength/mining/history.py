"""A user's git repository, which is only ever read."""

import difflib
import os
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import git

from armslength import trees
from armslength.errors import InputError
from armslength.mining.lfs import LargeFiles
from armslength.text_search import text_of
from armslength.trees import Entry, Tree

MAX_COMMITS = 5000
LINK = "120000"
SUBMODULE = "160000"
EXECUTABLE = "100755"
Blob = tuple[str, str]  # git's mode and id


def _is_safe(path: str) -> bool:
    """Git stores names that it would refuse to check out."""
    return not {*trees.CACHE_NAMES, "", ".", ".."} & {*path.split("/"), *path.lower().split("/")}


class History:
    def __init__(self, path: Path, scratch: Path) -> None:
        try:
            self._repo = git.Repo(path, search_parent_directories=True, expand_vars=False)
        except (git.InvalidGitRepositoryError, git.NoSuchPathError):
            raise InputError(
                f"{path} is no git repository. Use a clone of the project, on this machine."
            ) from None
        self.root = Path(self._repo.working_dir)
        self._scratch, self._entries = scratch, dict[Blob, Entry]()
        self.is_shallow = self._git("rev-parse", "--is-shallow-repository") == "true"
        storage = self._git("config", "--default=lfs", "--get", "lfs.storage")
        self._large_files = LargeFiles(Path(self._repo.common_dir, storage), self.root)

    def close(self) -> None:
        self._repo.close()

    def _git(self, *arguments: str) -> str:
        try:
            return str(self._repo.git.execute(["git", *arguments]))
        except git.GitCommandError as error:
            raise InputError(f"git cannot read {self.root}:{error.stderr}") from None

    def commit(self, revision: str) -> git.Commit:
        try:
            found = self._git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        except InputError:
            remedy = "Check its name, or commit or fetch it."
            if self.is_shallow:
                remedy = "This clone is shallow: run `git fetch --unshallow`."
            raise InputError(f"{self.root} has no commit '{revision}'. {remedy}") from None
        return self._repo.commit(found)

    def commits(self, *selection: str) -> list[git.Commit]:
        """The newest first."""
        listed = self._git("rev-list", f"--max-count={MAX_COMMITS}", *selection, "--")
        return [git.Commit(self._repo, bytes.fromhex(name)) for name in listed.split()]

    def change(self, commit: git.Commit) -> "Change | None":
        """None if it has no parent here, as at the edge of a shallow clone."""
        if not (parents := self._git("rev-parse", f"{commit}^@").split()):
            return None
        listed = self._git("diff-tree", "-r", "-z", "--no-renames", parents[0], commit.hexsha)
        fields = listed.split("\0")
        before = dict[str, Blob]()
        after = dict[str, Blob]()
        for state, path in zip(fields[::2], fields[1::2], strict=False):
            old_mode, new_mode, old, new, _ = state[1:].split()
            if _is_safe(path):
                before |= {path: (old_mode, old)} if int(old_mode) else {}
                after |= {path: (new_mode, new)} if int(new_mode) else {}
        return Change(self, commit, parents[0], before, after)

    def listing(self, commit: str) -> dict[str, Blob]:
        lines = self._git("ls-tree", "-rz", "--full-tree", commit).split("\0")[:-1]
        parsed = (line.partition("\t") for line in lines)
        return {path: (about[:6], about.split()[2]) for about, _, path in parsed if _is_safe(path)}

    def entry(self, blob: Blob) -> Entry:
        """A submodule is an empty folder."""
        mode, name = blob
        if mode == SUBMODULE:
            return trees.DIRECTORY
        if blob not in self._entries:
            stream = self._repo.odb.stream(bytes.fromhex(name))
            file = self._scratch / (mode + name)
            with file.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
            self._entries[blob] = (
                Entry.link(os.fsdecode(file.read_bytes()))
                if mode == LINK
                else Entry("file", file, stream.size, mode=0o755 if mode == EXECUTABLE else 0o644)
            )
        return self._entries[blob]

    def tree(self, listing: Mapping[str, Blob]) -> dict[str, Entry]:
        return self._large_files.fill({path: self.entry(blob) for path, blob in listing.items()})

    def work_tree(self, *ignored_too: str) -> Tree:
        """The files as they are on disk, committed or not. Of ignored ones, only those named."""
        if self._repo.bare:
            return self.tree(self.listing("HEAD"))
        listed = self._git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        listed += self._git("ls-files", "-z", "--others", "--", *ignored_too)
        paths = {path for path in listed.split("\0") if _is_safe(path)}
        paths |= {above for path in paths for above in trees.parents(path)}
        return trees.files(trees.read_directory(self.root, paths.__contains__))


@dataclass(frozen=True)
class Change:
    """A commit against its first parent."""

    history: History
    commit: git.Commit
    parent: str
    before: Mapping[str, Blob]
    after: Mapping[str, Blob]

    @property
    def message(self) -> str:
        return message_of(self.commit)

    @property
    def paths(self) -> list[str]:
        return sorted({*self.before, *self.after})

    @cached_property
    def merged(self) -> list[git.Commit]:
        """The commits that a merge brings in, the oldest first."""
        return self.history.commits(self.commit.hexsha, f"^{self.parent}")[:0:-1]

    def texts(self, path: str) -> tuple[str, str]:
        old, new = (
            text_of(self.history.entry(side[path])) if path in side else ""
            for side in (self.before, self.after)
        )
        return old, new

    def diff(self, path: str, context: int = 0) -> Iterator[str]:
        old, new = (text.splitlines() for text in self.texts(path))
        return difflib.unified_diff(old, new, path, path, n=context, lineterm="")

    def lines(self, sign: str, *paths: str) -> list[str]:
        """Those that it adds, with "+", or removes, with "-"."""
        return [line[1:] for p in paths for line in list(self.diff(p))[2:] if line[0] == sign]


def message_of(commit: git.Commit) -> str:
    message = commit.message
    text = message if isinstance(message, str) else message.decode(errors="replace")
    return text.replace("\r\n", "\n").strip()
