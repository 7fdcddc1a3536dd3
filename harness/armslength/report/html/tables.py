"""The page's tables, as text. Every figure comes from the analysed results."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from armslength.metrics.table import metric_named
from armslength.report.charts import rate_label, verdict_label
from armslength.report.numbers import UNKNOWN, counted, dollars, effect, figure, interval, p_value
from armslength.report.sections.verdicts import claim_sentence
from armslength.results.figures import ArmSummary, ClaimTest, Comparison, Rate
from armslength.results.records import PartDelivery, Results

Item = TypeVar("Item")


class Cell(NamedTuple):
    text: str
    below: str = ""
    tone: str = ""


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    words: int = 1  # how many of the first columns are words, and not figures


def tabulate(
    title: str,
    note: str,
    items: Sequence[Item],
    columns: Mapping[str, Callable[[Item], Cell | str]],
    words: int = 1,
) -> Table:
    """Without the columns that say nothing."""
    filled: dict[str, list[Cell]] = {}
    for heading, column in columns.items():
        cells = [Cell(c) if isinstance(c, str) else c for c in map(column, items)]
        if len(filled) < words or any(cell.text not in (UNKNOWN, "") for cell in cells):
            filled[heading] = cells
    return Table(title, note, list(filled), list(zip(*filled.values(), strict=True)), words)


def _share(rate: float | None, passed: int, total: int) -> Cell:
    return Cell(figure(rate, "%"), f"{passed:,} of {total:,}" if total else "")


def _arms(results: Results) -> Table:
    floors = results.partly_metered
    roles = {"placebo": "placebo", "aa": "copy of the control"}

    def name(arm: ArmSummary) -> Cell:
        role = roles.get(results.generated.get(arm.arm, ""), "")
        return Cell(arm.arm, "control" if arm.arm == results.control else role)

    def missing(arm: ArmSummary) -> Cell:
        counts = {"error": arm.errors, "void": arm.void, "absent": arm.absent}
        counts["not run"] = arm.missing - sum(counts.values())
        return Cell(f"{arm.missing:,}", ", ".join(f"{n} {why}" for why, n in counts.items() if n))

    def cost(arm: ArmSummary) -> Cell:
        known = "at least " if arm.arm in floors and arm.cost_usd is not None else ""
        each = "" if arm.trial_cost_usd is None else f"{dollars(arm.trial_cost_usd)} a trial"
        return Cell(known + dollars(arm.cost_usd), each)

    return tabulate(
        "Arms",
        "Rates and scores are of graded trials. The total cost is of all trials; a trial's is the "
        "mean of the graded ones, without attempts lost to outages. Bounds are the oracle's pass "
        "rate if all missing trials failed, and if all passed. A task that an arm lacks is one "
        "absent trial. Robustness also scores process evidence, so it is no measure of "
        "correctness.",
        results.arms,
        {
            "Arm": name,
            "Oracle pass": lambda a: _share(a.oracle_rate, a.oracle_passed, a.oracle_graded),
            "Robustness": lambda arm: figure(arm.robustness),
            "Arm-neutral": lambda arm: figure(arm.neutral_robustness),
            "Partial credit": lambda arm: figure(arm.score),
            "Public pass": lambda a: _share(a.public_rate, a.public_passed, a.public_graded),
            "Leak-free": lambda a: (
                "" if a.leak_free is None else f"{a.leak_free:,} of {a.graded:,}"
            ),
            "Missing": missing,
            "Bounds": lambda arm: " to ".join(figure(end, "%") for end in arm.oracle_bounds or ()),
            "Notional cost" if results.notional else "Cost": cost,
            "Median time": lambda arm: figure(arm.median_seconds, " s"),
        },
    )


def _rate(rate: Rate | None) -> Cell:
    if not rate:
        return Cell(UNKNOWN)
    ends = " to ".join(map(figure, rate.ci))
    return Cell(figure(rate.rate, "%"), f"{ends}, {counted(rate.tasks, 'task')}")


def _averages(results: Results) -> Table:
    arms = results.arms
    rows = [
        [Cell("Micro", "mean over tasks"), *(_rate(arm.micro) for arm in arms)],
        [Cell("Macro", "mean over suites"), *(_rate(arm.macro) for arm in arms)],
    ]
    for suite in sorted({suite for arm in arms for suite in arm.suites}):
        rows.append([Cell(suite, "suite"), *(_rate(arm.suites.get(suite)) for arm in arms)])
    return Table(
        f"{rate_label(results).capitalize()} by suite",
        "Each task has one vote. Under each rate is its 95% interval. To compare arms, read the "
        "paired comparisons, not whether these intervals overlap.",
        ["Average", *(arm.arm for arm in arms)],
        rows if any(arm.micro for arm in arms) else [],
    )


def _repeats(results: Results) -> Table:
    rows = []
    for by_arm in zip(*(arm.pass_k for arm in results.arms), strict=True):
        if any(each.tasks for each in by_arm):
            k = by_arm[0].k
            some = [Cell(figure(e.pass_at_k, "%"), counted(e.tasks, "task")) for e in by_arm]
            every = [Cell(figure(e.pass_all_k, "%"), counted(e.tasks, "task")) for e in by_arm]
            rows += [[Cell(f"pass@{k}"), *some], [Cell(f"pass^{k}"), *every]][: 1 + (k > 1)]
    return Table(
        "Repeats",
        "pass@k: at least one of k repeats passes. pass^k: all k pass. Each is over the tasks "
        "with k graded repeats.",
        ["Measure", *(arm.arm for arm in results.arms)],
        rows,
    )


def _verdict(found: Comparison) -> Cell:
    word, tone = verdict_label(found)
    if found.rests_on_floor:
        return Cell(word, "tasks that both arms fail show nothing", tone)
    return Cell(word, "missing trials could overturn a verdict" if found.withheld else "", tone)


def _comparisons(results: Results) -> Table:
    every = [*results.part_effects, *results.comparisons, *results.other_comparisons]
    found = sorted(every, key=lambda c: not c.primary)
    return tabulate(
        "Comparisons",
        "Paired by task. An effect is in points, or a ratio. Only the primary outcome answers the "
        "study's question; Holm's correction spans arms, not outcomes. Bounds are the least and "
        "the most that missing trials could make the effect. A ratio's sign-flip p is raised to "
        "what its interval implies."
        + (" The sign test makes no allowance for the looks." if results.looks else ""),
        found,
        {
            "Outcome": lambda c: Cell(
                metric_named(c.outcome).label, "primary" if c.primary else "secondary"
            ),
            "Arm": lambda c: Cell(c.arm, f"against {c.control}"),
            "Verdict": lambda c: "" if results.rehearsal else _verdict(c),
            "Tasks": lambda c: Cell(
                f"{c.tasks:,}", f"{len(c.unpaired):,} not paired" if c.unpaired else ""
            ),
            "Effect, 95% interval": lambda c: Cell(effect(c), interval(c) if c.ci else ""),
            "Sign-flip p": lambda c: Cell(p_value(c.p), "" if c.exact else "Monte Carlo"),
            "Sign test p": lambda c: Cell(p_value(c.p_sign), f"{c.higher} up, {c.lower} down"),
            "Holm p": lambda c: p_value(c.p_holm),
            "Bounds": lambda c: interval(c, "bounds") if c.bounds else "",
        },
        words=3 - results.rehearsal,
    )


def _claim(results: Results) -> Table:
    def pair(index: int) -> Callable[[ClaimTest], Cell]:
        def cell(test: ClaimTest) -> Cell:
            found = test.pairs[index]
            return Cell(f"{effect(found)} ({interval(found)})", f"Holm p {p_value(found.p_holm)}")

        return cell

    def outcome(test: ClaimTest) -> Cell:
        if not test.holds:
            return Cell("" if test.holds is None else "not shown", tone="inconclusive")
        if test.about_correctness:
            return Cell("holds", tone="helps")
        return Cell("holds on evidence", "no finding about correctness", "evidence")

    pairs = results.claim[0].pairs if results.claim else []
    return tabulate(
        "The claim",
        f"{claim_sentence(results)} It holds only where every pair is shown to differ in that "
        "order: by Holm p and by its interval, whatever any missing trials were. Weights are for "
        "oracle, public tests, integrity, route and regression tests.",
        results.claim,
        {
            "Scoring": lambda test: Cell(
                "raw pass" if test.measure == "raw" else test.measure,
                " / ".join(f"{points:g}" for _, points in test.weights),
            ),
            "Means": lambda test: Cell(
                ", ".join(figure(test.means[arm]) for arm in results.analysis.claim),
                "in the claim's order",
            ),
            **{f"{c.arm} minus {c.control}": pair(index) for index, c in enumerate(pairs)},
            "Claim": outcome,
        },
    )


def _layer(arm: str, parts: list[PartDelivery]) -> Table:
    total = sum(part.tokens for part in parts)
    return tabulate(
        arm,
        f"about {total:,} tokens in each request" if parts else "no layer",
        sorted(parts, key=lambda part: (not part.problem, -part.tokens, part.name)),
        {
            "Part": lambda part: Cell(part.name, part.problem or ""),
            "Kind": lambda part: part.kind,
            "State": lambda part: Cell(part.state.replace("_", " "), "accepted" * part.accepted),
            "Tokens": lambda part: f"{part.tokens:,}",
        },
        words=3,
    )


def layer_tables(results: Results) -> list[Table]:
    return [_layer(arm, parts) for arm, parts in results.layers.items()]


def figure_tables(results: Results) -> Iterator[Table]:
    made = (make(results) for make in (_arms, _comparisons, _claim, _averages, _repeats))
    return (table for table in made if table.rows)


def run_table(results: Results) -> Table:
    return tabulate(
        "Runs",
        "",
        results.runs,
        {
            "Run": lambda entry: entry.run,
            "Started": lambda e: f"{e.started:%Y-%m-%d %H:%M %Z}" if e.started else "",
            "Study": lambda e: ("frozen" if e.frozen else "not frozen") if e.started else "",
            "Graded": lambda entry: f"{entry.graded:,} of {entry.trials:,}",
            "Notional cost" if results.notional else "Cost": lambda entry: dollars(entry.cost_usd),
        },
    )
