"""Joining the copies of one judge's ballot. Of each choice and each note, the newest is kept."""

from datetime import datetime

from armslength.results.judgements import Ballot, Vote


def differences(one: Ballot, other: Ballot) -> list[str]:
    """The pairs on which both have a choice, and not the same."""
    found = []
    for pair in sorted(one.votes.keys() & other.votes.keys()):
        first, second = one.votes[pair].choice, other.votes[pair].choice
        if first and second and first != second:
            found.append(pair)
    return found


def has_more(one: Ballot, other: Ballot) -> bool:
    """Whether it has a choice or a note where the other never had one, and so is no old copy."""
    for pair, vote in one.votes.items():
        known = other.votes.get(pair, Vote(choice=None))
        if vote.choice and not (known.choice or known.chosen_at):
            return True
        if vote.note and not (known.note or known.noted_at):
            return True
    return False


def absorb(ballot: Ballot, other: Ballot, wins_if_undated: bool) -> None:
    """An earlier release kept no times. Between two such votes, the caller says which is newer."""

    for pair, theirs in other.votes.items():
        ours = ballot.votes.get(pair, Vote(choice=None))
        chosen = noted = ours
        takes_choice = bool(theirs.choice) and (wins_if_undated or not ours.choice)
        takes_note = bool(theirs.note) and (wins_if_undated or not ours.note)
        if _is_newer(theirs.chosen_at, ours.chosen_at, if_undated=takes_choice):
            chosen = theirs
        elif len(theirs.orders) > len(ours.orders):  # a model has answered in one order so far
            chosen = theirs
        if _is_newer(theirs.noted_at, ours.noted_at, if_undated=takes_note):
            noted = theirs
        if ballot.model_labelled:  # its note is the reason for that very choice
            noted = chosen
        ballot.votes[pair] = chosen.model_copy(
            update={"note": noted.note, "noted_at": noted.noted_at}
        )
    if other.usage and ballot.usage and other.started != ballot.started:
        ballot.usage += other.usage  # the model was paid in each folder
    elif other.usage and (not ballot.usage or other.usage.requests > ballot.usage.requests):
        ballot.usage = other.usage


def _is_newer(time: datetime | None, other: datetime | None, if_undated: bool) -> bool:
    if time and other:
        return time > other
    if time or other:
        return time is not None
    return if_undated
