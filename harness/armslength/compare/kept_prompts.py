"""The model-written prompts of `compare` and `ablate`: settled once, and inside the budget."""

from functools import partial
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from armslength.agents import AGENTS
from armslength.errors import InputError
from armslength.gateway.asking import DirectClient
from armslength.gateway.money import Budget
from armslength.gateway.paid_model import PaidModel
from armslength.mining.candidate import Candidate
from armslength.mining.drop_reasons import Dropped, DropReason
from armslength.mining.prompts.rewriting import Rewriter, TaskPrompt
from armslength.report.numbers import dollars
from armslength.rules.findings import printable
from armslength.run.planning.plan import Choices
from armslength.run.progress import Progress
from armslength.storage import studies_root
from armslength.study.config import StudyConfig
from armslength.study.parsing import read_if_whole, write_document

SHARE_OF_THE_BUDGET = 0.2  # the most that prompts take. Usually it is a few cents for each task
USUAL_QUESTION_BYTES = 20_000
USUAL_REQUESTS = 3  # for a task: two, or four with a revision
FLAG = "--no-model-prompts"


class SettledPrompt(BaseModel):
    """The prompt that a commit got, or else why it got none."""

    format: Literal[1] = 1
    prompt: TaskPrompt | None = None
    reason: str = ""
    detail: str = ""


class KeptPrompts(Rewriter):
    """Gives a commit the same prompt in each run, whatever that run's model and budget.

    It also keeps a free prompt that stood in. If that changed, `ablate` could not go on from an
    earlier run, and would pay for its trials again.
    """

    def __init__(self, paid: PaidModel, folder: Path, progress: Progress) -> None:
        super().__init__(paid, partial(_confirm, paid, progress))
        self._folder = folder
        self._progress = progress
        self._settled: dict[Path, SettledPrompt] = {}

    def prompt_for(self, candidate: Candidate, is_pinned: bool) -> TaskPrompt:
        file = self._folder / f"{candidate.commit_id}.json"
        settled = read_if_whole(file, SettledPrompt)
        if not settled:
            settled = self._settled[file] = self._settle(candidate)
        if settled.prompt:
            return settled.prompt
        if is_pinned:  # it stays dropped in a run that does not pin it
            return self._stand_in(candidate.free_prompt, settled.reason)
        raise Dropped(DropReason(settled.reason), settled.detail)

    def keep(self) -> None:
        """Once there are tasks. Until then, a higher budget may still give other prompts."""
        for file, settled in self._settled.items():
            write_document(file, settled)
        for note in self.notes():
            self._progress.warn(f"{note}. Later runs keep it, unless you delete {self._folder}")

    def say_cost(self) -> None:
        if self.usage.requests:
            self._progress.notify(f"Writing prompts cost {dollars(self.usage.cost_usd)}.")

    def _settle(self, candidate: Candidate) -> SettledPrompt:
        try:
            return SettledPrompt(prompt=super().prompt_for(candidate, is_pinned=False))
        except Dropped as why:
            return SettledPrompt(reason=why.reason.text, detail=printable(why.detail))


def kept_prompts(choices: Choices, config: StudyConfig, progress: Progress) -> KeptPrompts | None:
    """None if there is no model that can be asked."""
    if not choices.model:
        return None
    route = AGENTS[config.agent.kind].route(choices.model)
    try:
        client = DirectClient(route.model, route.providers)
    except InputError as error:
        progress.warn(f"no model will write the prompts, so they are the commits' words: {error}")
        return None
    budget = Budget(choices.budget_usd and SHARE_OF_THE_BUDGET * choices.budget_usd)
    paid = PaidModel(client, config, budget, most_retries=1)
    return KeptPrompts(paid, studies_root() / ".prompts", progress)


def _confirm(paid: PaidModel, progress: Progress) -> None:
    each = paid.usual_cost(USUAL_QUESTION_BYTES)
    price = "at an unknown price"
    if each is not None:
        price = f"for about {dollars(USUAL_REQUESTS * each)} a task"
    if paid.budget.limit:
        price += f", and at most {dollars(paid.budget.limit)} of the budget"
    progress.notify(
        f"{paid.client.model} will write each task's prompt and check it against the task's "
        f"tests, {price}. Later runs get the same prompts for nothing."
    )
    if not progress.ask("Write them?"):
        raise InputError(f"Nothing was run. To use the commits' own words as prompts, add {FLAG}.")
