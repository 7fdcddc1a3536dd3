"""A run's summary in a terminal. Names and reasons are text, never markup or controls."""

import textwrap
from collections import Counter
from collections.abc import Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.table import Table as RichTable
from rich.text import Text

from armslength.analysis.policies import Iteration
from armslength.report.numbers import counted, dollars
from armslength.report.sections.search_attempts import describe_iteration
from armslength.report.suggested_commands import SuggestedCommand
from armslength.report.summary import Summary
from armslength.report.tabular import Table
from armslength.results.design import Preregistration
from armslength.results.trial_records import PartDelivery, Trial

MAX_PARTS = 12
COLUMN_GAP = 2
REMARK_WIDTH = 26  # that a long name leaves for its verdict
MIN_WORDS = 8  # columns for a name and its verdict, however narrow the terminal


def plain(text: str) -> str:
    """With each control character written as its escape."""
    return "".join(map(_visible, text))


def _visible(character: str) -> str:
    if character.isprintable() or character == "\n":
        return character
    return ascii(character)[1:-1]


def say(console: Console, text: str, style: str = "", wrap: bool = False) -> None:
    """In a log, a message stays on one line unless it is prose to `wrap`."""
    console.print(Text(plain(text), style), soft_wrap=not (wrap or console.is_terminal))


def describe(trial: Trial) -> str:
    """Its verdict in a few words."""
    if trial.status != "graded":
        return f"{trial.status}: {trial.reason}"
    if trial.oracle_pass is None and trial.public_pass is None:
        return "done"  # its time or its flags could tell a judge whose an output is
    facts = []
    for tests, passed in (("public", trial.public_pass), ("oracle", trial.oracle_pass)):
        if passed is not None:
            facts.append(f"{tests} {'pass' if passed else 'fail'}")
    if trial.score and trial.score < 1:
        facts.append(f"score {trial.score:.2f}")
    facts.append(f"{trial.seconds or 0:.1f} s")
    if trial.reused:
        facts.append("reused")
    elif trial.cost_usd:
        facts.append(dollars(trial.cost_usd))
    return ", ".join([*facts, *trial.flags])


def describe_rehearsed(trial: Trial) -> str:
    """Without its grade, which the script chose, and so says nothing."""
    if trial.status != "graded" or trial.oracle_pass is None:
        return describe(trial)
    flags = [flag for flag in trial.flags if flag != "false_completion"]  # of a wrong fix
    return ", ".join([f"ran in {trial.seconds or 0:.1f} s", *flags])


def describe_layer(arm: str, parts: list[PartDelivery]) -> list[str]:
    if not parts:
        return [f"{arm}: no layer"]
    total = sum(part.tokens for part in parts)
    lines = [f"{arm}: about {total:,} tokens in each request"]
    shown = sorted(parts, key=lambda part: (-part.tokens, part.state == "not_exercised", part.name))
    shown.sort(key=lambda part: (not part.problem, part.kind not in ("plugin", "mcp", "hook")))
    for part in shown[:MAX_PARTS]:
        lines.append(f"  {part.tokens:>6,}  {part.state.replace('_', ' '):14}{part.name}")
    if len(parts) > MAX_PARTS:
        states = Counter(part.state.replace("_", " ") for part in shown[MAX_PARTS:])
        counts = ", ".join(f"{count} {state}" for state, count in states.most_common())
        lines.append(f"  and {len(parts) - MAX_PARTS} more: {counts}")
    return lines


def describe_preregistration(promised: Preregistration, is_new: bool) -> str:
    analysis = promised.analysis
    facts = [
        counted(len(promised.hashes.tasks), "task"),
        counted(len(promised.hashes.arms), "arm"),
        f"primary outcome {analysis.primary}",
        f"margin {analysis.margin:g}",
    ]
    if analysis.claim:
        facts.append(f"claim {' < '.join(analysis.claim)}")
    start = "Preregistered" if is_new else f"Kept the plan of {promised.registered:%Y-%m-%d}"
    return (
        f"{start}: {', '.join(facts)}. "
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
        drawn = _borderless_table()
        for column in columns:
            heading = Text(plain(table.headings[column]))
            if column < table.words:
                drawn.add_column(heading, overflow="fold")
            else:
                heading = _wrapped(table.headings[column], _column_width(table, column))
                drawn.add_column(heading, justify="right", no_wrap=True)
        for row in table.rows:
            drawn.add_row(*(Text(plain(row[column].inline)) for column in columns))
        if number:
            console.print()
        console.print(drawn)


def show_changes(console: Console, table: Table) -> None:
    """Names, two figures and any remark. A name's further lines are indented, to mark its row."""
    figures = [min(_column_width(table, column), console.width // 4) for column in (1, 2)]
    room = max(console.width - sum(figures) - COLUMN_GAP * (len(table.headings) - 1), MIN_WORDS)
    remark = min(_column_width(table, 3), room) if table.ends_in_words else 0
    name = max(_column_width(table, 0), cell_len(plain(table.title)))
    name = min(name, room - min(remark, REMARK_WIDTH, room // 2))
    widths = [name, *figures, room - name]
    drawn = _borderless_table()
    for column, heading in enumerate(table.headings):
        side: JustifyMethod = "left" if table.is_words(column) else "right"
        drawn.add_column(_wrapped(heading, widths[column]), justify=side, overflow="fold")
    for row in table.rows:
        cells = zip(row, widths, strict=False)
        drawn.add_row(*(_wrapped(cell.inline, width, "  ") for cell, width in cells))
    console.print(drawn)


def _wrapped(text: str, width: int, indent: str = "") -> Text:
    lines = textwrap.wrap(plain(text), width, subsequent_indent=indent, break_on_hyphens=False)
    return Text("\n".join(lines))


def _borderless_table() -> RichTable:
    return RichTable(box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1), pad_edge=False, show_edge=False)


def show_iteration(console: Console, found: Iteration) -> None:
    lines, policies = describe_iteration(found)
    say(console, "\n".join(lines), wrap=True)
    console.print()
    show_table(console, policies)
    console.print()
    say(console, policies.note, "yellow", wrap=True)


def show_summary(console: Console, summary: Summary, notes: Sequence[str] = ()) -> None:
    """`notes` are what the command has to add."""
    show_findings(console, summary)
    if notes:
        console.print()
        show_notes(console, notes)
    console.print()
    if summary.tip:
        _show_command(console, summary.tip)
        console.print()
    step = summary.next_step
    say(console, f"Next: {step.advice}", "bold", wrap=True)
    _show_command(console, step.command)


def _show_command(console: Console, command: SuggestedCommand) -> None:
    say(console, f"{command.purpose}:", wrap=True)
    # Never wrapped, so that it can be pasted.
    console.print(Text(f"  {plain(command.line)}", "cyan"), soft_wrap=True)


def show_notes(console: Console, notes: Sequence[str]) -> None:
    for note in notes:
        say(console, note, "bold", wrap=True)


def show_findings(console: Console, summary: Summary) -> None:
    """All of a summary but its next step."""
    say(console, summary.title, "dim", wrap=True)
    for answer in summary.answers:
        console.print()
        say(console, f"{answer.headline}.", "bold", wrap=True)
        if answer.detail:
            say(console, answer.detail, wrap=True)
    for caveat in summary.grave_caveats:
        say(console, caveat.text, "bold yellow", wrap=True)
    for tables, show in ((summary.tables, show_table), (summary.changes, show_changes)):
        for table in tables:
            console.print()
            show(console, table)
            if table.note:
                say(console, table.note, "dim", wrap=True)
    if summary.findings:
        console.print()
    for line in summary.findings:
        say(console, line, wrap=True)
    if summary.caveats:
        console.print("\nKeep in mind:", style="yellow")
    for caveat in summary.caveats:
        _show_item(console, "- ", caveat.text)
        for detail in caveat.details:
            _show_item(console, "    ", detail)


def _show_item(console: Console, bullet: str, text: str) -> None:
    """Its further lines start under its first word."""
    lines = Text(plain(text)).wrap(console, max(console.width - len(bullet), 1))
    for line in lines:
        console.print(Text(bullet + line.plain.rstrip(), "yellow"), soft_wrap=True)
        bullet = " " * len(bullet)
