"""Making the judge's folder from a run. A coin toss puts each arm of a pair on its side."""

import hashlib
import os
import secrets
import shutil
from collections import defaultdict
from itertools import combinations
from pathlib import Path

from armslength import trees
from armslength.errors import InputError
from armslength.judging.judges_folder import INPUTS, PAIRS, JudgesFolder
from armslength.judging.kits import Kit, KitReader
from armslength.judging.outputs import WORD, gives_away, mask_for, outputs_of, shown_inputs
from armslength.layers.masking import Mask
from armslength.results.judgements import SIDES, Assignment, Key, Pair, Pairs
from armslength.run.stored.store import BLIND, KEY, RunStore
from armslength.storage import write_atomically
from armslength.study.parsing import read_document, write_document

REVISION = 2  # an older pair is built again, unless it has been judged
README = """\
Pairs of outputs, to be judged blind. With armslength installed, run this on the folder:

    armslength judge FOLDER --as NAME

NAME is your own name, which keeps your choices apart from those of other judges.
Each choice is saved in judgements/. Send this whole folder back when you are done.
The files under pairs/ were written by an agent: open them with care.
"""


class Blinding:
    """A run's key, which says which arm is on each side, and the judge's folder made from it."""

    def __init__(self, store: RunStore) -> None:
        self.kits = KitReader(store)
        self._store = store
        path = store.folder / KEY
        if not path.exists():
            if (store.folder / BLIND / PAIRS).exists():
                raise InputError(
                    f"{path} is missing. Only that file says which arm is on which side. "
                    "Restore it."
                )
            write_document(path, self._new_key())
        self.key = read_document(path, Key)
        self.key_sha256 = hashlib.sha256(path.read_bytes()).hexdigest()

    def _new_key(self) -> Key:
        arms_by_trial = defaultdict(list)
        for task, arm, repeat in self._store.manifest.order:
            arms_by_trial[task, repeat].append(arm)
        tasks = {task for task, _ in arms_by_trial}
        trigger_queries = {task for task in tasks if self._is_trigger_query(task)}

        coin = secrets.SystemRandom()
        assignments = []
        for (task, repeat), arms in arms_by_trial.items():
            if task in trigger_queries:
                continue
            # Every arm meets every other, or the output that came twice would be the control's.
            for one, other in combinations(arms, 2):
                sides = (one, other) if coin.getrandbits(1) else (other, one)
                assignments.append(Assignment(task=task, repeat=repeat, arms=sides))
        if not assignments:
            raise InputError(f"Run {self._store.manifest.run} has no prompt with two arms to pair.")
        coin.shuffle(assignments)
        numbered = {f"{number:03}": pair for number, pair in enumerate(assignments, start=1)}
        return Key(salt=secrets.token_hex(32), pairs=numbered)

    def _is_trigger_query(self, task: str) -> bool:
        return self.kits.task_inputs(task).config.should_trigger is not None

    def folder(self) -> JudgesFolder:
        """Write each pair whose trials are both graded. After a resume, this adds more."""
        path = self._store.folder / BLIND
        rehearsal = self._store.manifest.rehearsal
        index = Pairs(key_sha256=self.key_sha256, rehearsal=rehearsal, pairs=[])
        judged: set[str] = set()
        if (path / PAIRS).exists():
            folder = self._existing_folder(path)
            if folder.is_locked:
                return folder
            index = folder.index
            judged = folder.judged_pairs()

        pairs = {pair.id: pair for pair in index.pairs}
        for pair_id in sorted(self.key.pairs):
            written = pairs.get(pair_id)
            if written and (written.revision >= REVISION or pair_id in judged):
                continue
            kits = self.kits_of(pair_id)
            if kits:
                pairs[pair_id] = self._write_pair(pair_id, kits, path / "pairs" / pair_id)
        if not pairs:
            raise InputError(
                "No prompt has two graded trials with their files. Finish the run with --resume."
            )
        index.pairs = sorted(pairs.values(), key=lambda pair: int(pair.id))
        write_atomically(path / "README.txt", README)
        write_document(path / PAIRS, index)
        for file in (path / "pairs").rglob("*"):
            os.utime(file, (trees.INPUT_MTIME, trees.INPUT_MTIME), follow_symlinks=False)
        return JudgesFolder(path)

    def _existing_folder(self, path: Path) -> JudgesFolder:
        folder = JudgesFolder(path)
        if folder.index.key_sha256 != self.key_sha256:
            raise InputError(
                f"{self._store.folder / KEY} does not have the hash that is in {path / PAIRS}, "
                "so one of them was changed. Restore it."
            )
        return folder

    def kits_of(self, pair_id: str) -> tuple[Kit, Kit] | None:
        """The kits on A and on B. None unless both trials were graded, and are still stored."""
        pair = self.key.pairs[pair_id]
        on_a = self.kits.kit(pair.task, pair.arms[0], pair.repeat)
        on_b = self.kits.kit(pair.task, pair.arms[1], pair.repeat)
        if on_a and on_b:
            return on_a, on_b
        return None

    def kit_names(self) -> dict[tuple[str, str, int], str]:
        """By task, arm and repeat. A kit is named for its first pair and side, such as 007-B."""
        names: dict[tuple[str, str, int], str] = {}
        for pair_id, pair in self.key.pairs.items():
            for side, arm in zip(SIDES, pair.arms, strict=True):
                names.setdefault((pair.task, arm, pair.repeat), f"{pair_id}-{side}")
        return names

    def gave_away(self, pair_id: str, kits: tuple[Kit, Kit]) -> bool:
        pair = self.key.pairs[pair_id]
        task = self.kits.task_inputs(pair.task)
        mask = mask_for(self.kits, task, kits)
        on_a, on_b = map(self._words_for_solver, pair.arms)
        makers = (on_a ^ on_b).difference(WORD.findall(task.prompt.lower()))
        return gives_away(kits, mask, self.kits.layer_hashes, makers)

    def _words_for_solver(self, arm: str) -> set[str]:
        """Such as claude and haiku."""
        solver = self._store.manifest.setup.solver(arm)
        agent = solver.agent if solver.agent_build else ""
        return set(WORD.findall(f"{agent} {solver.model or ''}".lower()))

    def _write_pair(self, pair_id: str, kits: tuple[Kit, Kit], place: Path) -> Pair:
        task = self.kits.task_inputs(self.key.pairs[pair_id].task)
        mask = mask_for(self.kits, task, kits)
        no_mask = Mask(skills=(), task="")
        inputs, contents = outputs_of(Kit(answer="", files=shown_inputs(task)), no_mask)
        files = {f"{INPUTS}/{name}": entry for name, entry in contents.items()}
        sides = {}
        for side, kit in zip(SIDES, kits, strict=True):
            sides[side], contents = outputs_of(kit, mask)
            for name, entry in contents.items():
                files[f"{side}/{name}"] = entry
        pair = Pair(
            id=pair_id,
            prompt=task.prompt,
            expected=task.config.expected,
            expectations=task.config.expectations,
            inputs=inputs,
            sides=sides,
            revision=REVISION,
        )
        shutil.rmtree(place, ignore_errors=True)
        place.mkdir(parents=True)
        trees.write_directory(files, place)
        return pair


def count_unfinished(folder: JudgesFolder) -> int:
    """The pairs that lack a graded trial, and so are not in the folder. Only the key lists them."""
    if not (folder.run and (folder.run / KEY).exists()):
        return 0
    return len(read_document(folder.run / KEY, Key).pairs) - len(folder.index.pairs)


def open_folder(root: Path, name: Path | None) -> JudgesFolder:
    """By a run's name, or as a folder that was sent on its own."""
    if name and (name / PAIRS).is_file():
        return JudgesFolder(name)
    with RunStore.open(root, name) as store:
        return Blinding(store).folder()
