"""A trial's repository of one commit, and the patch from it to the agent's tree.

Contents reach git as a stream of blobs. No work tree exists on the host, so no attribute, hook,
filter or ignore rule can change or drop a file.
"""

import io
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from armslength import trees
from armslength.errors import SandboxError
from armslength.storage import scratch_directory
from armslength.trees import Entry, Tree

MAX_PATCHED_BYTES = 16 << 20
MUST_BE_QUOTED = re.compile(rb'[^ -~]|["\\]')
PERSON = "Developer <developer@example.invalid>"
CONFIG = """\
[core]
\trepositoryformatversion = 0
\tfilemode = true
\tbare = false
[user]
\tname = Developer
\temail = developer@example.invalid
"""


class Repository:
    """A git folder whose one commit is the tree that a trial starts from. It never changes."""

    def __init__(self, folder: Path, start: Tree, ignored: Sequence[str] = ()) -> None:
        """`ignored` has paths in the workspace that git is not to show, nor add."""
        self._git_folder = folder / ".git"
        for directory in ("objects", "refs/heads", "refs/tags", "info", "hooks"):
            (self._git_folder / directory).mkdir(parents=True)
        (self._git_folder / "HEAD").write_text("ref: refs/heads/main\n")
        (self._git_folder / "config").write_text(CONFIG)
        if ignored:
            (self._git_folder / "info/exclude").write_bytes(b"".join(map(_as_pattern, ignored)))
        _commit(self._git_folder, "main", trees.files(start), [])
        _git(self._git_folder, "read-tree", "main")
        self.history = trees.under(".git", trees.read_directory(self._git_folder))

    def write_patch(self, changed: Tree, deleted: Sequence[str], patch: Path) -> None:
        """For people to read. Grading uses the tree itself."""
        changed = trees.files(changed)
        shown = {path: entry for path, entry in changed.items() if entry.size <= MAX_PATCHED_BYTES}
        with patch.open("wb") as file:
            for path in sorted(changed.keys() - shown.keys()):
                file.write(f"# Too large to show, and kept in changes.tar: {path!a}\n".encode())
            try:
                self._write_diff(shown, deleted, file, ["--binary"])
            except SandboxError:
                file.write(b"# Git cannot describe these changes. They are in changes.tar.\n")

    def write_diff(
        self, changed: Tree, deleted: Sequence[str], output: BinaryIO, options: Sequence[str]
    ) -> None:
        """With moved files found."""
        self._write_diff(changed, deleted, output, ["--find-renames", *options])

    def _write_diff(
        self, changed: Tree, deleted: Sequence[str], output: BinaryIO, options: Sequence[str]
    ) -> None:
        """In a copy, so that no trial's work can reach another. Git edits no file in place."""
        with tempfile.TemporaryDirectory(dir=self._git_folder.parent) as folder:
            copy = shutil.copytree(self._git_folder, Path(folder, ".git"), copy_function=os.link)
            _commit(copy, "after", changed, deleted)
            _git(copy, "diff-tree", "--patch", *options, "main", "after", output=output)


def patch_between(before: Tree, after: Tree) -> bytes:
    changed, deleted = trees.difference(trees.files(before), trees.files(after))
    with scratch_directory() as scratch:
        Repository(scratch, before).write_patch(changed, deleted, scratch / "patch")
        return (scratch / "patch").read_bytes()


def bare_diff(before: Tree, after: Tree) -> bytes:
    """For programs to read: with no lines of context."""
    return _diff(before, after, ["--text", "--unified=0"])


def readable_diff(before: Tree, after: Tree) -> bytes:
    """It only names a binary file."""
    return _diff(before, after, ["--unified=5"])


def _diff(before: Tree, after: Tree, options: Sequence[str]) -> bytes:
    diff = io.BytesIO()
    with scratch_directory() as scratch:
        Repository(scratch, before).write_diff(*trees.difference(before, after), diff, options)
    return diff.getvalue()


def _commit(git_folder: Path, branch: str, changed: Tree, deleted: Sequence[str]) -> None:
    with tempfile.TemporaryFile(dir=git_folder.parent) as stream:
        stream.writelines(_import_stream(branch, changed, deleted))
        stream.seek(0)
        _git(git_folder, "fast-import", "--quiet", "--depth=0", source=stream)


def _git(
    git_folder: Path,
    *arguments: str,
    source: BinaryIO | None = None,
    output: BinaryIO | None = None,
) -> None:
    import git  # late: it fails on import where git is missing, and we say that better

    # GitPython can add variables but not remove them, and GIT_* ones would redirect git.
    clean = ["env", "-i", f"PATH={os.environ.get('PATH', os.defpath)}"]
    clean += ["GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", f"GIT_DIR={git_folder}"]
    settings = ["-c", "core.logAllRefUpdates=false", "-c", "fastimport.unpackLimit=0"]
    settings += ["-c", "core.compression=0"]  # each trial would pay seconds for a large fixture
    try:
        git.Git(git_folder.parent).execute(
            [*clean, "git", *settings, "-c", "core.fsync=none", *arguments],
            istream=source,
            output_stream=output,
            start_new_session=True,  # Ctrl-C is for the harness to handle
        )
    except git.GitCommandError as error:
        raise SandboxError(f"git {arguments[0]} failed:{error.stderr}") from None


def _import_stream(branch: str, changed: Tree, deleted: Sequence[str]) -> Iterator[bytes]:
    yield f"commit refs/heads/{branch}\ncommitter {PERSON} {trees.INPUT_MTIME} +0000\n".encode()
    yield b"data <<END\nInitial commit\nEND\n"
    if branch != "main":
        yield b"from refs/heads/main^0\n"
    for path in deleted:
        yield b"D %b\n" % _quoted(path)
    for path, entry in changed.items():
        yield b"M %o inline %b\ndata %d\n" % (_mode(entry), _quoted(path), entry.size)
        yield from entry.chunks()
        yield b"\n"


def _as_pattern(path: str) -> bytes:
    escaped = re.sub(rb"[\\*?\[ ]", rb"\\\g<0>", os.fsencode(path))
    return b"/%b\n" % re.sub(rb"[\r\n]", b"?", escaped)


def _mode(entry: Entry) -> int:
    if entry.kind == "link":
        return 0o120000
    return 0o100755 if entry.executable else 0o100644


def _quoted(path: str) -> bytes:
    return b'"%b"' % MUST_BE_QUOTED.sub(lambda found: b"\\%03o" % ord(found[0]), os.fsencode(path))
