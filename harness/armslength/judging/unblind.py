"""Locking the judgements, and joining them to the key."""

import statistics
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from armslength.analysis.analyse import analysed
from armslength.analysis.preference import VALIDATOR, decided
from armslength.errors import InputError
from armslength.judging.ballots import absorb, differences, has_more
from armslength.judging.judges_folder import LOCKED, JudgesFolder
from armslength.judging.pairing import Blinding
from armslength.judging.validator import kit_names
from armslength.report.numbers import counted
from armslength.results.judgements import (
    SIDES,
    UNNAMED,
    Ballot,
    Counts,
    Judge,
    JudgedPair,
    Judging,
    Vote,
)
from armslength.results.records import Results
from armslength.run.stored.store import COUNTS, RESULTS, RunStore
from armslength.storage import write_atomically
from armslength.study.parsing import choices, read_document


def unblind_run(
    root: Path,
    name: Path | None,
    returned: Sequence[Path],
    partial: bool,
    judge: str | None,
    warn: Callable[[str], None],
) -> Path:
    """The run's folder. A second time, it changes nothing."""
    with RunStore.open(root, name) as store:
        blinding, manifest = Blinding(store), store.manifest
        folder = blinding.folder()
        returned_folders = [JudgesFolder(path) for path in returned]
        results = read_document(store.folder / RESULTS, Results)
        with folder.held():
            if manifest.judging and (returned or judge):
                folder.refuse_if_locked()
            if not manifest.judging:
                ballots = _ranked(_ballots(folder, returned_folders, warn), judge)
                manifest.judging = _join(blinding, folder, ballots, _counts(store), results, warn)
                if not partial:
                    _refuse_unfinished(manifest.judging, folder)
                store.save_manifest()
            write_atomically(folder.path / LOCKED, "This run was unblinded.\n")
        results.judging = manifest.judging
        store.save_results(analysed(results))
        return store.folder


def _counts(store: RunStore) -> Counts | None:
    path = store.folder / COUNTS
    counts = read_document(path, Counts) if path.exists() else None
    if counts and all(kit.crashed for kit in counts.kits.values()):
        raise InputError(
            "The validator crashed on every kit, which would make every pair a tie for good. "
            f"Mend it and run `armslength count` again, or delete {path}."
        )
    return counts


def _ballots(
    own: JudgesFolder, returned: Sequence[JudgesFolder], warn: Callable[[str], None]
) -> list[Ballot]:
    """One for each judge, from all the folders."""
    ballots: dict[str, Ballot] = {}
    saved_at: dict[str, float] = {}
    for folder in (own, *returned):
        if folder.index.key_sha256 != own.index.key_sha256:
            raise InputError(f"{folder.path} is the folder of another run. Leave it out.")
        files = folder.ballot_files()
        if folder is not own and not files:
            warn(f"{folder.path} has nobody's choices")
        # Whoever had the folder judged under a new name, so its other ballots only went along.
        has_new_judge = any(ballot.judge not in ballots for ballot in files.values())
        for path, ballot in files.items():
            name, modified = ballot.judge, path.stat().st_mtime
            if name in ballots:
                known = ballots[name]
                is_newer = modified > saved_at[name] and not has_new_judge
                if not _is_another_judge(ballot, known, is_newer):
                    if differing := differences(known, ballot):
                        warn(
                            f"{folder.path} has other choices by '{name}' on "
                            f"{counted(len(differing), 'pair')}. The newest of each is kept."
                        )
                    absorb(known, ballot, wins_if_undated=is_newer)
                    saved_at[name] = max(saved_at[name], modified)
                    continue
                while ballot.judge in ballots:
                    ballot.judge += f" ({folder.path.resolve().name})"
                warn(f"a second judge is called '{name}', and is counted as '{ballot.judge}'")
            ballots[ballot.judge] = ballot
            saved_at[ballot.judge] = modified
    return list(ballots.values())


def _is_another_judge(ballot: Ballot, known: Ballot, is_newer: bool) -> bool:
    """An earlier release asked for no name, so there every judge was "person"."""
    if ballot.model_labelled != known.model_labelled:
        return True
    if ballot.judge != UNNAMED or ballot.started:
        return False
    if known.started:
        return True
    # A choice that has a time was changed after this copy was made.
    disagrees = any(not known.votes[pair].chosen_at for pair in differences(known, ballot))
    return disagrees and (is_newer or has_more(ballot, known))


def _chosen(ballot: Ballot) -> list[Vote]:
    return [vote for vote in ballot.votes.values() if vote.choice]


def _ranked(ballots: Sequence[Ballot], chosen: str | None) -> list[Ballot]:
    """The deciding judge first. By default a person, unless they only sampled a model's pairs."""
    sizes = {ballot.judge: len(_chosen(ballot)) for ballot in ballots}
    names = [name for name, size in sizes.items() if size]
    most = max(sizes.values(), default=0)
    if chosen and chosen not in names:
        raise InputError(f"--judge: '{chosen}' has made no choice. {choices(chosen, names)}")
    return sorted(
        ballots,
        key=lambda b: (
            b.judge != chosen,
            2 * sizes[b.judge] <= most,
            b.model_labelled,
            -sizes[b.judge],
        ),
    )


def _join(
    blinding: Blinding,
    folder: JudgesFolder,
    ballots: Sequence[Ballot],
    counts: Counts | None,
    results: Results,
    warn: Callable[[str], None],
) -> Judging:
    judges = [_judge(ballot) for ballot in ballots if _chosen(ballot)]
    if not (judges or counts):
        raise InputError(
            f"Nothing is judged yet in run {folder.path.parent.name}. Name another run, or run "
            "`armslength judge` or `armslength count` first, or name a judge's folder that came "
            "back with --from DIR."
        )
    shown = {pair.id for pair in folder.index.pairs}
    names = kit_names(blinding)
    graded = {(t.task, t.arm, t.repeat): t for t in results.trials if t.status == "graded"}
    pairs = {}
    for name, assignment in blinding.key.pairs.items():
        pair = pairs[name] = JudgedPair(**assignment.model_dump())
        _add_notes(pair, name, ballots)
        if name not in shown:
            continue
        trials = [(pair.task, arm, pair.repeat) for arm in pair.arms]
        if kits := blinding.kits_of(name):
            pair.gave_away = blinding.gave_away(name, kits)
            pair.leaked = (kits[0].leaked, kits[1].leaked)
        elif all(trial in graded for trial in trials):
            warn(
                f"the trials of pair {name} are deleted or damaged. Its choices stand, but it "
                "cannot be checked for the skill's name, so it counts as given away"
            )
            pair.gave_away = True
            pair.leaked = ("leak" in graded[trials[0]].flags, "leak" in graded[trials[1]].flags)
        else:
            continue
        if counts:
            a, b = (counts.kits.get(names[trial]) for trial in trials)
            if not (a and b) and not kits:
                warn(f"pair {name} can no longer be checked by the validator, so it is missing")
                continue
            if not (a and b):
                raise InputError("Trials ended after the count. Run `armslength count` again.")
            pair.problems = (a.problems, b.problems)
            pair.assets = (a.assets, b.assets)
        _add_choices(pair, name, ballots)
    validator = Judge(name=VALIDATOR, model_labelled=False, pairs=len(shown))
    return Judging(
        unblinded=datetime.now(UTC),
        key_sha256=blinding.key_sha256,
        judges=judges or [validator],
        pairs=pairs,
        counts=counts,
    )


def _add_notes(pair: JudgedPair, name: str, ballots: Sequence[Ballot]) -> None:
    """A person's note counts with no choice. A model's is then the reason for half of one."""
    for ballot in ballots:
        vote = ballot.votes.get(name)
        if vote and vote.note and (vote.choice or not ballot.model_labelled):
            pair.notes[ballot.judge] = vote.note


def _add_choices(pair: JudgedPair, name: str, ballots: Sequence[Ballot]) -> None:
    for ballot in ballots:
        if (vote := ballot.votes.get(name)) and vote.choice:
            pair.choices[ballot.judge] = vote.choice
            grades = [[met for order in vote.met.get(s, []) for met in order] for s in SIDES]
            if all(grades) and not pair.met:
                pair.met = (statistics.fmean(grades[0]), statistics.fmean(grades[1]))


def _judge(ballot: Ballot) -> Judge:
    votes = _chosen(ballot)
    return Judge(
        name=ballot.judge,
        model_labelled=ballot.model_labelled,
        pairs=len(votes),
        order_disagreements=sum(len(set(vote.orders.values())) > 1 for vote in votes),
        partly_seen=sum(vote.partly_seen for vote in votes),
        cost_usd=ballot.usage.cost_usd if ballot.usage else None,
        metering=ballot.usage.metering if ballot.usage else "unknown",
    )


def _refuse_unfinished(judging: Judging, folder: JudgesFolder) -> None:
    shown = [judging.pairs[pair.id] for pair in folder.index.pairs]
    judge = judging.judges[0].name
    other = ", name another --judge" if len(judging.judges) > 1 else ""
    if left := sum(not decided(pair, judge) for pair in shown):
        raise InputError(
            f"{left} of {len(shown)} pairs are not judged by {judge}, and unblinding locks the "
            f"judgements. Finish with `armslength judge`{other}, or add --partial to count them as "
            "missing."
        )
    if left := len(judging.pairs) - len(shown):
        raise InputError(
            f"{left} of {len(judging.pairs)} pairs lack a graded trial with its files, and could "
            "never be judged after this. Finish with `armslength run --resume`, or add --partial."
        )
