"""A run's summary as a table. Names and reasons are shown as text, never as markup or controls."""

from collections import Counter

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from armslength.study.records import Results, Trial

REHEARSAL = (
    "REHEARSAL: a script stood in for the model. These numbers show that the study runs, "
    "and are no evidence about any arm. Add --model for a real run."
)
MAX_REASONS = 5


def plain(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(console: Console, text: str, style: str = "") -> None:
    console.print(Text(plain(text), style), soft_wrap=True)


def describe(trial: Trial) -> str:
    """Its verdict in a few words."""
    if trial.status != "graded":
        return f"{trial.status}: {trial.reason}"
    words = {True: "pass", False: "fail", None: "none"}
    verdicts = f"public {words[trial.public_pass]}, oracle {words[trial.oracle_pass]}"
    return ", ".join([verdicts, f"{trial.seconds or 0:.1f} s", *trial.flags])


def _share(passed: int, total: int) -> str:
    return f"{100 * passed / total:.1f}% ({passed}/{total})" if total else "n/a"


def show_summary(console: Console, results: Results) -> None:
    title = f"{'Rehearsal' if results.rehearsal else 'Run'} {results.run}"
    if setup := results.setup:
        parts = (setup.agent_build or "a command agent", setup.model, setup.engine)
        title += f" ({', '.join(filter(None, parts))})"
    say(console, title, "bold")
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    table.add_column("Arm", overflow="fold")
    for heading in ("Public pass", "Oracle pass", f"pass^{results.repeats}", "Median"):
        table.add_column(heading, justify="right", overflow="fold")
    for arm in results.arms:
        table.add_row(
            Text(plain(arm.arm)),
            _share(arm.public_passed, arm.public_graded),
            _share(arm.oracle_passed, arm.oracle_graded),
            _share(arm.pass_k_passed, arm.pass_k_tasks),
            "n/a" if arm.median_seconds is None else f"{arm.median_seconds:.1f} s",
        )
    console.print(table, width=None if console.is_terminal else 200, crop=False)
    for line in _caveats(results):
        say(console, line, "yellow")


def _caveats(results: Results) -> list[str]:
    lines = []
    for arm in results.arms:
        own = [trial for trial in results.trials if trial.arm == arm.arm]
        flags = Counter(flag for trial in own for flag in trial.flags)
        if flags:
            counts = ", ".join(f"{count} {flag}" for flag, count in sorted(flags.items()))
            lines.append(f"{arm.arm}: {counts}. Graded trials count, flagged or not.")
        if missing := [f"{n} {s}" for n, s in ((arm.errors, "error"), (arm.void, "void")) if n]:
            lines.append(f"{arm.arm}: {' and '.join(missing)}, left out of its rates.")
    reasons = Counter(trial.reason for trial in results.trials if trial.status != "graded")
    lines += [f"  {n} x {reason}" for reason, n in reasons.most_common(MAX_REASONS) if reason]
    if results.planned and len(results.trials) < results.planned:
        ended = f"{len(results.trials)} of {results.planned} trials ended"
        lines.append(f"Incomplete: {ended}, so the arms may not cover the same tasks.")
    if results.stopped:
        lines.append(f"The run stopped because {results.stopped}.")
    lines += [f"Unsound task: {warning}" for warning in results.warnings]
    return [*lines, REHEARSAL] if results.rehearsal else lines
