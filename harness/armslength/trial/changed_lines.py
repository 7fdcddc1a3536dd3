"""The lines that an agent added to each file and removed from it, by git's diff."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field

from armslength.activity.file_changes import AddedLine, FileChange
from armslength.activity.step import Step
from armslength.text_search import MAX_TEXT_BYTES, text_of
from armslength.trees import Entry, Tree
from armslength.work.changes import Changes
from armslength.work.submission import Submission
from armslength.workbench.git_repository import bare_diff

MAX_BYTES_IN_ALL = 32 << 20
MAX_LINES_IN_ALL = 1_000_000
HEADER = re.compile(r"diff --git a/\d+ b/(?P<new>\d+)")
HUNK = re.compile(r"@@ -\S+ \+(?P<start>\d+)")


@dataclass
class LineDiff:
    """How one file's lines differ."""

    added: list[AddedLine] = field(default_factory=list)
    removed: int = 0


def file_changes(changes: Changes, submission: Submission, of_layer: Set[str]) -> list[FileChange]:
    """What the agent meant to change. A file that it moved has only the lines that differ."""
    before = files_at(changes.meant, changes.before)
    after = files_at(changes.meant, changes.after)
    own = [path for path in changes.meant if path not in of_layer]
    old_texts, new_texts, unread = _read_texts(own, before, after)
    diffs = _line_diffs(old_texts, new_texts)
    found = []
    for path in changes.meant:
        diff = diffs.get(path, LineDiff())
        change = FileChange(
            path=path,
            is_deleted=path not in after,
            is_test=submission.is_test(path),
            added=tuple(diff.added),
            removed=diff.removed,
            is_set_aside=path in of_layer,
            is_unread=path in unread and path in after,
        )
        found.append(change)
    return found


def ignored_but_written(changes: Changes, steps: Sequence[Step]) -> list[FileChange]:
    """New files that the project ignores, such as `.env`, if the agent itself wrote them."""
    written = {path for step in steps for path in step.edited}
    ignored = set(changes.all).difference(changes.meant, changes.receipts)
    return [FileChange(path, is_set_aside=True) for path in sorted(ignored & written)]


def files_at(paths: list[str], tree: Tree) -> Tree:
    return {path: tree[path] for path in paths if path in tree and tree[path].kind != "directory"}


def _read_texts(
    paths: list[str], before: Tree, after: Tree
) -> tuple[dict[str, str], dict[str, str], set[str]]:
    """The old and the new texts, and the paths of those that are too large. Small ones go first."""

    def sides(path: str) -> list[Entry]:
        return [tree[path] for tree in (before, after) if path in tree]

    def size(path: str) -> int:
        return max(entry.size for entry in sides(path))

    old_texts: dict[str, str] = {}
    new_texts: dict[str, str] = {}
    unread = set()
    total_bytes = total_lines = 0
    for path in sorted(paths, key=size):
        if _is_binary(sides(path)[-1]):
            continue
        total_bytes += size(path)
        if size(path) > MAX_TEXT_BYTES or total_bytes > MAX_BYTES_IN_ALL:
            unread.add(path)
            continue
        new_text = _plain_text(after[path]) if path in after else ""
        total_lines += new_text.count("\n")
        if total_lines > MAX_LINES_IN_ALL:
            unread.add(path)
            continue
        if path in before:
            old_texts[path] = _plain_text(before[path])
        if path in after:
            new_texts[path] = new_text
    return old_texts, new_texts, unread


def _is_binary(entry: Entry) -> bool:
    return b"\0" in next(entry.chunks(), b"")


def _plain_text(entry: Entry) -> str:
    """A line whose ending alone has changed is no new line."""
    text = text_of(entry).replace("\r\n", "\n")
    return text.removesuffix("\n") + "\n" if text else ""


def _line_diffs(old_texts: Mapping[str, str], new_texts: Mapping[str, str]) -> dict[str, LineDiff]:
    """Git sees numbers in place of names, so that no name needs quoting or is refused."""
    paths = sorted({*old_texts, *new_texts})
    if not paths:
        return {}

    def numbered(texts: Mapping[str, str]) -> Tree:
        tree = {}
        for number, path in enumerate(paths):
            if path in texts:
                tree[str(number)] = Entry.of(texts[path].encode())
        return tree

    patch = bare_diff(numbered(old_texts), numbered(new_texts)).decode(errors="replace")
    return {paths[number]: diff for number, diff in _read_patch(patch)}


def _read_patch(patch: str) -> Iterator[tuple[int, LineDiff]]:
    for part in re.split(r"(?m)^(?=diff --git )", patch):
        header = HEADER.match(part)
        if not header:
            continue
        diff = LineDiff()
        number = None  # of the next added line, once the header has ended
        for line in part.split("\n"):
            hunk = HUNK.match(line)
            if hunk:
                number = int(hunk["start"])
            elif number is not None and line.startswith("+"):
                diff.added.append(AddedLine(number, line[1:]))
                number += 1
            elif number is not None and line.startswith("-"):
                diff.removed += 1
        yield int(header["new"]), diff
