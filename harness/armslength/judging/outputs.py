"""Two kits as a judge gets them, and whether they tell which is which."""

import difflib
import posixpath
import re
from collections.abc import Iterator, Sequence

from armslength import trees
from armslength.judging.documents import plain_text, texts_in
from armslength.judging.kits import Brief, Kit
from armslength.judging.links import linked_files
from armslength.judging.masking import Mask
from armslength.results.judgements import OutputFile, Outputs
from armslength.study.config import MEGABYTE
from armslength.trees import Entry, Tree

MAX_FILES = 200
MAX_LINKED_FILES = 2000
MAX_INPUT_FILES = 20
MAX_FILE_BYTES = 32 * MEGABYTE
MAX_SIDE_BYTES = 128 * MEGABYTE
MAX_DIFFED_BYTES = MEGABYTE // 4


def shown_inputs(brief: Brief) -> Tree:
    """A whole repository is too much to read."""
    given = trees.files(brief.base)
    return given if len(given) <= MAX_INPUT_FILES else {}


def mask_for(skills: set[str], brief: Brief, kits: Sequence[Kit]) -> Mask:
    """Words that the task gave to both sides are not masked, and tell no side."""
    paths = set(shown_inputs(brief))
    for kit in kits:
        paths |= kit.files.keys() & brief.base.keys()
    texts = [brief.prompt, *brief.base]
    for path in sorted(paths):
        if _is_storable(brief.base[path]):
            texts.append(plain_text(brief.base[path].read()) or "")
    return Mask(skills, "\n".join(texts))


def outputs_of(kit: Kit, mask: Mask) -> tuple[Outputs, Tree]:
    """What the judge is shown, and the files' contents under names of our own making."""
    contents: dict[str, Entry] = {}
    room = MAX_SIDE_BYTES

    def masked(text: str) -> str:
        return mask.text(text.encode(errors="replace").decode())

    def store(path: str, entry: Entry, number: int) -> OutputFile:
        nonlocal room
        file = OutputFile(path=masked(path), stored=None, size=entry.size)
        if not _is_storable(entry) or entry.size > room:
            return file
        room -= entry.size
        content = mask.content(entry.read())
        plain = re.sub(r"[^A-Za-z0-9_.-]", "_", posixpath.basename(file.path))[-80:]
        file.stored = f"{number}-{plain}"
        file.size = len(content)
        file.diff = _diff(kit.before.get(path), content, mask)
        contents[file.stored] = Entry.of(content)
        return file

    listed, linked = _chosen_files(kit)
    # By the name that the judge sees, so that the order tells nothing.
    in_order = sorted(listed, key=lambda path: (masked(path).count("/"), masked(path)))
    numbers = {path: number for number, path in enumerate([*in_order, *linked], start=1)}
    files = {path: store(path, entry, numbers[path]) for path, entry in (listed | linked).items()}
    outputs = Outputs(
        answer=masked(kit.answer),
        files=[files[path] for path in in_order],
        deleted=[masked(path) for path in kit.deleted[:MAX_FILES]],
        more_files=len(kit.files) - len(listed),
        linked=[files[path] for path in linked],
    )
    return outputs, contents


def gives_away(kits: Sequence[Kit], mask: Mask, layer_hashes: set[str]) -> bool:
    """Whether a judge who knows the layer could tell the sides by more than their style."""
    hints = []
    for kit in kits:
        listed, linked = _chosen_files(kit)
        files = listed | linked
        if kit.edited_layer or any(entry.sha256 in layer_hashes for entry in files.values()):
            return True
        found: set[str] = set()
        for text in _texts(kit, files):
            if mask.text(text) != text:
                return True
            found |= mask.hints_in(text)
        hints.append(found)
    return hints[0] != hints[1]


def _chosen_files(kit: Kit) -> tuple[dict[str, Entry], dict[str, Entry]]:
    """Those that are listed, and those that are only there for the first to load."""
    listed = dict(list(kit.files.items())[:MAX_FILES])
    linked = linked_files(kit.answer, listed, kit.after)
    return listed, dict(list(linked.items())[:MAX_LINKED_FILES])


def _texts(kit: Kit, files: Tree) -> Iterator[str]:
    yield kit.answer
    yield from kit.deleted
    for path, entry in files.items():
        yield path
        if _is_storable(entry):
            yield from texts_in(entry.read())


def _is_storable(entry: Entry) -> bool:
    return entry.kind == "file" and entry.size <= MAX_FILE_BYTES


def _diff(before: Entry | None, after: bytes, mask: Mask) -> str | None:
    """`after` is masked, so `before` must be too, or the mask would show as a change."""
    if not before or before.kind != "file" or max(before.size, len(after)) > MAX_DIFFED_BYTES:
        return None
    old = mask.content(before.read())
    if b"\0" in old + after:
        return None
    was = [line.decode(errors="backslashreplace") for line in old.splitlines()]
    now = [line.decode(errors="backslashreplace") for line in after.splitlines()]
    return "\n".join(list(difflib.unified_diff(was, now, lineterm=""))[2:]) or None
