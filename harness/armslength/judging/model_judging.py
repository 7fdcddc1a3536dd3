"""Having a model judge what is left of a folder, in both orders, and saying how far it got."""

import asyncio
import hashlib
import random
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field

from armslength.errors import InputError
from armslength.judging.judge_question import SIDES_IN_ORDER
from armslength.judging.judges_folder import JudgesFolder
from armslength.judging.model_judge import ModelJudge, PairInOrder
from armslength.judging.spending import spent_before
from armslength.report.live_progress import TerminalProgress
from armslength.report.numbers import counted, dollars
from armslength.results.usage import Usage
from armslength.study.config import StudyConfig
from armslength.study.parsing import parse_toml

DEFAULT_JOBS = 4


class ModelJudging(BaseModel):
    """A summary of all that one model has judged in a folder, over all commands so far."""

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
        cost = dollars(self.cost_usd)
        if self.usage.cut and self.cost_usd:
            cost = f"at least {cost}"
        lines = [
            f"{self.judge} judged {self.judged} of {counted(self.judged + self.left, 'pair')} "
            f"in both orders (model-labelled). Cost: {cost}."
        ]
        if self.judged:
            changed = counted(self.order_disagreements, "pair")
            lines.append(
                f"Swapping the order changed its choice on {changed} "
                f"({self.order_disagreements / self.judged:.0%}). Such a pair counts as a tie."
            )
        if self.partly_seen:
            lines.append(f"It saw only part of {counted(self.partly_seen, 'pair')}.")
        if self.ungraded:
            lines.append(f"It left expectations ungraded in {counted(self.ungraded, 'pair')}.")
        if self.stopped:
            lines.append(f"It stopped: {self.stopped}.")
        if self.left:
            lines.append("Run the command again for the rest. No saved answer is paid for twice.")
        return "\n".join(lines)


def judge_with_model(
    folder: JudgesFolder,
    model: str,
    root: Path,
    budget_usd: float | None,
    jobs: int | None,
    progress: TerminalProgress,
) -> ModelJudging:
    folder.refuse_if_locked()
    judge = f"model:{model}"
    config = _study_config(root)
    stopped = None
    lock = folder.judgements / f".{hashlib.sha256(judge.encode()).hexdigest()[:12]}.lock"
    try:
        with FileLock(lock, timeout=0):
            todo = _unanswered(folder, judge)
            if todo:
                model_judge = ModelJudge(folder, judge, model, config, budget_usd, progress)
                if model_judge.confirm(todo):
                    asyncio.run(model_judge.run(todo, jobs or DEFAULT_JOBS))
                stopped = model_judge.stopped
    except Timeout:
        raise InputError(
            f"{model} is already judging this folder. Wait for that command to end."
        ) from None
    return _summary(folder, judge, stopped)


def _study_config(root: Path) -> StudyConfig:
    """The defaults, where a folder is judged outside any study."""
    path = root / "study.toml"
    content = path.read_bytes() if path.is_file() else b""
    return parse_toml(str(path), content, StudyConfig)


def _unanswered(folder: JudgesFolder, judge: str) -> list[PairInOrder]:
    votes = folder.ballot(judge, model_labelled=True).votes
    pairs = folder.index.pairs
    todo = []
    # In a random order, so that pairs that always fail cannot block the rest.
    for pair in random.sample(pairs, len(pairs)):
        for order in SIDES_IN_ORDER:
            if pair.id not in votes or order not in votes[pair.id].orders:
                todo.append((pair, order))
    return todo


def _summary(folder: JudgesFolder, judge: str, stopped: str | None) -> ModelJudging:
    ballot = folder.ballot(judge, model_labelled=True)
    usage = spent_before(folder, judge, usual_cost=lambda: 0)
    votes = []
    ungraded = 0
    for pair in folder.index.pairs:
        vote = ballot.votes.get(pair.id)
        if not vote or not vote.choice:
            continue
        votes.append(vote)
        if pair.expectations and not vote.met:
            ungraded += 1
    left = len(folder.index.pairs) - len(votes)
    return ModelJudging(
        judge=judge,
        judged=len(votes),
        left=left,
        order_disagreements=sum(vote.orders_disagree for vote in votes),
        partly_seen=sum(vote.partly_seen for vote in votes),
        ungraded=ungraded,
        cost_usd=usage.cost_usd,
        usage=usage,
        stopped=stopped if left else None,
    )
