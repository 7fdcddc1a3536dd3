"""The fixture with the agent's own changes, and without the layer, its preflight or receipts."""

import posixpath
import re
from difflib import SequenceMatcher

from armslength import trees
from armslength.agents import all_places
from armslength.languages.known_languages import is_code
from armslength.text_search import is_comment, text_of
from armslength.trees import Entry, Tree
from armslength.work.changes import Changes
from armslength.work.submission import Submission

MAX_MERGED_BYTES = 256 << 10  # comparing lines can take time that grows with their square
HOOKS = re.compile(r"^\.\w+/(settings[\w.]*\.json|hooks\.json|config\.toml|hooks/)")
WRITES = r"(>\s*|\b(tee|touch)\s+(-a\s+)?)"


def own_work(changes: Changes, submission: Submission, issue: str) -> Tree:
    base = submission.base
    before = changes.before
    after = changes.after
    touched = set(changes.all) - set(changes.receipts)
    left = {path: entry for path, entry in trees.files(after).items() if path in touched}

    hooks = _hooks_text(before, base)
    own = {}
    for path, entry in left.items():
        if path not in before:
            if not _is_written_by_hook(path, hooks) or _became_work(path, left, submission, issue):
                own[path] = entry
        elif path in base:
            own[path] = _without_layer(path, base[path], before[path], entry)
        elif _became_work(path, left, submission, issue):
            own[path] = entry

    dropped = left.keys() - own.keys() - before.keys()
    layer_folders: set[str] = set()
    for path in (*changes.receipts, *dropped):
        layer_folders.update(trees.parents(path))
    folders = {}
    for path in after.keys() - before.keys() - layer_folders:
        if after[path].kind == "directory":
            folders[path] = after[path]

    removed = touched | (before.keys() - after.keys() - set(changes.receipts))
    untouched = {path: entry for path, entry in base.items() if path not in removed}
    return trees.overlay(untouched, folders, own)


def _hooks_text(before: Tree, base: Tree) -> str:
    """The layer's settings and the scripts that its hooks run."""
    laid, _ = trees.difference(trees.files(base), trees.files(before))
    return "\n".join(text_of(entry) for path, entry in laid.items() if _may_have_hooks(path))


def _may_have_hooks(path: str) -> bool:
    places = all_places()
    is_settings = places.is_in_folder(path) and places.kind_of(path) == "settings"
    return is_settings or bool(HOOKS.search(path))


def _is_written_by_hook(path: str, hooks: str) -> bool:
    """Whether a new file is a log or a note that a hook writes. One that it only reads is not."""
    if path.startswith(tuple(f"{folder}/" for folder in all_places().own_folders)):
        return bool(hooks)
    name = posixpath.basename(path)
    return name in hooks and bool(re.search(rf"{WRITES}\S*\b{re.escape(name)}", hooks))


def _became_work(path: str, left: Tree, submission: Submission, issue: str) -> bool:
    """Whether a file of the layer that the agent edited is part of its answer, as a stub is."""
    name = posixpath.basename(path)
    if path in submission.solution or name in issue:
        return True
    if path.startswith("."):
        return False
    if is_code(path) or submission.is_test(path):
        return True
    return any(is_code(other) and name in text_of(entry) for other, entry in left.items())


def _without_layer(path: str, fixture: Entry, laid: Entry, left: Entry) -> Entry:
    """A fixture's file that the agent edited, with the layer's edits to it undone.

    An edit stays if the agent changed it further, or if it is code that the agent may rely on.
    """
    if fixture.identity == laid.identity:
        return left
    for entry in (fixture, laid, left):
        if entry.kind != "file" or entry.size > MAX_MERGED_BYTES or b"\0" in entry.read():
            return left
    fixture_lines = fixture.read().splitlines(keepends=True)
    laid_lines = laid.read().splitlines(keepends=True)
    lines = left.read().splitlines(keepends=True)
    places = _places(laid_lines, lines)

    edits = SequenceMatcher(None, fixture_lines, laid_lines).get_opcodes()
    for kind, old_start, old_end, start, end in reversed(edits):
        if kind == "equal":
            continue
        original = fixture_lines[old_start:old_end]
        if is_code(path) and _has_code([*original, *laid_lines[start:end]]):
            continue
        place = _place_of(start, end, places)
        if place:
            is_last = place.stop == len(lines)
            if original and not is_last and not original[-1].endswith(b"\n"):
                original[-1] += b"\n"
            lines[place] = original
    return Entry.of(b"".join(lines), left.mode)


def _places(laid: list[bytes], left: list[bytes]) -> dict[int, int]:
    """For each laid line that the agent kept, where it is now. -1 is the start of the file."""
    places = {-1: -1}
    for start, now, size in SequenceMatcher(None, laid, left).get_matching_blocks():
        for offset in range(size):
            places[start + offset] = now + offset
    return places


def _place_of(start: int, end: int, places: dict[int, int]) -> slice | None:
    """Where these laid lines are now, if they are still whole and together."""
    if start == end:  # the layer took lines out, after this one
        above = places.get(start - 1)
        return None if above is None else slice(above + 1, above + 1)
    if any(line not in places for line in range(start, end)):
        return None
    first = places[start]
    last = places[end - 1]
    if last - first != end - 1 - start:  # the agent put lines between them
        return None
    return slice(first, last + 1)


def _has_code(lines: list[bytes]) -> bool:
    return any(line.strip() and not is_comment(line.decode(errors="replace")) for line in lines)
