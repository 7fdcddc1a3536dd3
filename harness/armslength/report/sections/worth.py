"""Is a repository's layer worth having? What can be said even with no verdict."""

from collections.abc import Iterator

from armslength.agents import AGENTS
from armslength.agents.agent import Rehearsable
from armslength.analysis.power import PowerQuestion, assumed_sd, fewest_tasks
from armslength.gateway.prices import USUAL_REQUESTS, usual_trial_cost
from armslength.report.numbers import counted, dollars, effect, interval
from armslength.report.sections.advice import pilot_question, trial_cost, usual_repeats
from armslength.results.records import Results
from armslength.study.config import StudyConfig

MORE_TASKS = 4


def layer_tokens(results: Results, arm: str) -> int:
    return sum(part.tokens for part in results.layers.get(arm, ()))


def worth(results: Results) -> Iterator[str]:
    """Of one arm against its control, on mined tasks."""
    if results.rehearsal or not results.mined or len(results.comparisons) != 1 or results.parts:
        return
    [found] = results.comparisons
    if not found.ci:
        return
    # Tasks that both arms fail narrow the interval, and could not have shown a loss.
    is_informative = not found.rests_on_floor and found.at_floor < found.tasks
    if is_informative:
        graded = " on the trials that were graded" if found.missing else ""
        yield f"Ruled out for the pass rate{graded}, at 95%: {_ruled_out(*found.ci)}."
    added = layer_tokens(results, found.arm) - layer_tokens(results, found.control)
    costs = [f"{added:+,} tokens in each request"] if results.layers else []
    costs += [
        f"{effect(each)} the {noun} ({interval(each)})"
        for each in results.other_comparisons
        if (noun := {"cost": "dollars", "seconds": "time"}.get(each.outcome)) and each.ratio
    ]
    if costs:
        yield f"What {found.arm} costs against {found.control}: {'; '.join(costs)}."
    if found.verdict == "inconclusive" and is_informative:
        repeats, each = usual_repeats(results), trial_cost(results)
        question = pilot_question(results) or PowerQuestion(assumed_sd(repeats))
        tasks = max(MORE_TASKS * found.tasks, 5 * fewest_tasks(1))
        price = f" (about {dollars(2 * tasks * repeats * each)})" if each else ""
        yield (
            f"What more would settle: {tasks} tasks{price} would find a difference of about "
            f"{question.smallest_delta(tasks) or 100} points 4 times in 5."
        )


def _ruled_out(low: float, high: float) -> str:
    gain = f"a gain of more than {high:.1f} points" if high > 0 else "any gain"
    loss = f"a loss of more than {-low:.1f} points" if low < 0 else "any loss"
    ruled_out = [words for words, end in ((gain, high), (loss, -low)) if end < 100]
    return ", and ".join(ruled_out) or "nothing"


def guess_trial_cost(
    config: StudyConfig, model: str | None, tokens: int
) -> tuple[float, str] | None:
    """At the model's price, and with the mean of the arms' tokens. None without a price."""
    agent = AGENTS[config.agent.kind]
    model = model or (agent.usual_model if isinstance(agent, Rehearsable) else None)
    if not model:
        return None
    cost = usual_trial_cost(agent.providers, model, config.prices, tokens)
    return (cost, model) if cost else None


def outlook(
    tasks: int,
    arms: int,
    repeats: int,
    guess: tuple[float, str] | None,
    budget: float | None,
    parts: int = 0,
) -> str:
    """What a real run would cost and could detect."""
    if guess and budget:
        blocks = max(int(budget / guess[0] / arms), 1)
        tasks, repeats = min(tasks, blocks), min(max(blocks // tasks, 1), repeats)
    trials = tasks * arms * repeats
    fewest = fewest_tasks(parts or 1)
    start = (
        f"The budget may cover {counted(tasks, 'task')}"
        if guess and budget
        else f"A real run has {counted(tasks, 'task')}"
    )
    size = f"{start} x {arms} arms x {counted(repeats, 'repeat')}: {trials:,} trials."
    if guess:
        size += (
            f" That is about {dollars(trials * guess[0])} with {guess[1]}, on a guess of "
            f"{USUAL_REQUESTS} requests and {dollars(guess[0])} a trial."
        )
    question = PowerQuestion(assumed_sd(repeats * arms // 2), comparisons=parts or 1)
    if tasks < fewest or not (smallest := question.smallest_delta(tasks)):
        return f"{size} That is too few: a verdict takes {max(fewest, tasks + 1)} tasks or more."
    return (
        f"{size} It would find a difference of about {smallest} points of pass rate 4 times in 5."
    )
