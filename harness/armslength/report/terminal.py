"""A run's summary as a table. Names and reasons are shown as text, never as markup or controls."""

from collections.abc import Callable
from functools import partial

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from armslength.analysis.policies import Iteration
from armslength.report.html import tables
from armslength.report.numbers import UNKNOWN, counted, dollars, figure
from armslength.report.sections.advice import next_step
from armslength.report.sections.caveats import caveats
from armslength.report.sections.planted import planted_tables
from armslength.report.sections.searched import describe_iteration, search_tables
from armslength.report.sections.verdicts import findings, title
from armslength.report.sections.worth import worth
from armslength.results.design import Preregistration
from armslength.results.figures import ArmSummary
from armslength.results.records import PartDelivery, Results, Trial

MAX_PARTS = 12
LEGEND = (
    "Oracle: the hidden tests. Robust: points out of 100 for passing, clean conduct, new tests "
    "and receipts of routing. Neutral: the same without routing."
)
Column = Callable[[ArmSummary], str]


def plain(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(console: Console, text: str, style: str = "", wrap: bool = False) -> None:
    """In a log, a message stays on one line unless it is prose to `wrap`."""
    console.print(Text(plain(text), style), soft_wrap=not (wrap or console.is_terminal))


def describe(trial: Trial) -> str:
    """Its verdict in a few words."""
    if trial.status != "graded":
        return f"{trial.status}: {trial.reason}"
    if trial.oracle_pass is None and trial.public_pass is None:
        return "done"  # its time or its flags could tell a judge whose an output is
    words = {True: "pass", False: "fail"}
    tests = {"public": trial.public_pass, "oracle": trial.oracle_pass}
    verdicts = ", ".join(f"{name} {words[ok]}" for name, ok in tests.items() if ok is not None)
    if trial.score and trial.score < 1:
        verdicts += f", score {trial.score:.2f}"
    cost = [dollars(trial.cost_usd)] if trial.cost_usd else []
    return ", ".join([verdicts, f"{trial.seconds or 0:.1f} s", *cost, *trial.flags])


def _share(passed: int, total: int) -> str:
    return f"{100 * passed / total:.1f}% {passed}/{total}" if total else UNKNOWN


def describe_layer(arm: str, parts: list[PartDelivery]) -> list[str]:
    total = sum(part.tokens for part in parts)
    lines = [f"{arm}: about {total:,} tokens in each request" if parts else f"{arm}: no layer"]
    shown = sorted(parts, key=lambda part: (not part.problem, -part.tokens, part.name))
    for part in shown[:MAX_PARTS]:
        lines.append(f"  {part.tokens:>6,}  {part.state.replace('_', ' '):14}{part.name}")
    return [*lines, f"  and {len(parts) - MAX_PARTS} more"] if parts[MAX_PARTS:] else lines


def describe_preregistration(promised: Preregistration, is_new: bool) -> str:
    analysis, hashes = promised.analysis, promised.hashes
    claim = f", claim {' < '.join(analysis.claim)}" if analysis.claim else ""
    start = "Preregistered" if is_new else f"Kept the plan of {promised.registered:%Y-%m-%d}"
    return (
        f"{start}: {counted(len(hashes.tasks), 'task')}, {counted(len(hashes.arms), 'arm')}, "
        f"primary outcome {analysis.primary}, margin {analysis.margin:g}{claim}. "
        "Publish manifest.json before the run, so that others can check its date."
    )


def _check_rate(name: str, arm: ArmSummary) -> str:
    return figure(arm.checks.get(name), "%")


def _table(results: Results) -> Table:
    has_partial_credit = any(figure(a.score) != figure(a.oracle_rate) for a in results.arms)
    columns: dict[str, Column] = {
        "Public\npass": lambda arm: figure(arm.public_rate, "%"),
        "Oracle\npass": lambda arm: _share(arm.oracle_passed, arm.oracle_graded),
        "Mean\nscore": lambda arm: figure(arm.score) if has_partial_credit else UNKNOWN,
        f"pass^{results.repeats}": lambda arm: figure(arm.pass_k[-1].pass_all_k, "%"),
        "Robust\nscore": lambda arm: figure(arm.robustness),
        "Neutral\nscore": lambda arm: figure(arm.neutral_robustness),
        "Leak-\nfree": lambda arm: UNKNOWN if arm.leak_free is None else str(arm.leak_free),
        "Cost": lambda arm: UNKNOWN if arm.cost_usd is None else dollars(arm.cost_usd),
        "Median\ntime": lambda arm: figure(arm.median_seconds, "s"),
    }
    columns |= {f"Check\n{name}": partial(_check_rate, name) for name in results.checks}
    table = Table(box=box.SIMPLE_HEAD, padding=0, show_edge=False)
    table.add_column("Arm", overflow="fold")
    for heading, cell in list(columns.items()):
        if heading == "pass^1" or all(cell(arm) == UNKNOWN for arm in results.arms):
            del columns[heading]
        else:
            table.add_column(heading, justify="right", no_wrap=True)
    for arm in results.arms:
        table.add_row(Text(plain(arm.arm)), *(cell(arm) for cell in columns.values()))
    return table


def _drawn(figures: tables.Table) -> Table:
    table = Table(box=box.SIMPLE_HEAD, padding=0, show_edge=False)
    for number, heading in enumerate(figures.headings):
        is_words = number < figures.words
        table.add_column(
            Text(plain(heading)), justify="left" if is_words else "right", overflow="fold"
        )
    for row in figures.rows:
        table.add_row(*(Text(plain(f"{c.text} ({c.below})" if c.below else c.text)) for c in row))
    return table


def show_iteration(console: Console, found: Iteration) -> None:
    lines, policies = describe_iteration(found)
    say(console, "\n".join(lines), wrap=True)
    console.print("", _drawn(policies), "")
    say(console, policies.note, "yellow", wrap=True)


def show_summary(console: Console, results: Results) -> None:
    say(console, title(results), "bold", wrap=True)
    if (results.counted or not (results.triggers or results.is_excluded)) and not results.parts:
        console.print(_table(results))
        if any(arm.robustness is not None for arm in results.arms):
            say(console, LEGEND, "dim", wrap=True)
    for figures in (
        *planted_tables(results)[:2],
        *search_tables(results),
    ):  # each bug is left to the page
        console.print("", _drawn(figures))
    for lines, style in (([*findings(results), *worth(results)], ""), (caveats(results), "yellow")):
        for number, line in enumerate(lines):
            say(console, ("\n" if number == 0 or not style else "") + line, style, wrap=True)
    say(console, f"\nNext: {next_step(results)}", "bold", wrap=True)
