"""Merging two copies of one judge's ballot. Of each choice and each note, the newest is kept."""

from datetime import datetime

from armslength.results.judgements import Ballot, Vote


def merge_into(ballot: Ballot, other: Ballot, wins_if_undated: bool) -> None:
    """An earlier release kept no times. Between two such votes, the caller says which is newer."""
    for pair, theirs in other.votes.items():
        ours = ballot.votes.get(pair, Vote(choice=None))
        choice_from = _newer_choice(ours, theirs, wins_if_undated)
        if ballot.model_labelled:  # a model's note is the reason for that very choice
            note_from = choice_from
        else:
            note_from = _newer_note(ours, theirs, wins_if_undated)
        note = {"note": note_from.note, "noted_at": note_from.noted_at}
        ballot.votes[pair] = choice_from.model_copy(update=note)
    _merge_usage(ballot, other)


def _newer_choice(ours: Vote, theirs: Vote, wins_if_undated: bool) -> Vote:
    if_undated = bool(theirs.choice) and (wins_if_undated or not ours.choice)
    if _is_newer(theirs.chosen_at, ours.chosen_at, if_undated):
        return theirs
    if len(theirs.orders) > len(ours.orders):  # our copy has a model's answer in one order only
        return theirs
    return ours


def _newer_note(ours: Vote, theirs: Vote, wins_if_undated: bool) -> Vote:
    if_undated = bool(theirs.note) and (wins_if_undated or not ours.note)
    if _is_newer(theirs.noted_at, ours.noted_at, if_undated):
        return theirs
    return ours


def _is_newer(time: datetime | None, other: datetime | None, if_undated: bool) -> bool:
    if time and other:
        return time > other
    if time or other:
        return time is not None
    return if_undated


def _merge_usage(ballot: Ballot, other: Ballot) -> None:
    if not other.usage:
        return
    if not ballot.usage:
        ballot.usage = other.usage
    elif other.started != ballot.started:
        ballot.usage += other.usage  # the model was paid in each folder
    elif other.usage.requests > ballot.usage.requests:
        ballot.usage = other.usage
