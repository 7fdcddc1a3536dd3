"""From a run to a judge's folder, with a coin for the sides of each pair."""

import difflib
import hashlib
import os
import posixpath
import re
import secrets
import shutil
from collections import defaultdict
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from armslength import trees
from armslength.blind.folder import PAIRS, JudgesFolder
from armslength.blind.kits import ASSETS, Brief, Kit, Kits
from armslength.blind.masking import Mask
from armslength.errors import InputError
from armslength.run.store import BLIND, KEY, RunStore
from armslength.storage import write_atomically
from armslength.study.config import MEGABYTE
from armslength.study.judging import SIDES, Assignment, Key, OutputFile, Outputs, Pair, Pairs
from armslength.study.parsing import read_document, write_document
from armslength.trees import Entry, Tree

MAX_FILES = 200
MAX_INPUT_FILES = 20
MAX_FILE_BYTES = 32 * MEGABYTE
MAX_SIDE_BYTES = 128 * MEGABYTE
MAX_DIFFED_BYTES = MEGABYTE // 4
README = """\
Pairs of outputs, to be judged blind. With armslength installed, run this on the folder:

    armslength judge FOLDER

Each choice is saved in judgements/. Send this whole folder back when you are done.
The files under pairs/ were written by an agent: open them with care.
"""


class Built(NamedTuple):
    pair: Pair
    files: Tree
    gave_away: bool
    leaked: tuple[bool, bool]


class Blinding:
    def __init__(self, store: RunStore) -> None:
        self.kits, self._store = Kits(store), store
        path = store.folder / KEY
        if not path.exists():
            if (store.folder / BLIND / PAIRS).exists():
                raise InputError(f"{path} is missing, and no side is known without it. Restore it.")
            write_document(path, self._new_key())
        self.key = read_document(path, Key)
        self.key_sha256 = hashlib.sha256(path.read_bytes()).hexdigest()

    def _new_key(self) -> Key:
        """Every arm meets every other, or the output that came twice would be the control's."""
        arms, coin = defaultdict(list), secrets.SystemRandom()
        for task, arm, repeat in self._store.manifest.order:
            arms[task, repeat].append(arm)
        judged = {
            t for t in {t for t, _ in arms} if self.kits.brief(t).config.should_trigger is None
        }
        pairs = [
            Assignment(task=task, repeat=repeat, arms=two if coin.getrandbits(1) else two[::-1])
            for (task, repeat), names in arms.items()
            for two in combinations(names, 2)
            if task in judged
        ]
        if not pairs:
            raise InputError(f"Run {self._store.manifest.run} has no prompt with two arms to pair.")
        coin.shuffle(pairs)
        numbered = {f"{number:03}": pair for number, pair in enumerate(pairs, start=1)}
        return Key(salt=secrets.token_hex(32), pairs=numbered)

    def folder(self) -> JudgesFolder:
        """With each pair whose trials are both graded. After a resume, more are added."""
        path = self._store.folder / BLIND
        index = Pairs(
            key_sha256=self.key_sha256, rehearsal=self._store.manifest.rehearsal, pairs=[]
        )
        if (path / PAIRS).exists():
            folder = JudgesFolder(path)
            if (index := folder.index).key_sha256 != self.key_sha256:
                raise InputError(
                    f"{self._store.folder / KEY} does not have the hash that is in {path / PAIRS}, "
                    "so one of them was changed. Restore it."
                )
            if folder.is_locked:
                return folder
        for name in sorted(self.key.pairs.keys() - {pair.id for pair in index.pairs}):
            if built := self.build(name):
                shutil.rmtree(place := path / "pairs" / name, ignore_errors=True)
                place.mkdir(parents=True)
                trees.write_directory(built.files, place)
                index.pairs.append(built.pair)
        if not index.pairs:
            raise InputError("No prompt has two graded trials yet. Finish the run with --resume.")
        index.pairs.sort(key=lambda pair: int(pair.id))
        write_atomically(path / "README.txt", README)
        write_document(path / PAIRS, index)
        for written in (path / "pairs").rglob("*"):
            os.utime(written, (trees.INPUT_MTIME, trees.INPUT_MTIME), follow_symlinks=False)
        return JudgesFolder(path)

    def build(self, name: str) -> Built | None:
        """None unless both trials were graded."""
        task, repeat, arms = (getattr(self.key.pairs[name], f) for f in ("task", "repeat", "arms"))
        kits = [kit for arm in arms if (kit := self.kits.kit(task, arm, repeat))]
        if len(kits) < 2:
            return None
        brief, files = self.kits.brief(task), dict[str, Entry]()
        mask = Mask(self.kits.skills, brief.prompt)
        given = trees.files(brief.base)
        shown = Kit("", given if len(given) <= MAX_INPUT_FILES else {})
        pair = Pair(
            id=name,
            prompt=brief.prompt,
            expected=brief.config.expected,
            expectations=brief.config.expectations,
            inputs=_outputs(shown, replace(brief, base={}), None, "inputs", files),
            sides={
                s: _outputs(kit, brief, mask, s, files) for s, kit in zip(SIDES, kits, strict=True)
            },
        )
        gave_away = mask.found or any(kit.copies for kit in kits)
        return Built(pair, files, gave_away, (kits[0].leaked, kits[1].leaked))


def _outputs(
    kit: Kit, brief: Brief, mask: Mask | None, side: str, files: dict[str, Entry]
) -> Outputs:
    """It adds the contents to `files`, under names of our own making."""

    def masked(text: str) -> str:
        text = text.encode(errors="replace").decode()
        return mask.text(text) if mask else text

    paths = [p for p in kit.files if p not in kit.copies or p.lower().endswith(ASSETS)]
    paths.sort(key=lambda path: (path.count("/"), path))
    listed, room = [], MAX_SIDE_BYTES
    for number, path in enumerate(paths[:MAX_FILES], start=1):
        entry = kit.files[path]
        file = OutputFile(path=masked(path), stored=None, size=0)
        file.size = entry.size
        if entry.kind == "file" and entry.size <= min(MAX_FILE_BYTES, room):
            content = mask.content(entry.read()) if mask else entry.read()
            plain = re.sub(r"[^A-Za-z0-9_.-]", "_", posixpath.basename(file.path))[-80:]
            file.stored = f"{number}-{plain}"
            file.size = len(content)
            room = room - entry.size
            file.diff = _diff(brief.base.get(path), content)
            files[f"{side}/{file.stored}"] = Entry.of(content)
        listed.append(file)
    return Outputs(
        answer=masked(kit.answer),
        files=listed,
        deleted=[masked(path) for path in kit.deleted[:MAX_FILES]],
        more_files=len(paths) - len(listed),
    )


def _diff(before: Entry | None, after: bytes) -> str | None:
    if not before or before.kind != "file" or max(before.size, len(after)) > MAX_DIFFED_BYTES:
        return None
    if b"\0" in (old := before.read()) + after:
        return None
    was, now = (content.decode(errors="replace").splitlines() for content in (old, after))
    return "\n".join(list(difflib.unified_diff(was, now, lineterm=""))[2:])


def open_folder(root: Path, name: Path | None) -> JudgesFolder:
    """By a run's name, or as a folder that was sent on its own."""
    if name and (name / PAIRS).is_file():
        return JudgesFolder(name)
    with RunStore.open(root, name) as store:
        return Blinding(store).folder()
