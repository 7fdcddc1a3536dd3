"""Which habits are worth a line in the summary: those that really differ, each fact once."""

from collections.abc import Sequence

from armslength.analysis.power import fewest_tasks
from armslength.report.numbers import counted
from armslength.results.habit_records import HabitResult
from armslength.shell.first_words import work_name
from armslength.study.rules_file import Rule, patterns_of

# The user's own commands and paths say more than a count does.
KIND_ORDER = ("came_up", "ran", "succeeded", "changed", "read", "metric")
EXAMPLES = "commands, turns and so on"


def telling_habits(habits: Sequence[HabitResult], changed: Sequence[Rule]) -> list[HabitResult]:
    """Of one arm. `changed` are the rules that it is shown to keep more, or less."""
    differing = [each for each in habits if each.differs]
    differing.sort(key=_importance)
    distinct: list[HabitResult] = []
    for habit in differing:
        if not any(_repeats_habit(habit, other) for other in distinct):
            distinct.append(habit)
    telling = []
    for habit in distinct:
        is_said = any(_repeats_rule(habit, rule) for rule in changed)
        if failed_tries(habit, habits) or not is_said:
            telling.append(habit)
    return telling


def _importance(habit: HabitResult) -> tuple[bool, int, float, int]:
    only_looks = habit.kind == "ran" and not work_name(tuple(habit.subject.split()))
    return only_looks, KIND_ORDER.index(habit.kind), habit.p_corrected, len(habit.subject)


def _repeats_habit(habit: HabitResult, other: HabitResult) -> bool:
    if (habit.kind, other.kind) == ("succeeded", "ran"):
        is_same_way = habit.delta * other.delta > 0
        return is_same_way and _is_same_command(habit.subject, other.subject)
    if (habit.seen, habit.control_seen) != (other.seen, other.control_seen):
        return False
    if habit.kind == other.kind and habit.kind in ("ran", "succeeded"):
        return _is_same_command(habit.subject, other.subject)
    # An agent reads a file in order to change it.
    return (habit.kind, other.kind) == ("read", "changed") and habit.subject == other.subject


def _repeats_rule(habit: HabitResult, rule: Rule) -> bool:
    if habit.kind in ("ran", "succeeded"):
        return any(_is_same_command(habit.subject, each) for each in (*rule.ran, *rule.never_ran))
    if habit.kind == "changed":
        patterns = [*rule.changed, *rule.never_changed, *rule.never_edited]
        return patterns_of(patterns).match_file(habit.subject)
    return habit.kind == "read" and patterns_of(rule.read).match_file(habit.subject)


def _is_same_command(one: str, other: str) -> bool:
    """As `mypy` and `uv run mypy src` are."""
    return f" {one} " in f" {other} " or f" {other} " in f" {one} "


def failed_tries(habit: HabitResult, habits: Sequence[HabitResult]) -> str:
    """Empty unless this is a command that the arm mostly tried in vain."""
    if habit.kind != "ran" or not habit.seen:
        return ""
    successes = []
    for each in habits:
        if each.kind == "succeeded" and each.subject == habit.subject:
            successes.append(each)
    # With fewer trials, how some of the tries ended is unknown.
    if not successes or successes[0].trials < habit.trials:
        return ""
    succeeded = successes[0].seen or 0
    if 2 * succeeded >= habit.seen:
        return ""
    return f"tried in {habit.seen:,} of {habit.trials:,}, succeeded in {succeeded or 'none'}"


def habit_count(habits: Sequence[HabitResult]) -> str:
    """How many habits were compared, and whether any differs."""
    tasks = max(each.tasks for each in habits)
    compared = counted(len({(each.kind, each.subject) for each in habits}), "habit")
    if any(each.differs for each in habits):
        return f"Of {compared} compared, only those that really differ are shown."
    if tasks < fewest_tasks(1):
        return f"Too few tasks to tell whether the agent's habits differ ({EXAMPLES})."
    return f"None of {compared} is shown to differ ({EXAMPLES})."
