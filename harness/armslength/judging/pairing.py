"""From a run to a judge's folder, with a coin for the sides of each pair."""

import hashlib
import os
import secrets
import shutil
from collections import defaultdict
from itertools import combinations
from pathlib import Path

from armslength import trees
from armslength.errors import InputError
from armslength.judging.judges_folder import PAIRS, JudgesFolder
from armslength.judging.kits import Kit, Kits
from armslength.judging.masking import Mask
from armslength.judging.outputs import gives_away, mask_for, outputs_of, shown_inputs
from armslength.results.judgements import SIDES, Assignment, Key, Pair, Pairs
from armslength.run.stored.store import BLIND, KEY, RunStore
from armslength.storage import write_atomically
from armslength.study.parsing import read_document, write_document
from armslength.trees import Tree

REVISION = 2  # an older pair is built again, unless it has been judged
README = """\
Pairs of outputs, to be judged blind. With armslength installed, run this on the folder:

    armslength judge FOLDER --as NAME

NAME is your own name, which keeps your choices apart from those of other judges.
Each choice is saved in judgements/. Send this whole folder back when you are done.
The files under pairs/ were written by an agent: open them with care.
"""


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
        judged: set[str] = set()
        if (path / PAIRS).exists():
            folder = JudgesFolder(path)
            if (index := folder.index).key_sha256 != self.key_sha256:
                raise InputError(
                    f"{self._store.folder / KEY} does not have the hash that is in {path / PAIRS}, "
                    "so one of them was changed. Restore it."
                )
            if folder.is_locked:
                return folder
            judged = folder.judged_pairs()
        pairs = {pair.id: pair for pair in index.pairs}
        for name in sorted(self.key.pairs):
            if name in pairs and (pairs[name].revision >= REVISION or name in judged):
                continue
            if kits := self.kits_of(name):
                pairs[name], files = self._build(name, kits)
                shutil.rmtree(place := path / "pairs" / name, ignore_errors=True)
                place.mkdir(parents=True)
                trees.write_directory(files, place)
        index.pairs = list(pairs.values())
        if not index.pairs:
            raise InputError(
                "No prompt has two graded trials with their files. Finish the run with --resume."
            )
        index.pairs.sort(key=lambda pair: int(pair.id))
        write_atomically(path / "README.txt", README)
        write_document(path / PAIRS, index)
        for written in (path / "pairs").rglob("*"):
            os.utime(written, (trees.INPUT_MTIME, trees.INPUT_MTIME), follow_symlinks=False)
        return JudgesFolder(path)

    def kits_of(self, name: str) -> tuple[Kit, Kit] | None:
        """On A, and on B. None unless both trials were graded, and are still stored."""
        pair = self.key.pairs[name]
        a, b = (self.kits.kit(pair.task, arm, pair.repeat) for arm in pair.arms)
        return (a, b) if a and b else None

    def gave_away(self, name: str, kits: tuple[Kit, Kit]) -> bool:
        brief = self.kits.brief(self.key.pairs[name].task)
        return gives_away(kits, mask_for(self.kits.skills, brief, kits), self.kits.layer_hashes)

    def _build(self, name: str, kits: tuple[Kit, Kit]) -> tuple[Pair, Tree]:
        brief = self.kits.brief(self.key.pairs[name].task)
        mask = mask_for(self.kits.skills, brief, kits)
        inputs, contents = outputs_of(Kit("", shown_inputs(brief)), Mask((), ""))
        files = {f"inputs/{stored}": entry for stored, entry in contents.items()}
        sides = {}
        for side, kit in zip(SIDES, kits, strict=True):
            sides[side], contents = outputs_of(kit, mask)
            files |= {f"{side}/{stored}": entry for stored, entry in contents.items()}
        pair = Pair(
            id=name,
            prompt=brief.prompt,
            expected=brief.config.expected,
            expectations=brief.config.expectations,
            inputs=inputs,
            sides=sides,
            revision=REVISION,
        )
        return pair, files


def open_folder(root: Path, name: Path | None) -> JudgesFolder:
    """By a run's name, or as a folder that was sent on its own."""
    if name and (name / PAIRS).is_file():
        return JudgesFolder(name)
    with RunStore.open(root, name) as store:
        return Blinding(store).folder()
