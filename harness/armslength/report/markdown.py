"""A run in Markdown, short enough for a pull request."""

import re
from collections.abc import Iterator, Sequence

from armslength.report.markup import escaped, markdown_table
from armslength.report.suggested_commands import SuggestedCommand
from armslength.report.summary import Summary, summarize
from armslength.report.tables.run_tables import delivery_table
from armslength.report.terminal import plain
from armslength.results.records import Results


def markdown_summary(results: Results, notes: Sequence[str], failures: Sequence[str]) -> str:
    """A check that ran no trial has only its failures, its layers and its notes."""
    # It is published, so it does not repeat what the user typed, which may hold a password.
    summary = summarize(results) if results.trials else None
    blocks = ["## armslength: failed" if failures else "## armslength"]
    blocks += [f"**Failed:** {escaped(failure)}" for failure in failures]
    if summary:
        blocks += _findings(summary)
    delivery = delivery_table(results)
    if delivery:
        blocks.append(markdown_table(delivery))
    blocks += map(escaped, notes)
    if summary and summary.tip:
        blocks += [escaped(f"{summary.tip.purpose}:"), _fenced(summary.tip)]
    if summary:
        step = summary.next_step
        blocks += [f"**Next:** {escaped(step.text)}", _fenced(step.command)]
    return "\n\n".join(blocks) + "\n"


def _findings(summary: Summary) -> Iterator[str]:
    yield escaped(summary.title)
    for answer in summary.answers:
        yield f"**{escaped(answer.headline)}.** {escaped(answer.detail)}".strip()
    for caveat in summary.grave_caveats:
        yield f"**{escaped(caveat.text)}**"
    for table in (*summary.tables, *summary.changes):
        yield markdown_table(table)
        if table.note:
            yield escaped(table.note)
    yield from map(escaped, summary.findings)
    items = []
    for caveat in summary.caveats:
        items.append(f"- {escaped(caveat.text)}")
        items += [f"  - {escaped(detail)}" for detail in caveat.details]
    if items:
        yield "Keep in mind:"
        yield "\n".join(items)


def _fenced(command: SuggestedCommand) -> str:
    line = plain(command.line)
    # The fence is longer than any run of backticks in the command, which so cannot end it.
    longest = max(map(len, re.findall("`+", line)), default=0)
    fence = "`" * max(longest + 1, 3)
    return f"{fence}sh\n{line}\n{fence}"
