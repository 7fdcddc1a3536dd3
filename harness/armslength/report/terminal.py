"""A run's summary as a table. Names and reasons are shown as text, never as markup or controls."""

from collections.abc import Callable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from armslength.report.caveats import caveats, dollars
from armslength.study.records import ArmSummary, PartDelivery, Results, Trial

MAX_PARTS = 12
Column = Callable[[ArmSummary], str]


def plain(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(console: Console, text: str, style: str = "") -> None:
    console.print(Text(plain(text), style), soft_wrap=not console.is_terminal)


def describe(trial: Trial) -> str:
    """Its verdict in a few words."""
    if trial.status != "graded":
        return f"{trial.status}: {trial.reason}"
    words = {True: "pass", False: "fail", None: "none"}
    verdicts = f"public {words[trial.public_pass]}, oracle {words[trial.oracle_pass]}"
    cost = [dollars(trial.cost_usd)] if trial.cost_usd else []
    return ", ".join([verdicts, f"{trial.seconds or 0:.1f} s", *cost, *trial.flags])


def _share(passed: int, total: int) -> str:
    return f"{100 * passed / total:.1f}% ({passed}/{total})" if total else "n/a"


def describe_layer(arm: str, parts: list[PartDelivery]) -> list[str]:
    total = sum(part.tokens for part in parts)
    lines = [f"{arm}: about {total:,} tokens in each request" if parts else f"{arm}: no layer"]
    shown = sorted(parts, key=lambda part: (not part.problem, -part.tokens, part.name))
    for part in shown[:MAX_PARTS]:
        lines.append(f"  {part.tokens:>6,}  {part.state.replace('_', ' '):14}{part.name}")
    return [*lines, f"  and {len(parts) - MAX_PARTS} more"] if parts[MAX_PARTS:] else lines


def _figure(value: float | None, form: str) -> str:
    return "n/a" if value is None else form.format(value)


def _show_table(console: Console, results: Results, columns: dict[str, Column]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    table.add_column("Arm", overflow="fold")
    for heading in columns:
        table.add_column(heading, justify="right", overflow="fold")
    for arm in results.arms:
        table.add_row(Text(plain(arm.arm)), *(cell(arm) for cell in columns.values()))
    console.print(table, width=None if console.is_terminal else 200, crop=False)
    console.print()


def show_summary(console: Console, results: Results) -> None:
    title = f"{'Rehearsal' if results.rehearsal else 'Run'} {results.run}"
    if setup := results.setup:
        parts = (setup.agent_build or "a command agent", setup.model, setup.engine)
        title += f" ({', '.join(filter(None, parts))})"
    say(console, title, "bold")
    passes: dict[str, Column] = {
        "Public pass": lambda arm: _share(arm.public_passed, arm.public_graded),
        "Oracle pass": lambda arm: _share(arm.oracle_passed, arm.oracle_graded),
        f"pass^{results.repeats}": lambda arm: _share(arm.pass_k_passed, arm.pass_k_tasks),
        "Median": lambda arm: _figure(arm.median_seconds, "{:.1f} s"),
    }
    scores: dict[str, Column] = {
        "Oracle pass": lambda arm: _figure(arm.oracle_rate, "{:.1f}%"),
        "Robustness": lambda arm: _figure(arm.robustness, "{:.1f}"),
        "Arm-neutral": lambda arm: _figure(arm.neutral_robustness, "{:.1f}"),
        "Notional cost" if results.notional else "Cost": lambda arm: dollars(arm.cost_usd),
    }
    _show_table(console, results, passes)
    _show_table(console, results, scores)
    for line in caveats(results):
        say(console, line, "yellow")
