"""What a model judge has spent on a folder. A lost or empty count never gives budget back."""

from collections.abc import Callable
from pathlib import Path

from armslength.errors import InputError
from armslength.judging.judges_folder import JudgesFolder
from armslength.results.judgements import Ballot
from armslength.results.usage import Tokens, Usage
from armslength.study.parsing import read_document, write_document

SPENT = ".spent"


def keep_second_record(folder: JudgesFolder, ballot: Ballot) -> None:
    """Record the spending apart from the ballot too, since someone may delete the ballot."""
    write_document(_second_record(folder, ballot.judge), ballot.model_copy(update={"votes": {}}))


def spent_before(folder: JudgesFolder, judge: str, usual_cost: Callable[[], float]) -> Usage:
    """An answer that no record accounts for is charged the usual cost."""
    ballot = folder.ballot(judge, model_labelled=True)
    usage = _recorded_usage(folder, ballot)
    answers = sum(len(vote.orders) for vote in ballot.votes.values())
    if answers and not usage.charged_usd:
        # The model had no price then, or the provider counted no tokens.
        charged = min(answers, usage.requests) * usual_cost()
        usage = usage.model_copy(update={"charged_usd": charged})
        if usage.tokens == Tokens():
            usage += Usage(tokens=None, cost_usd=None)
    unrecorded = answers - usage.requests
    if unrecorded > 0:
        charged = unrecorded * usual_cost()
        usage += Usage(requests=unrecorded, tokens=None, cost_usd=None, charged_usd=charged)
    return usage


def _recorded_usage(folder: JudgesFolder, ballot: Ballot) -> Usage:
    """From the ballot or the second record, whichever has more requests."""
    usage = ballot.usage or Usage()
    try:
        second = read_document(_second_record(folder, ballot.judge), Ballot)
    except (FileNotFoundError, InputError):
        return usage
    if not second.usage or second.key_sha256 != ballot.key_sha256:
        return usage
    if second.usage.requests > usage.requests:
        return second.usage
    return usage


def _second_record(folder: JudgesFolder, judge: str) -> Path:
    name = folder.ballot_path(judge, model_labelled=True).name
    return (folder.run or folder.path) / SPENT / name
