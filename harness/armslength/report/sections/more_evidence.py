"""The advice on a run with no verdict: what as much again would settle, and what no sum will."""

import math
from collections.abc import Sequence
from dataclasses import replace

from armslength.analysis.focus import task_rounds
from armslength.analysis.intervals import ALPHA
from armslength.analysis.later_looks import LaterLook
from armslength.analysis.power import (
    PowerQuestion,
    assumed_sd,
    fewest_tasks,
    smallest_ratio,
    tasks_for_ratio,
)
from armslength.report.numbers import counted, rounded_dollars
from armslength.report.pilot import pilot_question, trial_cost, usual_repeats
from armslength.report.suggested_commands import (
    NARROWING_OPTIONS,
    CommandWriter,
    NextStep,
    SuggestedCommand,
)
from armslength.results.figures import DECIDED, Comparison
from armslength.results.records import Results
from armslength.study.task_files import PINS_FILE

MOST_GROWTH = 3  # four times the trials halve the interval
FEWEST_SUGGESTED = 30  # rounds
SENSIBLE = 10  # times the user's own budget
ROOM_IN_BUDGET = 1.1  # for trials that cost more than those so far
SD_WHERE_IT_VARIES = 75  # in points, of one round: a little over half of them differ
HOW_TO_MINE = "`armslength mine REPO` makes tasks from a repository's commits."


class MoreEvidence:
    """Plans the next purchase from this run's noise, cost and budget."""

    def __init__(
        self, results: Results, primary: Sequence[Comparison], commands: CommandWriter
    ) -> None:
        self._results = results
        self._primary = primary
        self._commands = commands
        self._tasks = max(max(each.tasks for each in primary), 1)
        self._is_ratio = any(each.ratio for each in primary)
        self._is_open_on_these_tasks = any(
            each.these_tasks and each.these_tasks.verdict not in DECIDED for each in primary
        )

        self._must_start_again = bool(results.setup) and not commands.can_reuse

        # A round is one task once in every arm.
        rounds_so_far = max(len(results.counted) // len(results.arms), 1)
        self._rounds_of_a_task = rounds_so_far / self._tasks
        self._round_usd = (trial_cost(results) or 0) * len(results.arms)
        self._rounds = rounds_so_far
        self._own_usd = results.budget_usd or rounds_so_far * self._round_usd
        self._usd = 0.0
        if self._round_usd:
            most = max(MOST_GROWTH * rounds_so_far, FEWEST_SUGGESTED)
            self._usd = min(self._own_usd, most * self._round_usd)
            self._rounds = max(round(self._usd / self._round_usd), 1)
        self._question = self._next_question(1 + self._rounds / rounds_so_far)

    def _next_question(self, growth: float) -> PowerQuestion:
        results = self._results
        comparisons = len(self._primary)
        if self._is_ratio:
            sd = max(each.sd or 0 for each in self._primary)
            question = PowerQuestion(sd, results.analysis.margin, comparisons=comparisons)
        else:
            sd = assumed_sd(usual_repeats(results))
            guess = PowerQuestion(sd, results.analysis.margin, comparisons=comparisons)
            question = pilot_question(results) or guess
        if self._must_start_again:
            return question
        return replace(question, level=LaterLook(growth).alpha)

    def next_step(self) -> NextStep:
        results = self._results
        is_about_passing = self._primary[0].outcome in ("oracle", "score")
        is_too_easy = is_about_passing and 2 * len(results.ceiling) > self._tasks
        focus = self._focus() if is_too_easy else None
        if focus:
            return focus
        is_sample = self._tasks >= fewest_tasks(1)  # fewer say little of the kind of task
        if is_sample and is_too_easy:
            return self._other_tasks("harder", "passes most of these either way")
        if is_sample and is_about_passing and 2 * len(results.floor) > self._tasks:
            return self._other_tasks("easier", "fails most of these either way")
        for found in self._primary:
            if found.rests_on_floor:
                return self._other_tasks(
                    "easier",
                    f"fails {found.at_floor:,} of these either way, and the rest are too few to "
                    "rule out a difference",
                )
        can_only_repeat = self._commands.can_reuse and not self._commands.can_mine_more
        if can_only_repeat and self._is_open_on_these_tasks:
            return self._more_repeats()
        advice = ["Add tasks.", self._what_tasks_show(), self._what_the_margin_takes()]
        return NextStep(" ".join(filter(None, advice)), self._command_for_tasks())

    @property
    def _more(self) -> str:
        """The subject of "buys"."""
        return f"Another {rounded_dollars(self._usd)}" if self._usd else "As many trials again"

    def _focus(self) -> NextStep | None:
        """None if no task is left that more repeats could tell anything of."""
        results = self._results
        by_task = task_rounds(results)
        rooms = [task.room for task in by_task.values() if task.room]
        rounds_so_far = sum(task.rounds for task in by_task.values() if task.room)
        varied = {results.without_setup(name) for name, task in by_task.items() if task.room}
        if not (rooms and self._is_open_on_these_tasks):
            return None
        rounds = min(self._rounds, sum(rooms))
        self._usd = min(self._usd, sum(rooms) * self._round_usd)
        advice = (
            f"Put more repeats where they count: the agent passes {len(results.ceiling):,} of "
            f"these {self._tasks:,} tasks either way, and {counted(len(varied), 'task')} varied."
        )
        question = replace(self._question, sd=SD_WHERE_IT_VARIES)
        smallest = question.smallest_delta_in_rounds(rounds + rounds_so_far)
        if smallest:
            advice += (
                f" {self._more} would show a difference of about {smallest} points on those very "
                "tasks, and say nothing of other work."
            )
        else:
            advice += f" {self._more} would show only a near sweep of those very tasks."
        if not results.setup:
            advice += " `armslength run --focus` does that and keeps the error rate."
            return NextStep(advice, self._plan_elsewhere())
        return NextStep(advice, self._commands.focus(self._usd, usual_repeats(results)))

    def _other_tasks(self, kind: str, why: str) -> NextStep:
        advice = f"Add {kind} tasks: the agent {why}, so more of the same will settle little."
        commands = self._commands
        if not self._results.setup:
            return NextStep(advice, self._plan_elsewhere())
        if commands.repeats_a_comparison:
            advice += f" List {kind} commits in {PINS_FILE}."
        elif commands.can_reuse:
            advice += f" {HOW_TO_MINE}"
        command = commands.new_run(
            "Then run again",
            budget_usd=self._usd if commands.can_reuse else None,
            switches=["--reuse"] if commands.can_reuse else [],
            without=(*NARROWING_OPTIONS, "--limit"),
        )
        return NextStep(advice, command)

    def _more_repeats(self) -> NextStep:
        results = self._results
        rounds_of_a_repeat = len({trial.task for trial in results.counted})
        more = max(int(self._rounds / ROOM_IN_BUDGET / rounds_of_a_repeat), 1)
        repeats = usual_repeats(results) + more
        if self._usd:
            self._usd = max(self._usd, ROOM_IN_BUDGET * more * rounds_of_a_repeat * self._round_usd)
        # The noise of one round is at most what the tasks' differences show.
        sd = min(self._question.sd * math.sqrt(self._rounds_of_a_task), 100)
        question = replace(self._question, sd=sd)
        smallest = question.smallest_delta_in_rounds(repeats * rounds_of_a_repeat)
        buys = f"{self._more} buys {counted(more, 'more repeat')} of each task"
        if smallest:
            buys += f", enough to show a difference of about {smallest} points on these very tasks."
        else:
            buys += ", which is too few for a verdict even on these very tasks."
        advice = f"Add tasks, or repeats. {buys} Work like them takes more tasks."
        if self._tasks < fewest_tasks(len(self._primary)):
            advice += f" No verdict is possible with fewer than {fewest_tasks(len(self._primary))}."
        advice += f" {self._what_the_margin_takes()}"
        return NextStep(advice.strip(), self._commands.more_repeats(self._usd, repeats))

    @property
    def _more_tasks(self) -> int:
        return max(round(self._rounds / self._rounds_of_a_task), 1)

    @property
    def _all_tasks(self) -> int:
        return self._tasks + self._more_tasks

    def _smallest_difference(self) -> int | None:
        tasks = self._all_tasks
        if self._is_ratio:
            return smallest_ratio(self._question, tasks)
        return self._question.smallest_delta(tasks)

    def _size(self, difference: float) -> str:
        return f"{difference:g}%" if self._is_ratio else f"{difference:g} points"

    def _what_tasks_show(self) -> str:
        buys = f"{self._more} buys about {counted(self._more_tasks, 'more task')}"
        if self._must_start_again:
            buys = f"This run cannot be extended. A new one could have {self._all_tasks:,} tasks"
        smallest = self._smallest_difference()
        if not smallest:
            return f"{buys}, which is still too few for a verdict on work like these tasks."
        size = self._size(smallest)
        return f"{buys}, enough to show a difference of about {size} in work like these tasks."

    def _what_the_margin_takes(self) -> str:
        """In a new run, which is the cheaper way to so many tasks."""
        question = replace(self._question, level=ALPHA)
        if self._is_ratio:
            needed = tasks_for_ratio(question.sd, question.delta, question.comparisons)
        else:
            needed = question.tasks_for_verdict()
        small = f"a difference as small as {self._size(question.delta)}"
        if not needed:
            return f"No sensible sum will settle {small}."
        if needed <= self._tasks:
            return ""
        tasks = f"about {needed:,} tasks"
        usd = needed * self._rounds_of_a_task * self._round_usd
        if not usd:
            return f"To settle {small} takes {tasks}."
        if usd > SENSIBLE * self._own_usd:
            return f"No sensible sum will settle {small}: that takes {tasks}."
        return f"To settle {small} takes {tasks}, or about {rounded_dollars(usd)}."

    def _plan_elsewhere(self) -> SuggestedCommand:
        """For other people's results, which armslength cannot run."""
        if self._is_ratio:
            return self._commands.report()
        delta = self._smallest_difference() or self._question.delta
        return self._commands.power(self._question.sd, delta, usual_repeats(self._results))

    def _command_for_tasks(self) -> SuggestedCommand:
        commands = self._commands
        if not self._results.setup:
            return self._plan_elsewhere()
        if commands.can_top_up and commands.can_mine_more:
            return commands.top_up(self._usd)
        tasks = self._all_tasks
        if commands.can_mine_more:
            purpose = f"This tries {tasks} tasks, if the repository's history has them"
        else:
            purpose = f"Run again once you have about {tasks:,} tasks"
        usd = self._usd
        if commands.can_reuse:
            purpose += ". The trials that are stored are not bought again"
        else:
            usd = tasks * self._rounds_of_a_task * self._round_usd
        return commands.new_run(
            purpose,
            budget_usd=usd,
            limit=tasks if commands.can_mine_more else None,
            switches=["--reuse"] if commands.can_reuse else [],
            without=NARROWING_OPTIONS,
        )
