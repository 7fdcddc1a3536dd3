"""The table of where differences in cost and time come from."""

from armslength.report.arm_names import ArmNames
from armslength.report.cause_words import worded_parts
from armslength.report.numbers import dollars
from armslength.report.tabular import Cell, Table
from armslength.results.records import Results

NOTE = (
    "Each arm against the control, for a trial on average, and only where the difference is beyond "
    "chance. The parts add up to the difference. A text's cost includes sending it again in every "
    "later request. Commands that ran in one step share its time."
)


def causes_table(results: Results) -> Table:
    names = ArmNames(results)
    rows = []
    for breakdown in results.breakdowns:
        is_cost = breakdown.outcome == "cost"
        for worded in worded_parts(breakdown, results):
            sign = "+" if worded.size > 0 else "-"
            in_dollars = sign + dollars(abs(worded.part.amount)) if is_cost else ""
            words = (names.label(breakdown.arm), "cost" if is_cost else "time", worded.source)
            rows.append([*map(Cell, words), Cell(sign + worded.amount, below=in_dollars)])
    headings = ("Arm", "Measure", "Cause", "Difference")
    return Table("Where the difference in cost and time comes from", NOTE, headings, rows, words=3)
