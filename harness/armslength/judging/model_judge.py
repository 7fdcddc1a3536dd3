"""A model judges each pair in both orders. Each answer is saved as it comes, with its cost."""

import asyncio
import hashlib
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field

from armslength.errors import Abort, InputError
from armslength.gateway.asking import ModelClient
from armslength.gateway.bill import BYTES_PER_TOKEN
from armslength.gateway.money import Budget
from armslength.gateway.prices import cost_of
from armslength.gateway.upstream import NotConnected, UpstreamUnreachable
from armslength.gateway.wire.wire_values import PDF
from armslength.judging import judge_format as form
from armslength.judging.judge_format import JudgeQuestion, JudgeVerdict, Order
from armslength.judging.judges_folder import JudgesFolder
from armslength.judging.spending import keep_second_record, spent_before
from armslength.report.live_progress import TerminalProgress
from armslength.report.numbers import counted, dollars
from armslength.results.judgements import Pair, Vote
from armslength.results.usage import Tokens, Usage
from armslength.study.config import StudyConfig
from armslength.study.parsing import parse_toml

JOBS = 4
FAILURES_IN_A_ROW = 6
LONGEST_WAIT_S = 120
USUAL_ANSWER_TOKENS = 500
Job = tuple[Pair, Order]


class ModelJudging(BaseModel):
    """Of all that this model has judged in the folder, in any command."""

    format: Literal[1] = 1
    judge: str
    judged: int
    left: int
    order_disagreements: int = Field(description="Each is counted as a tie.")
    partly_seen: int
    ungraded: int = Field(description="Judged pairs that lack grades for their expectations.")
    cost_usd: float | None
    usage: Usage
    stopped: str | None

    @property
    def complete(self) -> bool:
        return not self.left

    def describe(self) -> str:
        cost = ("at least " if self.usage.cut and self.cost_usd else "") + dollars(self.cost_usd)
        lines = [
            f"{self.judge} judged {self.judged} of {counted(self.judged + self.left, 'pair')} "
            f"in both orders (model-labelled). Cost: {cost}.",
            self.judged
            and f"The orders disagreed on {self.order_disagreements} "
            f"({self.order_disagreements / self.judged:.0%}); each of those is a tie.",
            self.partly_seen and f"It saw only part of {counted(self.partly_seen, 'pair')}.",
            self.ungraded and f"It left expectations ungraded in {counted(self.ungraded, 'pair')}.",
            self.stopped and f"It stopped: {self.stopped}.",
            self.left and "Run the command again for the rest: no saved answer is paid for twice.",
        ]
        return "\n".join(line for line in lines if isinstance(line, str))


def judge_with_model(
    folder: JudgesFolder,
    model: str,
    root: Path,
    budget_usd: float | None,
    jobs: int | None,
    progress: TerminalProgress,
) -> ModelJudging:
    folder.refuse_if_locked()
    name = f"model:{model}"
    path = root / "study.toml"
    stopped = None
    config = parse_toml(str(path), path.read_bytes() if path.is_file() else b"", StudyConfig)
    lock = folder.judgements / f".{hashlib.sha256(name.encode()).hexdigest()[:12]}.lock"
    try:
        with FileLock(lock, timeout=0):
            votes = folder.ballot(name, True).votes
            pairs = folder.index.pairs
            todo = [
                (pair, order)
                for pair in random.sample(pairs, len(pairs))  # so that none can block the rest
                for order in form.SHOWN
                if pair.id not in votes or order not in votes[pair.id].orders
            ]
            if todo:
                judge = _Judge(folder, name, model, config, budget_usd, progress)
                if judge.confirm(todo):
                    asyncio.run(judge.run(todo, jobs or JOBS))
                stopped = judge.stopped
    except Timeout:
        raise InputError(f"{model} is judging this folder already. Let that end.") from None
    ballot = folder.ballot(name, True)
    usage = spent_before(folder, name, usual_cost=lambda: 0)
    done = [(p, vote) for p in pairs if (vote := ballot.votes.get(p.id)) and vote.choice]
    return ModelJudging(
        judge=name,
        judged=len(done),
        left=len(pairs) - len(done),
        order_disagreements=sum(len(set(vote.orders.values())) > 1 for _, vote in done),
        partly_seen=sum(vote.partly_seen for _, vote in done),
        ungraded=sum(bool(pair.expectations) and not vote.met for pair, vote in done),
        cost_usd=usage.cost_usd,
        usage=usage,
        stopped=stopped if len(done) < len(pairs) else None,
    )


@dataclass
class _Judge:
    folder: JudgesFolder
    name: str
    model: str
    config: StudyConfig
    budget_usd: float | None
    progress: TerminalProgress
    stopped: str | None = None

    def __post_init__(self) -> None:
        self._client = ModelClient(self.model)
        self._account = self._client.account
        self._media = form.MEDIA if self._client.takes_pdf else form.MEDIA - {PDF}
        self._settled = spent_before(self.folder, self.name, self._usual_cost_of_any)
        self._budget = Budget(self.budget_usd, self._settled.charged_usd)
        self._in_flight: dict[
            JudgeQuestion, Usage
        ] = {}  # saved too, in case this process is killed
        self._failures, self._refused = 0, False

    def _usual_cost(self, jobs: list[Job]) -> float | None:
        size = sum(JudgeQuestion(self.folder, *job, self._media).size for job in jobs) // len(jobs)
        usual = Tokens(input=size // BYTES_PER_TOKEN, output=USUAL_ANSWER_TOKENS)
        return cost_of(usual, self._client.provider, self.model, self.config.prices)

    def _usual_cost_of_any(self) -> float:
        return self._usual_cost([(pair, "AB") for pair in self.folder.index.pairs]) or 0

    def confirm(self, todo: list[Job]) -> bool:
        each = self._usual_cost(todo)
        remedy = f'Add [prices."{self.model}"] to study.toml, in dollars for a million tokens.'
        if each is None and self.budget_usd:
            raise InputError(f"--budget needs a price, and {self.model} has none. {remedy}")
        if each is None:
            self.progress.warn(f"{self.model} has no price, so costs will be unknown. {remedy}")
        if self.folder.index.rehearsal:
            self.progress.warn("These outputs are a rehearsal's: no model made them.")
        cap = f"a budget of ${self.budget_usd:g}" if self.budget_usd else "no --budget"
        self.progress.notify(f"Upstream: {self._account.describe()}")
        self.progress.notify(
            f"Requests to pay for: {len(todo)} (two for a pair), to {self.model}, with {cap}. "
            f"Estimated cost: {dollars(each and each * len(todo))}."
            + (f" Spent before: {dollars(self._budget.spent)}." if self._budget.spent else "")
        )
        return self.progress.ask("Send them?")

    async def run(self, todo: list[Job], jobs: int) -> None:
        self.progress.begin("Judging", len(todo))
        self._save()
        try:
            await self._work(islice(rest := iter(todo), 1))  # alone, so a bad key is tried once
            await asyncio.gather(*(self._work(rest) for _ in range(jobs)))
        finally:
            await self._client.close()
        if self._refused:
            raise InputError(f"{self._account.describe()}: {self.stopped}. Check it and --model.")

    async def _work(self, todo: Iterator[Job]) -> None:
        while not self.stopped and (job := next(todo, None)):
            try:
                await self._judge(*job)
                self._failures = 0
            except Abort as abort:
                self._failures += 1
                self._refused |= abort.ending == "refused_key"
                if abort.ending in ("refused_key", "usage_limit", "stop"):
                    self.stopped = str(abort)
                elif not self.stopped:
                    self.progress.warn(f"pair {job[0].id} has no vote: {abort}")
                    if self._failures >= FAILURES_IN_A_ROW:
                        self.stopped = f"{self._failures} requests in a row gave no vote"
            self.progress.advance()

    async def _judge(self, pair: Pair, order: Order) -> None:
        question = JudgeQuestion(self.folder, pair, order, self._media)
        tries = 0
        while True:
            try:
                return await self._ask(question)
            except Abort as abort:
                if abort.ending == "request" and question.attachments:
                    question = JudgeQuestion(self.folder, pair, order, ())
                    continue
                if abort.ending != "outage" or tries == self.config.outages.retries:
                    raise
                asked_s = min(abort.retry_at - time.time(), LONGEST_WAIT_S)
            await asyncio.sleep(max(self.config.outages.backoff_s * 2**tries, asked_s))
            tries += 1

    async def _ask(self, question: JudgeQuestion) -> None:
        bill = self._client.bill(question.size, self.config.prices)
        at_most = bill.at_most() or 0
        if not await self._budget.hold(at_most):
            raise Abort("stop", self.stopped or f"the budget of ${self.budget_usd:g} was spent")
        if self.stopped:
            self._budget.release(at_most)
            raise Abort("stop", self.stopped)
        call = self._client.call(question.for_model)
        response = self._client.new_response()
        verdict = None
        was_sent = True
        silence_s = self.config.outages.silence_s
        self._in_flight[question] = bill.pending()
        self._save()
        try:
            await self._client.send(call, response, silence_s)
            if response.is_http_error:
                raise form.http_abort(response, self.model)
            form.require_finished(response)
            verdict = question.verdict(response.text)
            if not verdict:
                raise Abort("unreadable", "the answer had no verdict that could be read")
        except (UpstreamUnreachable, TimeoutError) as error:
            was_sent = not isinstance(error, NotConnected)
            raise Abort("outage", str(error) or f"no answer came in {silence_s:g} s") from None
        finally:
            if not was_sent:
                usage = Usage()
            elif response.is_http_error:
                usage = Usage(requests=1)
            else:
                usage = bill.settle(response.answer)
            self._settled += usage
            self._budget.charge(usage.charged_usd)
            self._budget.release(at_most)
            del self._in_flight[question]
            self._save(question.pair.id, verdict)

    def _save(self, pair: str = "", verdict: JudgeVerdict | None = None) -> None:
        with self.folder.editing(self.name, True) as ballot:
            ballot.usage = sum(self._in_flight.values(), self._settled)
            keep_second_record(self.folder, ballot)
            if verdict:
                verdict.add_to(ballot.votes.setdefault(pair, Vote(choice=None)))
