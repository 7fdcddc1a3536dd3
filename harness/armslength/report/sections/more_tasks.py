"""The advice on a run that had too few tasks for a verdict: how many more, and of what kind."""

from collections.abc import Sequence

from armslength.analysis.power import fewest_tasks, tasks_for_ratio
from armslength.report.numbers import dollars
from armslength.report.pilot import pilot_question, trial_cost, usual_repeats
from armslength.report.suggested_commands import (
    NARROWING_OPTIONS,
    CommandWriter,
    NextStep,
    SuggestedCommand,
)
from armslength.results.figures import Comparison
from armslength.results.records import Results

GROWTH = 4  # four times the tasks halve the interval
FEWEST_SUGGESTED = 30
ROOM_IN_BUDGET = 1.5  # for trials that cost more than those so far


class LargerRun:
    """Plans the next run from this one's noise and cost."""

    def __init__(self, results: Results, primary: Sequence[Comparison]) -> None:
        self._results = results
        self._primary = primary
        self._tasks = max(each.tasks for each in primary)
        self._is_ratio = any(each.ratio for each in primary)
        self._question = pilot_question(results)
        self._trial_cost = trial_cost(results)

    def next_step(self, commands: CommandWriter) -> NextStep:
        suggested = max(GROWTH * self._tasks, FEWEST_SUGGESTED)
        advice = self._other_kind_of_task()
        if advice:
            return NextStep(advice, self._command(commands, suggested))
        needed = self._tasks_needed()
        if not needed:
            fewest = fewest_tasks(len(self._results.primary))
            advice = f"Add tasks: no verdict is possible with fewer than {fewest}."
        elif needed <= self._tasks:
            advice = "Add tasks: the difference is too close to call with these."
        else:
            advice = f"Add tasks. {self._reach(needed)}"
            suggested = min(suggested, needed)
        return NextStep(advice, self._command(commands, suggested))

    def _other_kind_of_task(self) -> str | None:
        """More tasks like these would not help, if most are too easy or too hard."""
        always_passed = len(self._results.ceiling)
        always_failed = len(self._results.floor)
        is_about_passing = self._primary[0].outcome in ("oracle", "score")
        if is_about_passing and 2 * max(always_passed, always_failed) > self._tasks:
            if always_passed > always_failed:
                return "Add harder tasks: the agent passes most of these either way."
            return "Add easier tasks: the agent fails most of these either way."
        for found in self._primary:
            if found.rests_on_floor:
                return (
                    f"Add easier tasks: both sides fail {found.at_floor:,} of these, and the rest "
                    "are too few to rule out a difference."
                )
        return None

    def _tasks_needed(self) -> int | None:
        """To find a difference as large as the margin."""
        if self._is_ratio:
            sd = max(each.sd or 0 for each in self._primary)
            return tasks_for_ratio(sd, self._results.analysis.margin, len(self._primary))
        return self._question.tasks_for_verdict() if self._question else None

    def _trials_for(self, tasks: int) -> int:
        return tasks * len(self._results.arms) * usual_repeats(self._results)

    def _smallest_difference(self, tasks: int) -> int | None:
        """In points. None if the outcome has none, or so few tasks can show nothing."""
        if self._is_ratio or not self._question:
            return None
        return self._question.smallest_delta(tasks)

    def _reach(self, needed: int) -> str:
        margin = self._results.analysis.margin
        trials = self._trials_for(needed)
        price = f", about {dollars(trials * self._trial_cost)}" if self._trial_cost else ""
        size = f"about {needed:,} tasks ({trials:,} trials{price})"
        if self._is_ratio:
            return f"A difference of {margin:g}% takes {size}."
        smallest = self._smallest_difference(self._tasks)
        if not smallest:
            return f"A difference as small as {margin:g} points takes {size} to show."
        return (
            f"With {self._tasks}, only a difference of {smallest} points or more is likely to "
            f"show. A difference as small as {margin:g} points takes {size}."
        )

    def _command(self, commands: CommandWriter, tasks: int) -> SuggestedCommand:
        question = self._question
        if question and not self._results.setup:
            return commands.power(question.sd, question.delta, usual_repeats(self._results))
        budget = None
        if self._trial_cost:
            budget = ROOM_IN_BUDGET * self._trial_cost * self._trials_for(tasks)
        if commands.can_mine_more:
            purpose = f"This tries {tasks} tasks, if the repository's history has them"
            limit = tasks
        else:
            purpose = f"Run again once you have about {tasks:,} tasks"
            limit = None
        smallest = self._smallest_difference(tasks)
        if smallest:
            purpose += f", enough to show a difference of about {smallest} points"
        return commands.new_run(purpose, budget_usd=budget, limit=limit, without=NARROWING_OPTIONS)
