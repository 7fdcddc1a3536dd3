"""Joining the copies of one judge's ballot. Of each choice and each note, the newest is kept."""

from datetime import datetime

from armslength.study.judging import Ballot, Vote


def differences(one: Ballot, other: Ballot) -> list[str]:
    """The pairs on which both have a choice, and not the same."""
    found = []
    for pair in sorted(one.votes.keys() & other.votes.keys()):
        first, second = one.votes[pair].choice, other.votes[pair].choice
        if first and second and first != second:
            found.append(pair)
    return found


def absorb(ballot: Ballot, other: Ballot, wins_if_undated: bool) -> None:
    """An earlier release kept no times. Between two such votes, the caller says which is newer."""

    def is_newer(theirs: datetime | None, ours: datetime | None, they: bool, we: bool) -> bool:
        """`they` and `we` say whether each has anything in that place."""
        if theirs and ours:
            return theirs > ours
        if theirs or ours:
            return theirs is not None
        return they and (wins_if_undated or not we)

    for pair, theirs in other.votes.items():
        ours = ballot.votes.get(pair, Vote(choice=None))
        chosen = noted = ours
        if is_newer(theirs.chosen_at, ours.chosen_at, bool(theirs.choice), bool(ours.choice)):
            chosen = theirs
        elif len(theirs.orders) > len(ours.orders):  # a model has answered in one order so far
            chosen = theirs
        if is_newer(theirs.noted_at, ours.noted_at, bool(theirs.note), bool(ours.note)):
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
