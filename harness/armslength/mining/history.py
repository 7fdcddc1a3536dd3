"""A user's git repository, which is only ever read."""

import difflib
import os
import posixpath
import re
import shutil
import tempfile
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import git

from armslength import trees
from armslength.errors import InputError
from armslength.mining.lfs import LargeFiles
from armslength.study.rules_file import REPOSITORY_RULES_FILE
from armslength.text_search import squeeze, text_of
from armslength.trees import Entry, Tree

MAX_COMMITS = 5000
STEPS_AT_ONCE = 200
LAST_SECOND = 253_402_300_799  # of the year 9999
MAX_SEARCHED_WORDS = 500
# Small files are kept in memory, since each is read again for every commit that has it.
MAX_SMALL_FILE_BYTES = 256 << 10
MAX_BYTES_IN_MEMORY = 128 << 20
BLAMED_LINE = re.compile(r"(?ms)^committer-time (\d+)$.*?^\t([^\n]*)")
VERSION_TAG = re.compile(r"(\w[\w/@-]*)?\d\.\d[\w.+-]*", re.ASCII)
LINK = "120000"
SUBMODULE = "160000"
EXECUTABLE = "100755"
ABSENT = "000000"
UNSAFE_NAMES = frozenset({*trees.CACHE_NAMES, "", ".", ".."})


class Blob(NamedTuple):
    """A file, link or submodule, as git lists it."""

    mode: str
    id: str


class HistoryStep(NamedTuple):
    """From a commit to its first parent, with the files that differ between them."""

    parent: str
    parent_date: datetime
    before: dict[str, Blob]
    after: dict[str, Blob]

    @property
    def paths(self) -> set[str]:
        return {*self.before, *self.after}


@cache
def _may_be_shown(path: str) -> bool:
    """Git stores names that it would refuse to check out."""
    if posixpath.basename(path) == REPOSITORY_RULES_FILE:
        return False
    names = {*path.split("/"), *path.lower().split("/")}
    return names.isdisjoint(UNSAFE_NAMES)


class History:
    """A repository's commits and their files. Content is copied to `scratch` as it is needed.

    It shows no file of rules, so that none reaches an agent by way of a task or a layer.
    """

    def __init__(self, path: Path, scratch: Path, rules_file: Path | None = None) -> None:
        try:
            self._repo = git.Repo(path, search_parent_directories=True, expand_vars=False)
        except (git.InvalidGitRepositoryError, git.NoSuchPathError):
            raise InputError(
                f"There is no git repository at {path}. Give the path of a local clone."
            ) from None
        self.root = Path(self._repo.working_dir)
        self._rules_path = rules_file and os.path.relpath(rules_file.resolve(), self.root.resolve())
        self.is_shallow = self._git("rev-parse", "--is-shallow-repository") == "true"
        self._scratch = scratch
        self._entries: dict[Blob, Entry] = {}
        self._reading = threading.Lock()  # one git process serves the content of all files
        self._bytes_in_memory = 0
        self._steps: dict[str, HistoryStep | None] = {}
        storage = self._git("config", "--default=lfs", "--get", "lfs.storage")
        self._large_files = LargeFiles(Path(self._repo.common_dir, storage), self.root)

    def close(self) -> None:
        self._repo.close()

    def _is_shown(self, path: str) -> bool:
        return path != self._rules_path and _may_be_shown(path)

    def _git(self, *arguments: str, stdin: str = "") -> str:
        with tempfile.TemporaryFile() as given:
            given.write(stdin.encode())
            given.seek(0)
            try:
                return str(self._repo.git.execute(["git", *arguments], istream=given))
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

    def date_of(self, commit: str) -> datetime:
        return _date_of(self._git("rev-list", "--timestamp", "-1", commit, "--").split()[0])

    def commits(self, *selection: str) -> list[git.Commit]:
        """The newest first."""
        listed = self._git("rev-list", f"--max-count={MAX_COMMITS}", *selection, "--")
        return [git.Commit(self._repo, bytes.fromhex(name)) for name in listed.split()]

    def change(self, commit: git.Commit) -> "Change | None":
        """None if it has no parent here, as at the edge of a shallow clone."""
        if commit.hexsha not in self._steps:
            self._read_steps(commit.hexsha, 1)
        step = self._steps[commit.hexsha]
        if not step:
            return None
        return Change(self, commit, step.parent, step.before, step.after)

    def changes(self, revision: str = "HEAD") -> Iterator["Change"]:
        """Along its first parents, the newest first."""
        commit = self.commit(revision)
        for step in self.first_parents(commit.hexsha):
            yield Change(self, commit, step.parent, step.before, step.after)
            commit = git.Commit(self._repo, bytes.fromhex(step.parent))

    def first_parents(self, commit: str) -> Iterator[HistoryStep]:
        """From this commit back, as far as the history goes."""
        while True:
            if commit not in self._steps:
                self._read_steps(commit, STEPS_AT_ONCE)
            step = self._steps[commit]
            if not step:
                return
            yield step
            commit = step.parent

    def _read_steps(self, start: str, count: int) -> None:
        """With two commands, which none of the user's settings for `git log` can change."""
        options = ["--first-parent", "--timestamp", f"--max-count={count + 1}"]
        listed = self._git("rev-list", *options, start, "--").split()
        seconds, commits = listed[::2], listed[1::2]
        steps = {}
        for commit, parent, parent_seconds in zip(commits, commits[1:], seconds[1:], strict=False):
            steps[commit] = HistoryStep(parent, _date_of(parent_seconds), {}, {})

        pairs = "".join(f"{commit} {step.parent}\n" for commit, step in steps.items())
        differences = self._git("diff-tree", "--stdin", "-r", "-z", "--no-renames", stdin=pairs)
        fields = iter(differences.split("\0")[:-1])
        commit = start
        for field in fields:
            if field.startswith(":"):
                self._add_difference(steps[commit], field, path=next(fields))
            else:
                commit = field
        self._steps |= steps
        if len(commits) <= count:
            self._steps[commits[-1]] = None

    def _add_difference(self, step: HistoryStep, state: str, path: str) -> None:
        if not self._is_shown(path):
            return
        old_mode, new_mode, old_id, new_id, _ = state.removeprefix(":").split()
        if old_mode != ABSENT:
            step.before[path] = Blob(old_mode, old_id)
        if new_mode != ABSENT:
            step.after[path] = Blob(new_mode, new_id)

    def line_times(self, path: str) -> dict[str, int]:
        """The Unix time at which each squeezed line of the file reached HEAD's first parents."""
        options = ["--first-parent", "--line-porcelain", "--ignore-revs-file=", "--no-textconv"]
        try:
            blamed = self._git("blame", *options, "-w", "HEAD", "--", path)
        except InputError:  # the file is not committed
            return {}
        return {squeeze(line): int(seconds) for seconds, line in BLAMED_LINE.findall(blamed)}

    @cached_property
    def first_commit(self) -> str:
        """It is the same in every whole clone of a repository."""
        return self.root_of("HEAD")

    def root_of(self, commit: str) -> str:
        return self._git("rev-list", "--first-parent", "--max-parents=0", commit, "--")

    def state(self) -> list[str]:
        """It changes with anything that tasks are made from, apart from the work tree."""
        tags = self._git("for-each-ref", "refs/tags", "refs/replace")
        return [self.commit("HEAD").hexsha, self.first_commit, tags, *self._large_files.stored()]

    def is_shorter_than(self, commits: int) -> bool:
        return len(self.commits(f"--max-count={commits}", "HEAD")) < commits

    def latest_tag(self, commit: str) -> str:
        """The nearest before it that looks like a version, if there is one."""
        tag = self._git("describe", "--tags", "--abbrev=0", "--always", "--match=*.*", commit)
        return tag if VERSION_TAG.fullmatch(tag) else ""

    def words_in(self, commit: str, words: Collection[str], suffixes: Iterable[str]) -> set[str]:
        """Those of the words that the commit has in a file with one of these suffixes."""
        if not words:
            return set()
        options = ["-I", "-F", "-w", "-o", "-h", "--no-color", "--no-line-number", "--no-column"]
        patterns = [f"-e{word}" for word in sorted(words)[:MAX_SEARCHED_WORDS]]
        paths = [f":(top)*.{suffix}" for suffix in suffixes]
        command = ["git", "grep", *options, *patterns, commit, "--", *paths]
        found = self._repo.git.execute(command, with_exceptions=False)  # it fails if there is none
        return set(str(found).split("\n")).intersection(words)

    def listing(self, commit: str) -> dict[str, Blob]:
        blobs = {}
        for line in self._git("ls-tree", "-rz", "--full-tree", commit).split("\0")[:-1]:
            details, _, path = line.partition("\t")
            mode, _, blob_id = details.split()
            if self._is_shown(path):
                blobs[path] = Blob(mode, blob_id)
        return blobs

    def entry(self, blob: Blob) -> Entry:
        """A submodule is an empty folder."""
        if blob.mode == SUBMODULE:
            return trees.DIRECTORY
        with self._reading:
            if blob not in self._entries:
                self._entries[blob] = self._copy_out(blob)
            return self._entries[blob]

    def made_up(self, content: bytes, mode: str) -> Blob:
        """A file that is in no commit, such as a part of one that is."""
        entry = Entry.of(content, 0o755 if mode == EXECUTABLE else 0o644)
        blob = Blob(mode, entry.sha256)
        self._entries.setdefault(blob, entry)
        return blob

    def _copy_out(self, blob: Blob) -> Entry:
        try:
            stream = self._repo.odb.stream(bytes.fromhex(blob.id))
        except ValueError:
            raise InputError(
                f"{self.root} lacks the content of a file in its history (git object {blob.id}). "
                "The clone is partial or damaged. Clone it again, without --filter."
            ) from None
        if blob.mode == LINK:
            return Entry.link(os.fsdecode(stream.read()))
        mode = 0o755 if blob.mode == EXECUTABLE else 0o644
        if stream.size <= MAX_SMALL_FILE_BYTES and self._bytes_in_memory < MAX_BYTES_IN_MEMORY:
            self._bytes_in_memory += stream.size
            return Entry.of(stream.read(), mode)
        file = self._scratch / (blob.mode + blob.id)
        with file.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        return Entry("file", file, stream.size, mode=mode)

    def tree(self, listing: Mapping[str, Blob]) -> dict[str, Entry]:
        return self._large_files.fill({path: self.entry(blob) for path, blob in listing.items()})

    def work_tree(self, *ignored_too: str) -> Tree:
        """The files as they are on disk, committed or not. Of ignored ones, only those named."""
        if self._repo.bare:
            return self.tree(self.listing("HEAD"))
        listed = self._git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        listed += self._git("ls-files", "-z", "--others", "--", *ignored_too)
        wanted = set()
        for path in filter(self._is_shown, listed.split("\0")):
            wanted.add(path)
            wanted.update(trees.parents(path))
        return trees.files(trees.read_directory(self.root, wanted.__contains__))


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
        if len(self.commit.parents) == 1:
            return []
        with_the_merge = self.history.commits(self.commit.hexsha, f"^{self.parent}")
        return list(reversed(with_the_merge[1:]))

    def texts(self, path: str) -> tuple[str, str]:
        """The file's text before the commit and after it."""
        return self._text(self.before.get(path)), self._text(self.after.get(path))

    def _text(self, blob: Blob | None) -> str:
        return text_of(self.history.entry(blob)) if blob else ""

    def diff(self, path: str, context: int = 0) -> Iterator[str]:
        old, new = self.texts(path)
        return difflib.unified_diff(
            old.splitlines(), new.splitlines(), path, path, n=context, lineterm=""
        )

    def added_lines(self, paths: Iterable[str]) -> list[str]:
        return self._lines("+", paths)

    def removed_lines(self, paths: Iterable[str]) -> list[str]:
        return self._lines("-", paths)

    def _lines(self, sign: str, paths: Iterable[str]) -> list[str]:
        lines = []
        for path in paths:
            if path not in self._diffs:
                self._diffs[path] = list(self.diff(path))[2:]  # without the header
            lines += [line[1:] for line in self._diffs[path] if line.startswith(sign)]
        return lines

    @cached_property
    def _diffs(self) -> dict[str, list[str]]:
        return {}


def _date_of(seconds: str) -> datetime:
    """git also stores dates that Python cannot."""
    return datetime.fromtimestamp(min(int(seconds), LAST_SECOND), UTC)


def message_of(commit: git.Commit) -> str:
    message = commit.message
    if not isinstance(message, str):
        message = message.decode(errors="replace")
    return message.replace("\r\n", "\n").strip()
