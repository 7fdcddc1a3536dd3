"""A search's attempts and policies, and anyone's, in words, tables and charts."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from armslength.agents import AGENTS
from armslength.analysis.policies import Iteration, Policy, Share, kept_by
from armslength.report.charts import WIDTH, Axis, round_ticks
from armslength.report.numbers import counted, dollars, figure
from armslength.report.sharing import templates
from armslength.report.tabular import Cell, Table, tabulate
from armslength.results.figures import Interval
from armslength.results.records import Results
from armslength.results.search_records import SearchAttempt

OPTIMISTIC = (
    "Development scores are optimistic: the author (the agent that wrote the layers) tuned on "
    "those tasks, and the best of several noisy scores is too high."
)
DEVELOPMENT_SCORE = "Development score (optimistic)"
MAX_REASON = 60
FEWEST_ATTEMPTS_DRAWN = 5


def _policy_name(policy: str, patience: int) -> str:
    names = {"first": "first valid", "best": "best so far", "patience": f"patience {patience}"}
    return names.get(policy, policy)


def _status(attempt: SearchAttempt, chosen: int | None) -> Cell:
    reason = (attempt.reason or "").partition("\n")[0][:MAX_REASON]
    if attempt.attempt == 0:
        return Cell("start", reason)
    if attempt.attempt == chosen:
        return Cell("chosen", reason)
    return Cell(attempt.status, reason)


def search_tables(results: Results) -> Iterator[Table]:
    search = results.search
    if not search:
        return
    yield tabulate(
        title="Attempts",
        note=OPTIMISTIC,
        items=[search.baseline, *results.attempts],
        columns={
            "Attempt": lambda each: str(each.attempt),
            "Status": lambda each: _status(each, search.chosen),
            DEVELOPMENT_SCORE: lambda each: figure(each.score),
            "Cost": lambda each: dollars(each.cost_usd) if search.budget_usd else "",
            "Time": lambda each: figure(each.seconds, "s"),
        },
        words=2,
    )
    scored = [each for each in results.attempts if each.score is not None]
    if scored:
        yield _policies_table(scored, search.patience)


def _policies_table(scored: Sequence[SearchAttempt], patience: int) -> Table:
    kept = kept_by([each.score or 0 for each in scored], patience)
    return tabulate(
        title="Policies",
        note=(
            "The attempt that each rule for stopping would have kept. Only the chosen attempt was "
            "tested on the held-out tasks. On development scores, no rule can beat the best so far."
        ),
        items=list(kept),
        columns={
            "Policy": lambda policy: _policy_name(policy, patience),
            "Keeps attempt": lambda policy: str(scored[kept[policy]].attempt),
            DEVELOPMENT_SCORE: lambda policy: figure(scored[kept[policy]].score),
        },
    )


def search_caveats(results: Results) -> Iterator[str]:
    search = results.search
    if not search:
        return
    how = "the author submitted" if search.was_submitted else "was the best, as none was submitted"
    yield (
        f"The final evaluation has {counted(len(search.held_out), 'held-out task')}, which the "
        f"author never saw. It tests attempt {search.chosen} of {len(results.attempts)}, which "
        f"{how}. The development scores are optimistic."
    )
    if not search.author_model and AGENTS[search.author].is_known:
        yield "A script stood in for the author's model."
    if search.budget_usd:
        tried = sum(each.cost_usd for each in (search.baseline, *results.attempts))
        total = None
        if results.cost_usd is not None:
            total = search.author_cost_usd + tried + results.cost_usd
        yield (
            f"The search cost {dollars(total)} of its {dollars(search.budget_usd)}: the author "
            f"{dollars(search.author_cost_usd)}, the attempts {dollars(tried)}, and the final "
            f"evaluation {dollars(results.cost_usd)}."
        )


def search_charts(results: Results) -> Iterator[str]:
    """The scores by attempt, and by cost if the attempts cost anything."""
    search = results.search
    if not search:
        return
    attempts = [search.baseline, *results.attempts]

    def chart(label: str, places: Sequence[float], ticks: dict[float, str]) -> str:
        points = zip(places, attempts, strict=True)
        return templates.get_template("search.svg").render(
            width=WIDTH,
            label=label,
            points=[(place, each) for place, each in points if each.score is not None],
            chosen=search.chosen,
            across=Axis(ticks, 48, WIDTH - 28),
            up=Axis({score: str(score) for score in range(0, 101, 25)}, 236, 52),
            rehearsal=results.rehearsal,
        )

    numbers = [each.attempt for each in attempts]
    ticks = round_ticks(0, max(numbers[-1], FEWEST_ATTEMPTS_DRAWN))
    yield chart("attempt", numbers, {tick: f"{tick:g}" for tick in ticks if tick % 1 == 0})
    spent = list(accumulate(each.cost_usd for each in attempts))
    if spent[-1]:
        ticks = round_ticks(0, spent[-1])
        yield chart("cost of the attempts so far", spent, {tick: f"${tick:g}" for tick in ticks})


def _with_interval(value: float, ci: Interval | None, sign: str = "") -> str:
    text = f"{value:{sign}.4g}"
    if ci:
        text += f" ({ci[0]:{sign}.4g} to {ci[1]:{sign}.4g})"
    return text


def _settings(share: Share) -> str:
    text = f"{share.count} of {counted(share.of, 'setting')}"
    if share.ci:
        text += f" (95% interval {share.ci[0]:.0f}% to {share.ci[1]:.0f}%)"
    return text


def describe_iteration(found: Iteration) -> tuple[list[str], Table]:
    """What `analyze` says of a table of attempts."""

    def gain(policy: Policy) -> str:
        return "" if policy.policy == "first" else _with_interval(policy.gain, policy.gain_ci, "+")

    lines = [
        f"A later attempt scored above the first valid one in {_settings(found.beat_first)}.",
        "Where the attempts went on after their best score, the last one fell below it in "
        f"{_settings(found.ended_below_peak)}.",
    ]
    if found.without_valid_attempt:
        lines.append(f"Left out, with no valid attempt: {', '.join(found.without_valid_attempt)}.")
    if found.judged_on == "held_out":
        note = "Each policy chose an attempt by its score, and is judged on its held_out score."
    else:
        note = (
            "These means are optimistic: each policy is judged on the scores that it chose by. "
            "Noise alone makes a later attempt beat the first. Add a held_out column."
        )
    columns = {
        "Policy": lambda each: _policy_name(each.policy, found.patience),
        "Mean (95% interval)": lambda each: _with_interval(each.mean, each.ci),
        "Gain over the first": gain,
    }
    return lines, tabulate("Policies", note, found.policies, columns)
