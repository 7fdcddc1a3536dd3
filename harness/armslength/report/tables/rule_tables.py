"""The full tables of rules and of habits. The summary's brief one is in change_tables.py."""

from collections.abc import Callable
from functools import partial

from armslength.report.arm_names import ArmNames
from armslength.report.numbers import figure, p_value
from armslength.report.sections.rule_words import (
    drafted_notice,
    habit_name,
    rule_marks,
    rule_named,
    rule_title,
    verdict_words,
)
from armslength.report.tables.comparison_tables import arm_cell
from armslength.report.tabular import Cell, Table, tabulate
from armslength.results.figures import Interval
from armslength.results.habit_records import HabitResult
from armslength.results.records import Results
from armslength.results.rule_records import RuleResult

RULES_NOTE = (
    "Kept counts the trials that kept a rule, of those in which it came up. Its rate gives each "
    "task the same weight, and each end of the rate's range is a one-sided 95% bound. Arms are "
    "compared task by task, and Holm p is corrected for the number of rules and arms. Keeping a "
    "rule is not the same as better work."
)
HABITS_NOTE = (
    "What the agent did, whether or not a rule asks for it. A count is a mean for each trial. "
    "Arms are compared task by task. The interval is for one habit alone, and p is corrected for "
    "the number of habits. Neither more nor less of a habit means better work."
)


def may_show_conduct(results: Results) -> bool:
    """What each arm tends to do would tell a judge whose an output is."""
    return not (results.is_blind or results.is_excluded)


def out_of(count: int, trials: int) -> str:
    return f"{count:,}/{trials:,}" if trials else "-"


def habit_figures(habit: HabitResult) -> tuple[str, str]:
    """The arm's, and the control's."""
    if habit.seen is None or habit.control_seen is None:
        unit = "" if habit.is_count else "%"
        return figure(habit.mean, unit), figure(habit.control_mean, unit)
    return out_of(habit.seen, habit.trials), out_of(habit.control_seen, habit.control_trials)


def rules_table(results: Results) -> Table:
    """A row for each rule and arm."""
    names = ArmNames(results)
    columns: dict[str, Callable[[RuleResult], Cell | str]] = {
        "Rule": partial(_rule_cell, results),
        "Arm": partial(arm_cell, names),
    }
    if not results.rehearsal:
        columns["Verdict"] = partial(_verdict_cell, results)
    words = len(columns)
    columns["Kept"] = lambda each: _kept_cell(each.kept, each.applied, each.rate, each.rate_ci)
    columns["Kept by the control"] = lambda each: _kept_cell(
        each.control_kept, each.control_applied, each.control_rate, each.control_rate_ci
    )
    columns["Came up"] = lambda each: _came_up_cell(each.applied, each.trials, each.unknown)
    columns["Came up for the control"] = lambda each: _came_up_cell(
        each.control_applied, each.control_trials, each.control_unknown
    )
    if not results.rehearsal:
        columns["Holm p"] = lambda each: p_value(each.p_holm)
    rules = results.rules if may_show_conduct(results) else []
    note = f"{RULES_NOTE} {drafted_notice(results)}".strip()
    return tabulate("Rules", note, rules, columns, words)


def _rule_cell(results: Results, found: RuleResult) -> Cell:
    """With its name, which finds it in the file of rules."""
    title = rule_title(rule_named(results, found.name))
    names = [found.name] if found.name != title else []
    return Cell(
        title, ", ".join([*names, *rule_marks(found, results)]), rule=(found.name, found.arm)
    )


def _verdict_cell(results: Results, found: RuleResult) -> Cell:
    words = verdict_words(found, results)
    return Cell(words.label, words.hint, words.tone)


def _kept_cell(kept: int, applied: int, rate: float | None, ci: Interval | None) -> Cell:
    if rate is None or ci is None:
        return Cell(out_of(kept, applied))
    return Cell(out_of(kept, applied), f"{rate:.0f}%, {ci[0]:.0f} to {ci[1]:.0f}")


def _came_up_cell(applied: int, trials: int, unknown: int) -> Cell:
    return Cell(out_of(applied, trials - unknown), f"{unknown:,} unknown" if unknown else "")


def habits_table(results: Results) -> Table:
    """A row for each habit and arm. Those that differ come first."""
    columns: dict[str, Callable[[HabitResult], Cell | str]] = {
        "Habit": lambda each: habit_name(each, results),
        "Arm": partial(arm_cell, ArmNames(results)),
    }
    if not results.rehearsal:
        columns["Verdict"] = _habit_verdict_cell
    words = len(columns)
    columns["In the arm"] = lambda each: habit_figures(each)[0]
    columns["In the control"] = lambda each: habit_figures(each)[1]
    columns["Tasks"] = lambda each: f"{each.tasks:,}"
    columns["Difference, 95% interval"] = _difference_cell
    if not results.rehearsal:
        columns["Corrected p"] = lambda each: p_value(each.p_corrected)
    habits = results.habits if may_show_conduct(results) else []
    habits = sorted(habits, key=lambda each: not each.differs)
    return tabulate("Habits", HABITS_NOTE, habits, columns, words)


def _habit_verdict_cell(habit: HabitResult) -> Cell:
    if not habit.differs:
        return Cell("not shown to differ", tone="inconclusive")
    return Cell("higher" if habit.delta > 0 else "lower", tone="evidence")


def _difference_cell(habit: HabitResult) -> Cell:
    unit = "" if habit.is_count else " points"
    low, high = habit.ci
    return Cell(f"{habit.delta:+.1f}{unit}", f"{low:+.1f} to {high:+.1f}")
