"""Turning a kit into what a judge is shown, and noticing if it still reveals its arm."""

import difflib
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence

from armslength import trees
from armslength.judging.documents import texts_in
from armslength.judging.kits import Kit, KitReader, TaskInputs
from armslength.judging.links import linked_files
from armslength.layers.masking import Mask
from armslength.results.judgements import OutputFile, Outputs
from armslength.study.config import MEGABYTE
from armslength.text_search import plain_text
from armslength.trees import Entry, Tree

WORD = re.compile(r"[a-z]{3,}")
MAX_FILES = 200
MAX_LINKED_FILES = 2000
MAX_INPUT_FILES = 20
MAX_FILE_BYTES = 32 * MEGABYTE
MAX_SIDE_BYTES = 128 * MEGABYTE
MAX_DIFFED_BYTES = MEGABYTE // 4


def shown_inputs(task: TaskInputs) -> Tree:
    """The task's files, if they are few. A whole repository is too much to read."""
    given = trees.files(task.base)
    return given if len(given) <= MAX_INPUT_FILES else {}


def mask_for(reader: KitReader, task: TaskInputs, kits: Sequence[Kit]) -> Mask:
    """Words that the task gave to both sides are not masked, since they reveal no side."""
    paths = set(shown_inputs(task))
    for kit in kits:
        paths |= kit.files.keys() & task.base.keys()
    texts = [task.prompt, *task.base]
    for path in sorted(paths):
        if _is_storable(task.base[path]):
            texts.append(plain_text(task.base[path].read()) or "")
    return Mask(reader.skills, "\n".join(texts), reader.plugins)


def outputs_of(kit: Kit, mask: Mask) -> tuple[Outputs, Tree]:
    """What the judge is shown, and the files' contents under names of our own making."""
    listed, linked = _chosen_files(kit)

    def display_order(path: str) -> tuple[int, str]:
        """By the name that the judge sees, so that the order reveals nothing."""
        name = _masked(path, mask)
        return name.count("/"), name

    in_order = sorted(listed, key=display_order)
    numbers = {path: number for number, path in enumerate([*in_order, *linked], start=1)}

    files = {}
    contents: dict[str, Entry] = {}
    bytes_left = MAX_SIDE_BYTES
    for path, entry in (listed | linked).items():  # the most important files get the room first
        file = OutputFile(path=_masked(path, mask), stored=None, size=entry.size)
        files[path] = file
        if not _is_storable(entry) or entry.size > bytes_left:
            continue
        bytes_left -= entry.size
        content = mask.content(entry.read())
        safe_name = re.sub(r"[^A-Za-z0-9_.-]", "_", posixpath.basename(file.path))[-80:]
        file.stored = f"{numbers[path]}-{safe_name}"
        file.size = len(content)
        file.diff = _diff(kit.before.get(path), content, mask)
        contents[file.stored] = Entry.of(content)

    outputs = Outputs(
        answer=_masked(kit.answer, mask),
        files=[files[path] for path in in_order],
        deleted=[_masked(path, mask) for path in kit.deleted[:MAX_FILES]],
        more_files=len(kit.files) - len(listed),
        linked=[files[path] for path in linked],
    )
    return outputs, contents


def _masked(text: str, mask: Mask) -> str:
    valid_utf8 = text.encode(errors="replace").decode()
    return mask.text(valid_utf8)


def gives_away(
    kits: Sequence[Kit], mask: Mask, layer_hashes: set[str], makers: Collection[str] = ()
) -> bool:
    """Whether a judge who knows the layer could tell the sides by more than their style.

    `makers` are words, in lower case, that name the agent or the model of only one side.
    """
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
            if makers:
                found.update(word for word in WORD.findall(text.lower()) if word in makers)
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
    if not before or before.kind != "file":
        return None
    if max(before.size, len(after)) > MAX_DIFFED_BYTES:
        return None
    masked_before = mask.content(before.read())
    if b"\0" in masked_before or b"\0" in after:
        return None
    diff = list(difflib.unified_diff(_lines(masked_before), _lines(after), lineterm=""))
    without_header = diff[2:]
    return "\n".join(without_header) or None


def _lines(content: bytes) -> list[str]:
    return [line.decode(errors="backslashreplace") for line in content.splitlines()]
