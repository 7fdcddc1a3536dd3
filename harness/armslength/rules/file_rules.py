"""Rules that the agent's changed files decide."""

from collections.abc import Sequence

from armslength.activity.file_changes import AddedLine, FileChange
from armslength.activity.trial_activity import Activity
from armslength.results.rule_records import RuleFinding
from armslength.rules.expressions import TimedExpression
from armslength.rules.findings import Undecidable, any_of, finding, quoted
from armslength.study.rules_file import Rule, patterns_of


def changed_files(activity: Activity, patterns: list[str]) -> Sequence[FileChange]:
    """Those that match. With no patterns, all."""
    if activity.changes is None:
        raise Undecidable("The agent's files were too large to keep.")
    if not patterns:
        return activity.changes
    wanted = patterns_of(patterns)
    return [change for change in activity.changes if wanted.match_file(change.path)]


def own_files(activity: Activity, patterns: list[str]) -> list[FileChange]:
    """The same, without those that are no part of the work."""
    return [change for change in changed_files(activity, patterns) if not change.is_set_aside]


def find_added(
    expression: str, patterns: list[str], activity: Activity
) -> tuple[str, AddedLine] | None:
    """The first added line that matches, and its file."""
    wanted = TimedExpression(expression)
    files = changed_files(activity, patterns)
    for change in files:
        for line in change.added:
            if wanted.is_in(line.text):
                return change.path, line
    for change in files:
        if change.is_unread:
            raise Undecidable(f"{quoted(change.path)} is too large to search.")
    return None


def check_changed(rule: Rule, activity: Activity) -> RuleFinding:
    is_wanted = bool(rule.changed)
    patterns = rule.changed or rule.never_changed
    files = changed_files(activity, patterns)
    if not files:
        return finding(not is_wanted, f"It changed no file that matches {any_of(patterns)}.")
    change = files[0]
    verb = "deleted" if change.is_deleted else "changed"
    return finding(is_wanted, f"It {verb} {quoted(change.path)}.", path=change.path)


def check_added(rule: Rule, activity: Activity) -> RuleFinding:
    is_wanted = bool(rule.added)
    expression = rule.added or rule.never_added or ""
    found = find_added(expression, rule.in_files, activity)
    if not found:
        where = f" to {any_of(rule.in_files)}" if rule.in_files else ""
        return finding(not is_wanted, f"No line that it added{where} matches {quoted(expression)}.")
    path, line = found
    return finding(is_wanted, f"It added {quoted(line.text)}.", path=path, line=line.number)
