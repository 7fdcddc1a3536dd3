"""A trial's patch as one block for each file, so that no large file can crowd out another."""

import mmap
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path

from armslength.report.excerpts import Ends, read_ends, shown
from armslength.report.html.blocks import MAX_READ, MIN_ITEM, Block, note_block, short_text
from armslength.report.html.patch_lines import FILE_START, place_in_patch
from armslength.report.numbers import counted
from armslength.results.rule_records import RuleFinding

MOST_FILES = 10_000  # that are looked for
MAX_HEADER = 5000  # bytes before a file's first hunk
BINARY = b"\nGIT binary patch\n"
LINES_AROUND = 3  # of a cited line that a cut would hide


def patch_blocks(path: Path, cap: int, findings: Mapping[int, RuleFinding]) -> list[Block]:
    """`findings` are by the numbers of their rules."""
    start = read_ends(path, 2)
    if not start:
        return [note_block("No patch is stored.")]
    if not any(start):
        return [note_block("The agent changed nothing.")]
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as patch:
        files = [_without_binary(patch, each) for each in _files_in(patch)]
        kept = files[: max(cap // MIN_ITEM, 1)]
        share = _fair_share([len(each) for each in kept], cap)
        blocks = []
        for each in kept:
            blocks += _file_blocks(patch, each, share, findings)
    if len(files) > len(kept):
        at_least = "at least " if len(files) == MOST_FILES else ""
        blocks.append(note_block(f"Cut here: {at_least}{counted(len(files) - len(kept), 'file')}."))
    return blocks


def _files_in(patch: mmap.mmap) -> list[range]:
    """No line of a file's content can look like this, since each starts with a sign or a space."""
    starts = [0]
    while len(starts) < MOST_FILES:
        found = patch.find(b"\n" + FILE_START.encode(), starts[-1])
        if found < 0:
            break
        starts.append(found + 1)
    return [range(*ends) for ends in pairwise([*starts, len(patch)])]


def _without_binary(patch: mmap.mmap, file: range) -> range:
    """Its encoded bytes tell a reader nothing. The line that announces them stays."""
    found = patch.find(BINARY, file.start, min(file.stop, file.start + MAX_HEADER))
    return file if found < 0 else range(file.start, found + len(BINARY))


def _fair_share(sizes: list[int], room: int) -> int:
    """The most that one file may take. Short ones stay whole, and long ones share the rest."""
    for done, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - done)
        if size > share:
            return share
        room -= size
    return max(sizes)


def _ends(patch: mmap.mmap, file: range, share: int) -> Ends:
    """Its first line, which has its name, is whole."""
    name_end = patch.find(b"\n", file.start, min(file.stop, file.start + MAX_HEADER))
    head_end = max(file.start + share // 2, name_end + 1)
    tail_start = file.stop - share // 2
    if len(file) <= share or head_end >= tail_start:
        return Ends(patch[file.start : file.stop])
    head, tail = patch[file.start : head_end], patch[tail_start : file.stop]
    return Ends.between_words(head, tail, len(file))


def _file_blocks(
    patch: mmap.mmap, file: range, share: int, findings: Mapping[int, RuleFinding]
) -> list[Block]:
    head, cut, tail = shown(_ends(patch, file, share))
    lines = head.split("\n")
    if cut:
        lines.pop()  # it is not whole
    cites = {}
    hidden = {}
    for number, finding in findings.items():
        if not finding.path or place_in_patch(lines, finding.path, None) is None:
            continue
        place = place_in_patch(lines, finding.path, finding.line)
        if place is not None:
            cites[number] = place
        elif cut and finding.state == "broken":
            hidden[number] = finding
    blocks: list[Block] = [{"kind": "diff", "text": (head, cut, tail), "cites": cites}]
    if hidden:
        blocks += _cited_lines(shown(_ends(patch, file, MAX_READ))[0].split("\n"), hidden)
    return blocks


def _cited_lines(lines: list[str], findings: Mapping[int, RuleFinding]) -> Iterator[Block]:
    """Those that come after the place where a file is cut."""
    for number, finding in findings.items():
        place = place_in_patch(lines, finding.path or "", finding.line)
        if place is None:
            continue
        start = max(place - LINES_AROUND, 0)
        around = [short_text(line, MIN_ITEM) for line in lines[start : place + LINES_AROUND + 1]]
        yield note_block(f"From {finding.path}, where a rule was broken:")
        yield {"kind": "diff", "text": ("\n".join(around), 0, ""), "cites": {number: place - start}}
