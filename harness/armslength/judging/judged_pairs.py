"""Joining the judges' votes and the validator's counts to the key, which names each side's arm."""

import statistics
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from armslength.analysis.preference import VALIDATOR
from armslength.errors import InputError
from armslength.judging.ballot_collection import votes_with_choice
from armslength.judging.judges_folder import JudgesFolder
from armslength.judging.pairing import Blinding
from armslength.results.judgements import Ballot, Counts, Judge, JudgedPair, Judging, Side, Vote
from armslength.results.records import Results


def join_to_key(
    blinding: Blinding,
    folder: JudgesFolder,
    ballots: Sequence[Ballot],
    counts: Counts | None,
    results: Results,
    warn: Callable[[str], None],
) -> Judging:
    """`ballots` have the deciding judge first."""
    judges = [_judge_of(ballot) for ballot in ballots if votes_with_choice(ballot)]
    if not judges and not counts:
        raise InputError(
            f"Nothing is judged yet in run {folder.path.parent.name}. Run `armslength judge` or "
            "`armslength count` first, or name another run. If a judge has sent a folder back, "
            "add --from DIR."
        )
    shown = {pair.id for pair in folder.index.pairs}
    if not judges:
        judges = [Judge(name=VALIDATOR, model_labelled=False, pairs=len(shown))]

    checker = _PairChecker(blinding, counts, results, warn)
    pairs = {}
    for pair_id, assignment in blinding.key.pairs.items():
        pair = JudgedPair(**assignment.model_dump())
        _add_notes(pair, pair_id, ballots)
        if pair_id in shown and checker.check(pair, pair_id):
            _add_choices(pair, pair_id, ballots)
        pairs[pair_id] = pair
    return Judging(
        unblinded=datetime.now(UTC),
        key_sha256=blinding.key_sha256,
        judges=judges,
        pairs=pairs,
        counts=counts,
    )


class _PairChecker:
    """Adds what is known of a pair apart from votes: leaks, give-aways and validator's problems."""

    def __init__(
        self,
        blinding: Blinding,
        counts: Counts | None,
        results: Results,
        warn: Callable[[str], None],
    ) -> None:
        self._blinding = blinding
        self._counts = counts
        self._warn = warn
        self._kit_names = blinding.kit_names()
        self._graded_flags = {}
        for trial in results.trials:
            if trial.status == "graded":
                self._graded_flags[trial.task, trial.arm, trial.repeat] = trial.flags

    def check(self, pair: JudgedPair, pair_id: str) -> bool:
        """False if the pair must count as missing."""
        trial_a = (pair.task, pair.arms[0], pair.repeat)
        trial_b = (pair.task, pair.arms[1], pair.repeat)
        kits = self._blinding.kits_of(pair_id)
        flags = self._graded_flags
        if kits:
            pair.gave_away = self._blinding.gave_away(pair_id, kits)
            pair.leaked = (kits[0].leaked, kits[1].leaked)
        elif trial_a in flags and trial_b in flags:
            self._warn(
                f"the trials of pair {pair_id} are deleted or damaged. Its choices stand, but it "
                "cannot be checked for the skill's name, so it counts as given away"
            )
            pair.gave_away = True
            pair.leaked = ("leak" in flags[trial_a], "leak" in flags[trial_b])
        else:
            return False

        if not self._counts:
            return True
        count_a = self._counts.kits.get(self._kit_names[trial_a])
        count_b = self._counts.kits.get(self._kit_names[trial_b])
        if count_a and count_b:
            pair.problems = (count_a.problems, count_b.problems)
            pair.assets = (count_a.assets, count_b.assets)
            return True
        if kits:
            raise InputError(
                "Some trials ended after the validator ran. Run `armslength count` again."
            )
        self._warn(f"pair {pair_id} can no longer be checked by the validator, so it is missing")
        return False


def _add_notes(pair: JudgedPair, pair_id: str, ballots: Sequence[Ballot]) -> None:
    for ballot in ballots:
        vote = ballot.votes.get(pair_id)
        if not vote or not vote.note:
            continue
        # Until a model has answered in both orders, its note explains only half of a choice.
        if vote.choice or not ballot.model_labelled:
            pair.notes[ballot.judge] = vote.note


def _add_choices(pair: JudgedPair, pair_id: str, ballots: Sequence[Ballot]) -> None:
    for ballot in ballots:
        vote = ballot.votes.get(pair_id)
        if not vote or not vote.choice:
            continue
        pair.choices[ballot.judge] = vote.choice
        grades_a = _expectation_grades(vote, "A")
        grades_b = _expectation_grades(vote, "B")
        if grades_a and grades_b and not pair.met:
            pair.met = (statistics.fmean(grades_a), statistics.fmean(grades_b))


def _expectation_grades(vote: Vote, side: Side) -> list[bool]:
    grades = []
    for grades_in_one_order in vote.met.get(side, []):
        grades.extend(grades_in_one_order)
    return grades


def _judge_of(ballot: Ballot) -> Judge:
    votes = votes_with_choice(ballot)
    return Judge(
        name=ballot.judge,
        model_labelled=ballot.model_labelled,
        pairs=len(votes),
        order_disagreements=sum(vote.orders_disagree for vote in votes),
        partly_seen=sum(vote.partly_seen for vote in votes),
        cost_usd=ballot.usage.cost_usd if ballot.usage else None,
        metering=ballot.usage.metering if ballot.usage else "unknown",
    )
