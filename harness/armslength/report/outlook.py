"""What a real run of `compare` or `ablate` would cost, and what it could show."""

from typing import NamedTuple

from armslength.agents import AGENTS
from armslength.agents.agent import Rehearsable
from armslength.analysis.power import PowerQuestion, assumed_sd, fewest_tasks
from armslength.gateway.prices import USUAL_REQUESTS, usual_trial_cost
from armslength.report.numbers import counted, dollars
from armslength.report.sections.without_oracle import NO_VERDICT_AHEAD
from armslength.rules.rule_questions import usual_asking_cost
from armslength.study.model import Study


class CostGuess(NamedTuple):
    """What one trial may cost, with any questions about its rules, before any has run."""

    usd: float
    model: str


def guess_trial_cost(study: Study, model: str | None, tokens: int) -> CostGuess | None:
    """At the model's price, and with the mean of the arms' tokens. None without a price."""
    config = study.config
    agent = AGENTS[config.agent.kind]
    if not model and isinstance(agent, Rehearsable):
        model = agent.usual_model
    if not model:
        return None
    route = agent.route(model)
    cost = usual_trial_cost(route.providers, route.model, config.prices, tokens)
    if not cost:
        return None
    asking = [
        usual_asking_cost(study.rules, each, route.model, config.prices) for each in route.providers
    ]
    return CostGuess(cost + next(filter(None, asking), 0), model)


def outlook(
    tasks: int,
    arms: int,
    repeats: int,
    guess: CostGuess | None,
    budget: float | None,
    parts: int = 0,
    has_oracle: bool = True,
) -> str:
    """`parts` is the number of parts that an ablation varies."""
    start = "A real run has"
    if guess and budget:
        start = "The budget may cover"
        rounds = max(int(budget / guess.usd / arms), 1)  # of one task in every arm
        tasks = min(tasks, rounds)
        repeats = min(max(rounds // tasks, 1), repeats)
    trials = tasks * arms * repeats
    sentences = [
        f"{start} {counted(tasks, 'task')} x {arms} arms x {counted(repeats, 'repeat')}: "
        f"{trials:,} trials."
    ]
    if guess:
        sentences.append(
            f"That is about {dollars(trials * guess.usd)} with {guess.model}, on a guess of "
            f"{USUAL_REQUESTS} requests and {dollars(guess.usd)} a trial."
        )
    if not has_oracle:
        return " ".join([*sentences, NO_VERDICT_AHEAD])
    fewest = fewest_tasks(parts or 1)
    question = PowerQuestion(assumed_sd(repeats * arms // 2), comparisons=parts or 1)
    smallest = question.smallest_delta(tasks) if tasks >= fewest else None
    if smallest:
        sentences.append(
            f"If the pass rate really differs by {smallest} points or more, it would show that 4 "
            "times in 5. It may well miss a smaller difference."
        )
    else:
        sentences.append(
            f"That is too few: a verdict takes {max(fewest, tasks + 1)} tasks or more."
        )
    return " ".join(sentences)
