"""A run's summary as a table. Names and reasons are shown as text, never as markup or controls."""

import textwrap

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from armslength.analysis.policies import Iteration
from armslength.report.numbers import counted, dollars
from armslength.report.sections.advice import next_step
from armslength.report.sections.caveats import caveats
from armslength.report.sections.planted import planted_tables
from armslength.report.sections.searched import describe_iteration, search_tables
from armslength.report.sections.verdicts import findings, title
from armslength.report.sections.worth import worth
from armslength.report.tables.arm_tables import arms_table
from armslength.report.tabular import Table
from armslength.results.design import Preregistration
from armslength.results.records import PartDelivery, Results, Trial

MAX_PARTS = 12
COLUMN_GAP = 2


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


def _column_width(table: Table, column: int) -> int:
    """Its heading may wrap between words."""
    texts = [row[column].inline for row in table.rows] + table.headings[column].split()
    return max(cell_len(plain(text)) for text in texts)


def _column_groups(table: Table, width: int) -> list[list[int]]:
    """Columns that fit side by side. Each group starts with the columns of words."""
    words = list(range(table.words))
    words_width = sum(_column_width(table, column) + COLUMN_GAP for column in words)
    room = width - min(words_width, width // 3)  # long names fold
    groups = [list(words)]
    used = 0
    for column in range(table.words, len(table.headings)):
        needed = _column_width(table, column) + COLUMN_GAP
        if used and used + needed > room:
            groups.append(list(words))
            used = 0
        groups[-1].append(column)
        used += needed
    return groups


def show_table(console: Console, table: Table) -> None:
    """No figure is cut or folded: columns that do not fit go in a further table below."""
    for number, columns in enumerate(_column_groups(table, console.width)):
        drawn = RichTable(
            box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1), pad_edge=False, show_edge=False
        )
        for column in columns:
            heading = Text(plain(table.headings[column]))
            if column < table.words:
                drawn.add_column(heading, overflow="fold")
            else:
                lines = textwrap.wrap(heading.plain, _column_width(table, column))
                drawn.add_column(Text("\n".join(lines)), justify="right", no_wrap=True)
        for row in table.rows:
            drawn.add_row(*(Text(plain(row[column].inline)) for column in columns))
        if number:
            console.print()
        console.print(drawn)


def show_iteration(console: Console, found: Iteration) -> None:
    lines, policies = describe_iteration(found)
    say(console, "\n".join(lines), wrap=True)
    console.print()
    show_table(console, policies)
    console.print()
    say(console, policies.note, "yellow", wrap=True)


def show_summary(console: Console, results: Results) -> None:
    say(console, title(results), "bold", wrap=True)
    if (results.counted or not (results.triggers or results.is_excluded)) and not results.parts:
        arms = arms_table(results, is_brief=True)
        show_table(console, arms)
        if arms.note:
            say(console, arms.note, "dim", wrap=True)
    for figures in (
        *planted_tables(results)[:2],
        *search_tables(results),
    ):  # each bug is left to the page
        console.print()
        show_table(console, figures)
    for lines, style in (([*findings(results), *worth(results)], ""), (caveats(results), "yellow")):
        for number, line in enumerate(lines):
            say(console, ("\n" if number == 0 or not style else "") + line, style, wrap=True)
    say(console, f"\nNext: {next_step(results)}", "bold", wrap=True)
