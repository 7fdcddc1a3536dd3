"""Unblinding a run: its judgements are locked, and added to its results."""

from collections.abc import Callable, Sequence
from pathlib import Path

from armslength.analysis.analyse import analysed
from armslength.analysis.preference import decided
from armslength.errors import InputError
from armslength.judging.ballot_collection import collect_ballots, deciding_judge_first
from armslength.judging.judged_pairs import join_to_key
from armslength.judging.judges_folder import LOCKED, JudgesFolder
from armslength.judging.pairing import Blinding
from armslength.results.judgements import UNNAMED, Counts, Judging
from armslength.results.records import Results
from armslength.run.stored.store import COUNTS, RESULTS, RunStore
from armslength.storage import write_atomically
from armslength.study.parsing import read_document


def unblind_run(
    root: Path,
    name: Path | None,
    returned: Sequence[Path],
    partial: bool,
    judge: str | None,
    warn: Callable[[str], None],
) -> Path:
    """Returns the run's folder. Unblinding a second time changes nothing."""
    with RunStore.open(root, name) as store:
        manifest = store.manifest
        blinding = Blinding(store)
        folder = blinding.folder()
        returned_folders = [JudgesFolder(path) for path in returned]
        results = read_document(store.folder / RESULTS, Results)
        with folder.write_lock():
            if not manifest.judging:
                ballots = collect_ballots(folder, returned_folders, warn)
                ballots = deciding_judge_first(ballots, judge)
                counts = _read_counts(store)
                manifest.judging = join_to_key(blinding, folder, ballots, counts, results, warn)
                if not partial:
                    _refuse_unfinished(manifest.judging, folder)
                store.save_manifest()
            elif returned or judge:
                folder.refuse_if_locked()
            write_atomically(folder.path / LOCKED, "This run was unblinded.\n")
        results.judging = manifest.judging
        store.save_results(analysed(results))
        return store.folder


def _read_counts(store: RunStore) -> Counts | None:
    path = store.folder / COUNTS
    if not path.exists():
        return None
    counts = read_document(path, Counts)
    if all(kit.crashed for kit in counts.kits.values()):
        raise InputError(
            "The validator crashed on every kit, so unblinding would lock in a tie for every pair. "
            f"Fix the validator and run `armslength count` again, or delete {path}."
        )
    return counts


def _refuse_unfinished(judging: Judging, folder: JudgesFolder) -> None:
    shown = [judging.pairs[pair.id] for pair in folder.index.pairs]
    judge = judging.judges[0].name
    unjudged = sum(not decided(pair, judge) for pair in shown)
    if unjudged:
        remedies = "Finish with `armslength judge`"
        if len(judging.judges) > 1:
            remedies += ", name another --judge"
        by_whom = "" if judge == UNNAMED else f" by {judge}"
        raise InputError(
            f"{unjudged} of {len(shown)} pairs are not judged{by_whom}, and unblinding locks the "
            f"judgements. {remedies}, or add --partial to count them as missing."
        )
    unfinished = len(judging.pairs) - len(shown)
    if unfinished:
        raise InputError(
            f"{unfinished} of {len(judging.pairs)} pairs lack a graded trial with its files, and "
            "cannot be judged after unblinding. Finish with `armslength run --resume`, or add "
            "--partial to count them as missing."
        )
