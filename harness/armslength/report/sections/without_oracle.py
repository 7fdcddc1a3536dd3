"""What is said of mined tasks that have no oracle, in place of a verdict on the agent's work."""

from collections.abc import Iterator

from armslength.report.numbers import counted
from armslength.report.sections.verdicts import Conclusion
from armslength.results.records import Results

CANNOT_SAY = "This run cannot say whether the agent's work is correct"
NO_VERDICT_AHEAD = (
    "With no oracle, it can show which rules the agent keeps and what the layer costs, but not "
    "whether the work is correct."
)


def no_oracle_notice(results: Results) -> Conclusion:
    why = next(iter(results.without_oracle.values()))
    return Conclusion(
        CANNOT_SAY,
        "It compares only rules, habits, checks and cost. No tests of the repository grade these "
        f"tasks: {why}",
    )


def no_oracle_caveats(results: Results) -> Iterator[str]:
    if results.without_oracle and not results.lacks_oracle:
        tasks = counted(len(results.without_oracle), "task")
        yield f"The pass rate leaves out {tasks} with no oracle."
