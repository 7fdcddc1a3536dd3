"""Collecting one ballot for each judge from all the folders, and choosing whose decides."""

from collections.abc import Callable, Sequence

from armslength.errors import InputError
from armslength.judging.ballot_merging import merge_into
from armslength.judging.judges_folder import JudgesFolder
from armslength.report.numbers import counted
from armslength.results.judgements import UNNAMED, Ballot, Vote
from armslength.study.parsing import choices


def collect_ballots(
    own: JudgesFolder, returned: Sequence[JudgesFolder], warn: Callable[[str], None]
) -> list[Ballot]:
    """`own` is the run's folder, and `returned` are the copies that judges sent back."""
    ballots: dict[str, Ballot] = {}
    saved_at: dict[str, float] = {}
    for folder in (own, *returned):
        if folder.index.key_sha256 != own.index.key_sha256:
            raise InputError(f"{folder.path} is the folder of another run. Leave it out.")
        files = folder.ballot_files()
        if folder is not own and not files:
            warn(f"{folder.path} has no choices in it")
        # If someone judged under a new name, the folder's other ballots are only old copies.
        has_new_judge = any(ballot.judge not in ballots for ballot in files.values())
        for path, ballot in files.items():
            name = ballot.judge
            modified = path.stat().st_mtime
            known = ballots.get(name)
            if known:
                is_newer = modified > saved_at[name] and not has_new_judge
                if _is_same_judge(ballot, known, is_newer):
                    _warn_of_differences(folder, ballot, known, warn)
                    merge_into(known, ballot, wins_if_undated=is_newer)
                    saved_at[name] = max(saved_at[name], modified)
                    continue
                while ballot.judge in ballots:
                    ballot.judge += f" ({folder.path.resolve().name})"
                warn(f"a second judge is called '{name}', and is counted as '{ballot.judge}'")
            ballots[ballot.judge] = ballot
            saved_at[ballot.judge] = modified
    return list(ballots.values())


def deciding_judge_first(ballots: Sequence[Ballot], named_judge: str | None) -> list[Ballot]:
    """By default a person decides, unless they judged only a sample of a model's pairs."""
    sizes = {ballot.judge: len(votes_with_choice(ballot)) for ballot in ballots}
    active_judges = [name for name, size in sizes.items() if size]
    if named_judge and named_judge not in active_judges:
        hint = choices(named_judge, active_judges)
        raise InputError(f"--judge: '{named_judge}' has made no choice. {hint}")
    largest = max(sizes.values(), default=0)

    def rank(ballot: Ballot) -> tuple[bool, bool, bool, int]:
        size = sizes[ballot.judge]
        is_sample = 2 * size <= largest
        return ballot.judge != named_judge, is_sample, ballot.model_labelled, -size

    return sorted(ballots, key=rank)


def votes_with_choice(ballot: Ballot) -> list[Vote]:
    return [vote for vote in ballot.votes.values() if vote.choice]


def _is_same_judge(ballot: Ballot, known: Ballot, is_newer: bool) -> bool:
    """For two ballots of one name. An earlier release called every judge "person"."""
    if ballot.model_labelled != known.model_labelled:
        return False
    if ballot.judge != UNNAMED or ballot.started:
        return True
    if known.started:
        return False
    # A choice that has a time was changed after this copy was made.
    if all(known.votes[pair].chosen_at for pair in _differing_pairs(known, ballot)):
        return True
    is_old_copy = not is_newer and not _has_more(ballot, known)
    return is_old_copy


def _warn_of_differences(
    folder: JudgesFolder, ballot: Ballot, known: Ballot, warn: Callable[[str], None]
) -> None:
    differing = _differing_pairs(known, ballot)
    if differing:
        warn(
            f"{folder.path} has other choices by '{ballot.judge}' on "
            f"{counted(len(differing), 'pair')}. The newest of each is kept."
        )


def _differing_pairs(one: Ballot, other: Ballot) -> list[str]:
    """The pairs on which both have a choice, and not the same one."""
    differing = []
    for pair in sorted(one.votes.keys() & other.votes.keys()):
        first = one.votes[pair].choice
        second = other.votes[pair].choice
        if first and second and first != second:
            differing.append(pair)
    return differing


def _has_more(one: Ballot, other: Ballot) -> bool:
    """Whether `one` has a choice or a note where `other` never had one."""
    for pair, vote in one.votes.items():
        known = other.votes.get(pair, Vote(choice=None))
        if vote.choice and not (known.choice or known.chosen_at):
            return True
        if vote.note and not (known.note or known.noted_at):
            return True
    return False
