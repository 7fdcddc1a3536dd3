"""A model writes a task's prompt and checks it. Each answer is kept, and paid for once."""

import threading
from collections import Counter
from collections.abc import Callable

from pydantic import BaseModel

from armslength.errors import Abort, Interrupted, SandboxError
from armslength.gateway.paid_model import PaidModel
from armslength.gateway.wire.wire_values import ModelQuestion
from armslength.mining import commit_messages, drop_reasons
from armslength.mining.candidate import Candidate
from armslength.mining.drop_reasons import Dropped
from armslength.mining.prompts.free_prompt import FreePrompt
from armslength.mining.prompts.prompt_checks import check_prompt, quotes_fix
from armslength.mining.prompts.prompt_questions import (
    PromptVerdict,
    checking_question,
    verdict_in,
    writing_question,
)
from armslength.report.numbers import counted
from armslength.results.usage import Usage
from armslength.storage import cache_entry, write_atomically
from armslength.workbench.parallel import signals_cancel

DRAFTS = 2  # the first, and one revision
# By how a question ended. After any other failure, the next commit would fare no better.
DROP_REASONS = {
    "budget": drop_reasons.BUDGET_SPENT,
    "refusal": drop_reasons.REWRITE_REFUSED,
    "request": drop_reasons.REWRITE_REFUSED,
    "unreadable": drop_reasons.REWRITE_INCOMPLETE,
}


class TaskPrompt(BaseModel):
    """A task's prompt, and the model that wrote it, if one did."""

    text: str
    model: str | None = None


class Rewriter:
    """Has a model write prompts, and never passes its budget."""

    def __init__(self, paid: PaidModel, before_paying: Callable[[], None] = lambda: None) -> None:
        """`before_paying` is called once, ahead of the first request."""
        self.usage = Usage()
        self._fallbacks: Counter[str] = Counter()  # why tasks have their free prompts
        self._paid = paid
        self._before_paying = before_paying
        self._cancel = threading.Event()

    def prompt_for(self, candidate: Candidate, is_pinned: bool) -> TaskPrompt:
        """The free prompt stands in if the model wrote none. Raises Dropped if neither will do."""
        free = candidate.free_prompt
        try:
            with signals_cancel(self._cancel):  # an answer on its way is kept, and no more is asked
                return TaskPrompt(text=self._checked_prompt(free), model=self._paid.client.model)
        except Dropped as why:
            if not is_pinned and (why.reason == drop_reasons.FAILED_CHECK or not _will_do(free)):
                raise
            return self._stand_in(free, why.reason.text)

    def _stand_in(self, free: FreePrompt, reason: str) -> TaskPrompt:
        self._fallbacks[reason] += 1
        return TaskPrompt(text=free.text)

    def notes(self) -> list[str]:
        return [
            f"the prompt of {counted(count, 'task')} is made from its commit's words: {reason}"
            for reason, count in self._fallbacks.items()
        ]

    def _checked_prompt(self, free: FreePrompt) -> str:
        draft = ""
        objection = ""
        for _ in range(DRAFTS):
            draft = self._answer(writing_question(free, draft, objection), is_usable=str.strip)
            issue = commit_messages.DIFF.sub("", draft).strip()
            prompt = f"{issue}\n\n{free.interface}".strip() + "\n"
            verdict = self._check(free, issue, prompt)
            if verdict.is_good:
                return prompt
            objection = verdict.objection
        raise Dropped(drop_reasons.FAILED_CHECK, objection)

    def _check(self, free: FreePrompt, issue: str, prompt: str) -> PromptVerdict:
        if not issue or quotes_fix(free.code, issue):
            return PromptVerdict(is_good=False, objection="It quotes the fix.")
        verdict = verdict_in(self._answer(checking_question(free, prompt), is_usable=verdict_in))
        if not verdict:
            raise Dropped(drop_reasons.REWRITE_INCOMPLETE)
        return verdict

    def _answer(self, question: ModelQuestion, is_usable: Callable[[str], object]) -> str:
        cached = cache_entry("prompts", self._paid.client.call(question).body)
        if not cached.exists():
            text = self._ask(question)
            if not is_usable(text):
                raise Dropped(drop_reasons.REWRITE_INCOMPLETE)
            write_atomically(cached, [text.encode(errors="replace")])
        return cached.read_text("utf-8")

    def _ask(self, question: ModelQuestion) -> str:
        budget = self._paid.budget
        if budget.limit and budget.spent + self._paid.most_cost(question) > budget.limit:
            raise Dropped(drop_reasons.BUDGET_SPENT)
        self._before_paying()
        self._before_paying = lambda: None
        if self._cancel.is_set():
            raise Interrupted
        try:
            return self._paid.ask_and_wait(question, self._add_usage)
        except Abort as failure:
            if failure.ending in DROP_REASONS:
                raise Dropped(DROP_REASONS[failure.ending], str(failure)) from None
            raise SandboxError(
                f"{self._paid.client.model} wrote no prompt: {failure}\nCheck the key and the "
                "model, and run the command again. Prompts that were already written are kept, "
                "and cost nothing more."
            ) from None

    def _add_usage(self, usage: Usage, outcome: str | Abort) -> None:
        self.usage += usage


def _will_do(free: FreePrompt) -> bool:
    try:
        check_prompt(free)
    except Dropped:
        return False
    return True
