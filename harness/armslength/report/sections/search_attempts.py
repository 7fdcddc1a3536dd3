"""A search's attempts and policies, and anyone's, in words, tables and charts."""

from collections.abc import Iterator
from itertools import accumulate

from armslength.analysis.policies import Iteration, Policy, Share, kept_by
from armslength.report.charts import WIDTH, Axis, round_ticks
from armslength.report.numbers import counted, dollars, figure
from armslength.report.sharing import templates
from armslength.report.tabular import Cell, Table, tabulate
from armslength.results.figures import Interval
from armslength.results.records import Results
from armslength.results.search_records import SearchAttempt

OPTIMISTIC = (
    "Development scores are optimistic: the author tuned on those tasks, and the best of several "
    "noisy scores is too high."
)


def _policy_name(policy: str, patience: int) -> str:
    names = {"first": "first valid", "best": "best so far", "patience": f"patience {patience}"}
    return names.get(policy, policy)


def _status(attempt: SearchAttempt, chosen: int | None) -> Cell:
    word = "start" if not attempt.attempt else "chosen" if attempt.attempt == chosen else ""
    return Cell(word or attempt.status, (attempt.reason or "").partition("\n")[0][:60])


def search_tables(results: Results) -> Iterator[Table]:
    if not (search := results.search):
        return
    yield tabulate(
        "Attempts",
        OPTIMISTIC,
        [search.baseline, *results.attempts],
        {
            "Attempt": lambda each: str(each.attempt),
            "Status": lambda each: _status(each, search.chosen),
            "Development score (optimistic)": lambda each: figure(each.score),
            "Cost": lambda each: dollars(each.cost_usd) if search.budget_usd else "",
            "Time": lambda each: figure(each.seconds, "s"),
        },
        words=2,
    )
    if scored := [each for each in results.attempts if each.score is not None]:
        kept = kept_by([each.score or 0 for each in scored], search.patience)
        yield tabulate(
            "Policies",
            "The attempt that each rule would have kept. Only the chosen one met the held-out "
            "tasks, and on development scores no rule can beat the best so far.",
            [(policy, scored[place]) for policy, place in kept.items()],
            {
                "Policy": lambda each: _policy_name(each[0], search.patience),
                "Keeps attempt": lambda each: str(each[1].attempt),
                "Development score (optimistic)": lambda each: figure(each[1].score),
            },
        )


def search_caveats(results: Results) -> Iterator[str]:
    if not (search := results.search):
        return
    how = "the author submitted" if search.was_submitted else "was the best, as none was submitted"
    yield (
        f"The final evaluation has {counted(len(search.held_out), 'held-out task')}, for attempt "
        f"{search.chosen} of {len(results.attempts)}, which {how}. {OPTIMISTIC}"
    )
    if not search.author_model and search.author != "command":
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
    if not (search := results.search):
        return
    attempts = [search.baseline, *results.attempts]
    places: dict[str, list[float]] = {"attempt": [each.attempt for each in attempts]}
    if (spent := list(accumulate(each.cost_usd for each in attempts)))[-1]:
        places["cost of the attempts so far"] = spent
    for label, values in places.items():
        is_cost = label != "attempt"
        ticks = [
            t for t in round_ticks(0, max(values[-1], 0 if is_cost else 5)) if is_cost or t % 1 == 0
        ]
        yield templates.get_template("search.svg").render(
            width=WIDTH,
            label=label,
            points=[
                (x, each)
                for x, each in zip(values, attempts, strict=True)
                if each.score is not None
            ],
            chosen=search.chosen,
            across=Axis({t: f"{'$' * is_cost}{t:g}" for t in ticks}, 48, WIDTH - 28),
            up=Axis({score: str(score) for score in range(0, 101, 25)}, 236, 52),
            rehearsal=results.rehearsal,
        )


def _with_interval(value: float, ci: Interval | None, sign: str = "") -> str:
    return f"{value:{sign}.4g}" + (f" ({ci[0]:{sign}.4g} to {ci[1]:{sign}.4g})" if ci else "")


def _share(share: Share, noun: str) -> str:
    ci = f" (95% interval {share.ci[0]:.0f}% to {share.ci[1]:.0f}%)" if share.ci else ""
    return f"{share.count} of {counted(share.of, noun)}{ci}"


def describe_iteration(found: Iteration) -> tuple[list[str], Table]:
    def gain(policy: Policy) -> str:
        return "" if policy.policy == "first" else _with_interval(policy.gain, policy.gain_ci, "+")

    lines = [
        "By score, iteration beat the first valid attempt in "
        f"{_share(found.beat_first, 'setting')}.",
        "Of those that went on past their peak, the last attempt fell below it in "
        f"{_share(found.ended_below_peak, 'setting')}.",
    ]
    if left_out := found.without_valid_attempt:
        lines.append(f"Left out, with no valid attempt: {', '.join(left_out)}.")
    note = (
        "The policies chose by score, and are judged on held_out."
        if found.judged_on == "held_out"
        else "These means are optimistic: each policy is judged on the scores that it chose by. "
        "Noise alone makes a later attempt beat the first. Add a held_out column."
    )
    columns = {
        "Policy": lambda each: _policy_name(each.policy, found.patience),
        "Mean (95% interval)": lambda each: _with_interval(each.mean, each.ci),
        "Gain over the first": gain,
    }
    return lines, tabulate("Policies", note, found.policies, columns)
