"""A run in Markdown, short enough for a pull request."""

from collections.abc import Sequence

from armslength.report.markup import escaped, markdown_table
from armslength.report.sections.advice import next_step
from armslength.report.sections.caveats import caveats
from armslength.report.sections.verdicts import findings, title
from armslength.report.sections.worth import worth
from armslength.report.tables.arm_tables import arms_table
from armslength.report.tables.run_tables import delivery_table
from armslength.results.records import Results


def brief(results: Results, notes: Sequence[str], failures: Sequence[str]) -> str:
    blocks = ["## armslength: failed" if failures else "## armslength"]
    blocks += [f"**Failed:** {escaped(failure)}" for failure in failures]
    if results.trials:
        blocks += map(escaped, (title(results), *findings(results), *worth(results)))
        arms = arms_table(results, is_brief=True)
        blocks.append(markdown_table(arms))
        if arms.note:
            blocks.append(escaped(arms.note))
        blocks += map(escaped, caveats(results))
    delivery = delivery_table(results)
    if delivery:
        blocks.append(markdown_table(delivery))
    blocks += map(escaped, notes)
    if results.trials:
        blocks.append(f"**Next:** {escaped(next_step(results))}")
    return "\n\n".join(blocks) + "\n"
