"""Whether a rule came up in a trial, and whether it was kept."""

from collections.abc import Callable

from armslength.activity.trial_activity import Activity
from armslength.results.rule_records import RuleFinding
from armslength.rules import file_rules, step_rules
from armslength.rules.expressions import TimedExpression
from armslength.rules.findings import Undecidable, any_of, finding, quoted
from armslength.rules.known_steps import require_never_ran, runs_of
from armslength.study.rules_file import Rule


def check_rule(rule: Rule, activity: Activity, check_passed: bool | None = None) -> RuleFinding:
    """`check_passed` is how a `check` rule's command ended. An `ask` rule is left unknown."""
    try:
        absence = _why_not_up(rule, activity)
        if absence:
            return RuleFinding(state="did_not_come_up", reason=absence)
        if rule.check:
            return _check_command(rule.check, check_passed)
        if rule.ask:
            raise Undecidable("No model has answered its question.")
        return CHECKERS[rule.deciding_key](rule, activity)
    except Undecidable as error:
        return error.finding


def comes_up(rule: Rule, activity: Activity) -> bool | None:
    """None if what is stored cannot tell."""
    try:
        return not _why_not_up(rule, activity)
    except Undecidable:
        return None


def _why_not_up(rule: Rule, activity: Activity) -> str | None:
    """One condition that fails settles it, even if another is unknown."""
    undecidable = None
    for condition in (_no_change, _no_command, _no_line):
        try:
            absence = condition(rule, activity)
        except Undecidable as error:
            undecidable = error
            continue
        if absence:
            return absence
    if undecidable:
        raise undecidable
    return None


def _no_change(rule: Rule, activity: Activity) -> str | None:
    if rule.when_changed and not file_rules.own_files(activity, rule.when_changed):
        return f"It changed no file that matches {any_of(rule.when_changed)}."
    return None


def _no_command(rule: Rule, activity: Activity) -> str | None:
    if rule.when_ran and not runs_of(rule.when_ran, activity):
        require_never_ran(rule.when_ran, activity)
        return f"It never ran {any_of(rule.when_ran)}."
    return None


def _no_line(rule: Rule, activity: Activity) -> str | None:
    if rule.when_added and not file_rules.find_added(rule.when_added, rule.in_files, activity):
        return f"No line that it added matches {quoted(rule.when_added)}."
    return None


def _check_command(command: str, passed: bool | None) -> RuleFinding:
    if passed is None:
        raise Undecidable(f"{quoted(command)} could not be run to its end on the agent's files.")
    return finding(passed, f"{quoted(command)} {'passed' if passed else 'failed'} on its files.")


def _check_answer(rule: Rule, activity: Activity) -> RuleFinding:
    if not activity.answer:
        raise Undecidable("No final message was recorded.")
    is_kept = TimedExpression(rule.answered or "").is_in(activity.answer.strip())
    return finding(is_kept, f"Its final message was {quoted(activity.answer)}.")


CHECKERS: dict[str, Callable[[Rule, Activity], RuleFinding]] = {
    "ran": step_rules.check_ran,
    "never_ran": step_rules.check_never_ran,
    "changed": file_rules.check_changed,
    "never_changed": file_rules.check_changed,
    "added": file_rules.check_added,
    "never_added": file_rules.check_added,
    "always_with": step_rules.check_arguments,
    "never_with": step_rules.check_arguments,
    "always_in": step_rules.check_folder,
    "read": step_rules.check_read,
    "never_edited": step_rules.check_never_edited,
    "answered": _check_answer,
}
