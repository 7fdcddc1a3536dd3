"""Locking the judgements, and joining them to the key."""

import statistics
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from armslength.analysis.answer import analysed
from armslength.analysis.preference import VALIDATOR, decided
from armslength.blind.count import kit_names
from armslength.blind.folder import LOCKED, JudgesFolder
from armslength.blind.pairing import Blinding
from armslength.errors import InputError
from armslength.run.store import COUNTS, RESULTS, RunStore
from armslength.storage import write_atomically
from armslength.study.judging import SIDES, Ballot, Counts, Judge, JudgedPair, Judging
from armslength.study.parsing import choices, read_document
from armslength.study.records import Results


def unblind_run(
    root: Path, name: Path | None, returned: Sequence[Path], partial: bool, judge: str | None
) -> Path:
    """The run's folder. A second time, it changes nothing."""
    with RunStore.open(root, name) as store:
        blinding, manifest = Blinding(store), store.manifest
        folder = blinding.folder()
        with folder.held():
            if manifest.judging and (returned or judge):
                folder.refuse_if_locked()
            if not manifest.judging:
                ballots = _ballots(folder, [JudgesFolder(path) for path in returned])
                manifest.judging = _join(blinding, folder, _ranked(ballots, judge), _counts(store))
                if not partial:
                    _refuse_unfinished(manifest.judging, folder)
                store.save_manifest()
            write_atomically(folder.path / LOCKED, "This run was unblinded.\n")
        path = store.folder / RESULTS
        results = read_document(path, Results)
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


def _ballots(own: JudgesFolder, returned: Sequence[JudgesFolder]) -> list[Ballot]:
    ballots: dict[str, Ballot] = {}
    for folder in (own, *returned):
        if folder.index.key_sha256 != own.index.key_sha256:
            raise InputError(f"{folder.path} is the folder of another run. Leave it out.")
        for ballot in folder.ballots():
            known = ballots.setdefault(ballot.judge, ballot)
            shared = known.votes.keys() & ballot.votes.keys()
            if known.model_labelled != ballot.model_labelled or any(
                known.votes[pair].choice != ballot.votes[pair].choice for pair in shared
            ):
                raise InputError(
                    f"{folder.path} has other choices by '{ballot.judge}' than were read before. "
                    "If they are two judges, change 'judge' in one file; else delete the older."
                )
            known.votes |= ballot.votes
    for ballot in ballots.values():
        ballot.votes = {pair: vote for pair, vote in ballot.votes.items() if vote.choice}
    return [ballot for ballot in ballots.values() if ballot.votes]


def _ranked(ballots: Sequence[Ballot], chosen: str | None) -> list[Ballot]:
    """The deciding judge first. By default a person, unless they only sampled a model's pairs."""
    names = [b.judge for b in ballots]
    most = max((len(b.votes) for b in ballots), default=0)
    if chosen and chosen not in names:
        raise InputError(f"--judge: '{chosen}' has made no choice. {choices(chosen, names)}")
    return sorted(
        ballots,
        key=lambda b: (
            b.judge != chosen,
            2 * len(b.votes) <= most,
            b.model_labelled,
            -len(b.votes),
        ),
    )


def _join(
    blinding: Blinding, folder: JudgesFolder, ballots: Sequence[Ballot], counts: Counts | None
) -> Judging:
    if not (ballots or counts):
        raise InputError(
            f"Nothing is judged yet in run {folder.path.parent.name}. Name another run, or run "
            "`armslength judge` or `armslength count` first, or name a judge's folder that came "
            "back with --from DIR."
        )
    shown = {pair.id for pair in folder.index.pairs}
    names = kit_names(blinding)
    pairs = {}
    for name, assignment in blinding.key.pairs.items():
        pair = pairs[name] = JudgedPair(**assignment.model_dump())
        if name not in shown or not (built := blinding.build(name)):
            continue
        pair.gave_away, pair.leaked = built.gave_away, built.leaked
        if counts:
            a, b = (counts.kits.get(names[pair.task, arm, pair.repeat]) for arm in pair.arms)
            if not (a and b):
                raise InputError("Trials ended after the count. Run `armslength count` again.")
            pair.problems = (a.problems, b.problems)
            pair.assets = (a.assets, b.assets)
        for ballot in ballots:
            if (vote := ballot.votes.get(name)) and vote.choice:
                pair.choices[ballot.judge] = vote.choice
                pair.notes |= {ballot.judge: vote.note} if vote.note else {}
                grades = [[met for order in vote.met.get(s, []) for met in order] for s in SIDES]
                if all(grades) and not pair.met:
                    pair.met = (statistics.fmean(grades[0]), statistics.fmean(grades[1]))
    validator = Judge(name=VALIDATOR, model_labelled=False, pairs=len(shown))
    return Judging(
        unblinded=datetime.now(UTC),
        key_sha256=blinding.key_sha256,
        judges=[_judge(ballot) for ballot in ballots] or [validator],
        pairs=pairs,
        counts=counts,
    )


def _judge(ballot: Ballot) -> Judge:
    votes = ballot.votes.values()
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
            f"{left} of {len(judging.pairs)} pairs lack a graded trial, and could never be judged "
            "after this. Finish with `armslength run --resume`, or add --partial."
        )
