"""Who answers a run's questions, and what the user is told before that is paid for."""

from collections.abc import Sequence
from dataclasses import dataclass

from armslength.errors import InputError, first_few
from armslength.gateway.asking import DirectClient, ModelClient
from armslength.gateway.money import Budget
from armslength.gateway.paid_model import PaidModel, usual_question_cost
from armslength.gateway.provider_choice import ModelRoute
from armslength.rules.rule_questions import usual_asking_cost
from armslength.run.preparation import Preparation
from armslength.run.questions.open_questions import OpenQuestions
from armslength.trial.trial_folder import TrialFolder


@dataclass(frozen=True)
class Answerer:
    """With no client, only the answers that are stored are used."""

    client: ModelClient | None = None
    own_budget: Budget | None = None  # a regrade's. Otherwise the run's budget pays


def answerer_for_run(prepared: Preparation, model: str | None, trials: int) -> Answerer:
    """It says what asking about that many trials would cost, or why it cannot be done."""
    rules = prepared.study.rules
    if not (model and rules.asked):
        return Answerer()
    names = first_few(rules.asked, 3)
    route = _route(prepared, model)
    try:
        connect = prepared.cluster.client_for if prepared.cluster else DirectClient
        client = connect(route.model, route.providers)
        PaidModel(client, prepared.study.config, Budget(prepared.plan.budget_usd)).require_price()
    except InputError as error:
        prepared.progress.warn(
            f"the rules that ask a model ({names}) will be unknown, until `armslength regrade "
            f"--model {model}` asks it. {error}"
        )
        return Answerer()
    each_usd = usual_asking_cost(rules, client.provider, client.model, prepared.study.config.prices)
    price = "at an unknown price"
    if each_usd:
        price = (
            f"for about ${each_usd:.2f} a trial and ${each_usd * trials:.2f} for {trials} of them"
        )
    paid_from = ", from the same budget" if prepared.plan.budget_usd else ""
    prepared.progress.notify(
        f"{model} will also be asked twice about each trial, for the rules that need it "
        f"({names}), {price}{paid_from}."
    )
    return Answerer(client)


def answerer_for_regrade(
    prepared: Preparation, trials: Sequence[TrialFolder], model: str, budget_usd: float | None
) -> Answerer:
    """It asks the user first, unless nothing is left to pay for."""
    if prepared.plan.rehearsal or not prepared.study.rules.asked:
        why = "This run is a rehearsal" if prepared.plan.rehearsal else "No rule has 'ask'"
        prepared.progress.notify(f"{why}, so {model} is asked nothing.")
        return Answerer()
    route = _route(prepared, model)
    client = DirectClient(route.model, route.providers)
    PaidModel(client, prepared.study.config, Budget(budget_usd)).require_price()
    prepared.progress.notify(f"Upstream: {client.account.describe()}")
    confirm_questions(prepared, trials, model, client, budget_usd)
    return Answerer(client, Budget(budget_usd))


def confirm_questions(
    prepared: Preparation,
    trials: Sequence[TrialFolder],
    model: str,
    client: ModelClient,
    budget_usd: float | None,
) -> None:
    """Before questions about trials that are already paid for. `model` is as the user wrote it."""
    sizes = []
    for trial in filter(_can_be_asked_about, trials):
        questions = OpenQuestions(trial, prepared.workbench.trees, model)
        sizes += [request.for_model.size for request in questions.requests()]
    if not sizes:
        return
    prices = prepared.study.config.prices
    each_usd = usual_question_cost(sum(sizes) // len(sizes), client.provider, client.model, prices)
    estimate = "unknown" if each_usd is None else f"${each_usd * len(sizes):.2f}"
    budget = f"a budget of ${budget_usd:g}" if budget_usd else "no --budget"
    prepared.progress.notify(
        f"Questions about rules to pay for: {len(sizes)} requests (two for a trial), to "
        f"{client.model}, with {budget}. Estimated cost: {estimate}."
    )
    if not prepared.progress.ask("Send them?"):
        raise InputError("Nothing was run.")


def _can_be_asked_about(trial: TrialFolder) -> bool:
    return trial.has_work and not trial.damage and trial.record().status != "void"


def _route(prepared: Preparation, model: str) -> ModelRoute:
    """An agent's own model is asked where the agent asks it."""
    for solver in prepared.plan.solvers:
        if solver.model == model:
            return solver.route
    return ModelRoute((), model)
