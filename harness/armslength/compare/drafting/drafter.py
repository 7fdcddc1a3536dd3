"""Having a model draft a layer's rules: once for each version of it, and inside the budget."""

import shlex
from functools import partial
from pathlib import Path

from armslength.agents import AGENTS
from armslength.compare.drafting.draft_layout import draft_lines, draft_toml
from armslength.compare.drafting.draft_question import DraftSource
from armslength.compare.drafting.kept_answers import KeptAnswers, short_hash
from armslength.compare.drafting.vetting import Vetting, draft_in
from armslength.errors import Abort, InputError
from armslength.gateway.asking import DirectClient
from armslength.gateway.money import Budget
from armslength.gateway.paid_model import PaidModel
from armslength.gateway.wire.wire_values import ModelQuestion
from armslength.generated_study import add_rules
from armslength.loading.load import load_study
from armslength.loading.rule_inputs import read_rule_inputs
from armslength.report.numbers import dollars
from armslength.results.usage import Usage
from armslength.rules.findings import printable
from armslength.run.preparation import Preparation
from armslength.storage import studies_root, write_atomically
from armslength.study.model import Study
from armslength.study.rules_file import RULES_FILE, with_rule_inputs
from armslength.text_search import squeeze
from armslength.trees import Tree

SHARE_OF_THE_BUDGET = 0.5  # the most that drafting could take. It usually takes a few cents
USUAL_DRAFT_TOKENS = 4000


class NoDraft(Exception):
    """Its text is the cause, for people."""


class Drafter:
    """The rules of one version of a layer, for a user who has written none."""

    def __init__(self, layer: Tree, earlier: Tree, agent: str, own_file: Path) -> None:
        """`earlier` is a layer that this one replaced. `own_file` is for the user's own rules."""
        self._source = DraftSource.of(layer, earlier, agent)
        self._own_file = own_file
        self._folder = studies_root() / ".drafts" / short_hash(self._source.texts)
        self._file = self._folder / RULES_FILE
        self._was_tried = False  # an ablation has two runs

    def stored(self) -> Tree:
        """An earlier draft, as a study's inputs. It is never written again, so edits stay."""
        return read_rule_inputs(self._file) if self._file.exists() else {}

    def add_to(self, root: Path, prepared: Preparation) -> tuple[Study, Usage]:
        """The study in `root` with the draft, which is shown, and what that cost just now."""
        study = prepared.study
        progress = prepared.progress
        answers = KeptAnswers(self._folder)
        if self._was_tried or not (self._source.texts and prepared.plan.compared):
            return study, answers.usage
        self._was_tried = True
        try:
            if not self._file.exists():
                self._draft(prepared, answers)
        except NoDraft as error:
            cause = printable(squeeze(str(error))).rstrip(".")
            progress.warn(f"no rules were drafted, so none will be checked: {cause}.")
        if answers.usage.requests and answers.usage.cost_usd != 0:
            progress.notify(f"Drafting rules cost {dollars(answers.usage.cost_usd)}.")
        if not self._file.exists():
            return study, answers.usage
        if RULES_FILE not in study.inputs:
            add_rules(root, self.stored())
            study = load_study(with_rule_inputs(study.inputs, self.stored()))
        copy = shlex.join(["cp", str(self._file), str(self._own_file)])
        progress.notify("\n".join([*draft_lines(study.rules), f"To edit and commit them: {copy}"]))
        return study, answers.usage

    def _draft(self, prepared: Preparation, answers: KeptAnswers) -> None:
        paid = _paid_model(prepared)
        model = paid.client.model
        question = self._source.question()
        answer_file = answers.file_for(model)
        # A draft that was interrupted may still have examples to ask about.
        if not answer_file.exists() or draft_in(answer_file.read_text("utf-8", "replace")):
            self._confirm(paid, question, prepared)
        try:
            answer = answers.once(answer_file, paid, question, read=str)
        except Abort as failure:
            raise NoDraft(f"{model} did not answer ({failure!s:.300})") from None
        draft = Vetting(self._source, model, partial(answers.about_example, paid)).rules_in(answer)
        if not draft:
            raise NoDraft(
                f"{model} gave no whole draft that could be read (to pay for another try, delete "
                f"{answer_file})"
            )
        write_atomically(self._file, draft_toml(draft))

    def _confirm(self, paid: PaidModel, question: ModelQuestion, prepared: Preparation) -> None:
        at_most = paid.most_cost(question)
        if paid.budget.limit and at_most > paid.budget.limit:
            raise NoDraft(f"a draft could cost {dollars(at_most)}, over half of the budget")
        estimate = paid.usual_cost(question.size, USUAL_DRAFT_TOKENS)
        price = "at an unknown price" if estimate is None else f"for about {dollars(estimate)}"
        prepared.progress.notify(
            f"There is no file of rules, so {paid.client.model} will first draft them from the "
            f"layer, {price}. You will see them before any trial is paid for."
        )
        if not prepared.progress.ask("Draft them?"):
            empty = shlex.join(["touch", str(self._own_file)])
            raise InputError(f"Nothing was run. To run with no rules and no draft: {empty}")
        prepared.progress.notify("Drafting rules. This can take a minute or two.")


def _paid_model(prepared: Preparation) -> PaidModel:
    plan = prepared.plan
    route = AGENTS[plan.agent.kind].route(plan.model or "")
    try:
        client = DirectClient(route.model, route.providers)
    except InputError as error:
        raise NoDraft(str(error)) from None
    budget = Budget(plan.budget_usd and SHARE_OF_THE_BUDGET * plan.budget_usd)
    return PaidModel(client, prepared.study.config, budget, most_retries=1)
