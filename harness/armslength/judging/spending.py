"""What a model judge has spent on a folder. A lost or empty count never gives budget back."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from armslength.errors import InputError
from armslength.judging.judges_folder import JudgesFolder
from armslength.results.judgements import Ballot
from armslength.results.usage import Tokens, Usage
from armslength.study.parsing import read_document, write_document

SPENT = ".spent"


def keep_second_record(folder: JudgesFolder, ballot: Ballot) -> None:
    """Apart from the ballot, which someone may delete."""
    write_document(_second_record(folder, ballot.judge), ballot.model_copy(update={"votes": {}}))


def spent_before(folder: JudgesFolder, judge: str, usual_cost: Callable[[], float]) -> Usage:
    """By the fuller record. An answer that neither accounts for is charged the usual cost."""
    ballot = folder.ballot(judge, model_labelled=True)
    usage = ballot.usage or Usage()
    with suppress(FileNotFoundError, InputError):
        second = read_document(_second_record(folder, judge), Ballot)
        is_fuller = second.usage and second.usage.requests > usage.requests
        if second.usage and is_fuller and second.key_sha256 == ballot.key_sha256:
            usage = second.usage

    answers = sum(len(vote.orders) for vote in ballot.votes.values())
    if answers and not usage.charged_usd:
        # The model had no price then, or the provider counted no tokens.
        charged = min(answers, usage.requests) * usual_cost()
        usage = usage.model_copy(update={"charged_usd": charged})
        if usage.tokens == Tokens():
            usage += Usage(tokens=None, cost_usd=None)
    if (lost := answers - usage.requests) > 0:
        usage += Usage(requests=lost, tokens=None, cost_usd=None, charged_usd=lost * usual_cost())
    return usage


def _second_record(folder: JudgesFolder, judge: str) -> Path:
    return (folder.run or folder.path) / SPENT / folder.ballot_path(judge, True).name
