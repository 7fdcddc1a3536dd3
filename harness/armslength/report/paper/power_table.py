"""What a study of this size can find, and the sizes that other questions need."""

from contextlib import suppress
from dataclasses import dataclass

from armslength.analysis.power import PowerQuestion, assumed_sd
from armslength.errors import InputError
from armslength.report.numbers import dollars
from armslength.report.pilot import pilot_question, trial_cost, usual_repeats
from armslength.report.sizing import Size, size_study
from armslength.report.tabular import Table
from armslength.results.records import Results

DELTAS = (5, 10, 20)
POWERS = (0.8, 0.9)


@dataclass(frozen=True)
class Power:
    """The noise that is assumed, what this run can find in it, and the sizes of other runs."""

    sd: float
    is_measured: bool
    arms: int
    tasks: int
    smallest_delta: int | None
    sizes: list[Size]

    @property
    def table(self) -> Table:
        return Table.of(
            {
                "Difference": f"{size.delta:g} points",
                "Power": f"{size.power:.0%}",
                "Tasks for a verdict": f"{size.tasks_for_verdict:,}",
                "Trials": f"{size.trials:,}",
                "Cost": dollars(size.cost_usd),
                "Tasks by the normal approximation": f"{size.tasks:,}",
            }
            for size in self.sizes
        )


def power(results: Results) -> Power:
    """A rehearsal shows neither real noise nor real cost."""
    pilot = None if results.rehearsal else pilot_question(results)
    sd = pilot.sd if pilot else assumed_sd(results.repeats or 1)
    cost = None if results.rehearsal else trial_cost(results)
    arms = max(len(results.arms), 2)
    repeats = usual_repeats(results) if results.setups else results.repeats  # under all set-ups
    sizes = []
    for delta in sorted({results.analysis.margin, *DELTAS}):
        for chance in POWERS:
            with suppress(InputError):  # a margin so small that no study could show it
                sizes.append(size_study(None, sd, delta, chance, arms, repeats, cost))
    tasks = min((each.tasks for each in results.primary), default=0)
    smallest = PowerQuestion(sd, comparisons=arms - 1).smallest_delta(tasks)
    return Power(sd, bool(pilot), arms, tasks, smallest, sizes)
