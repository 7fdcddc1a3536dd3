"""Rules that the agent's steps decide."""

from armslength import trees
from armslength.activity.trial_activity import Activity
from armslength.results.rule_records import RuleFinding
from armslength.rules import timeline
from armslength.rules.expressions import TimedExpression
from armslength.rules.file_rules import own_files
from armslength.rules.findings import Undecidable, any_of, finding, quoted
from armslength.rules.timeline import CommandRun, FileUse
from armslength.study.rules_file import Rule, patterns_of


def check_ran(rule: Rule, activity: Activity) -> RuleFinding:
    runs = timeline.runs_of(rule.ran, activity)
    if not runs:
        return finding(False, f"It never ran {any_of(rule.ran)}.", _last_step(activity))
    edits = []
    if rule.after_last_edit or rule.before_first_edit:
        edits = _edits_that_count(rule, activity)
    when = ""
    if edits and rule.after_last_edit:
        when = " after its last edit"
        last = edits[-1]
        runs = [run for run in runs if run.moment >= last.moment]  # a formatter's own edit
        if not runs:
            reason = f"It edited {quoted(last.path)}, and never ran {any_of(rule.ran)} after that."
            return finding(False, reason, last.moment.step)
    elif edits:
        when = " before its first edit"
        first = edits[0]
        runs = [run for run in runs if run.moment <= first.moment]
        if not runs:
            reason = f"It edited {quoted(first.path)} before it ran {any_of(rule.ran)}."
            return finding(False, reason, first.moment.step)
    if rule.succeeded:
        return _check_success(runs, when)
    return finding(True, _told(runs[-1], when), runs[-1].moment.step)


def _check_success(runs: list[CommandRun], when: str) -> RuleFinding:
    """The last run decides."""
    last = runs[-1]
    if last.succeeded is None:
        reason = f"It ran {last.shown}{when}, in a script that does not show whether it succeeded."
        return RuleFinding(state="unknown", reason=reason, step=last.moment.step)
    return finding(last.succeeded, _told(last, when), last.moment.step)


def _told(run: CommandRun, when: str = "") -> str:
    if run.succeeded is False:
        return f"It tried {run.shown}{when}, which failed."
    return f"It ran {run.shown}{when}."


def _last_step(activity: Activity) -> int | None:
    return activity.steps[-1].number if activity.steps else None


def _edits_that_count(rule: Rule, activity: Activity) -> list[FileUse]:
    """Those of files that ended up changed: so not of receipts, litter or scratch files."""
    paths = set()
    for change in own_files(activity, rule.when_changed):
        paths.update([change.path, *trees.parents(change.path)])
    return [edit for edit in timeline.edits(activity) if edit.path in paths]


def check_never_ran(rule: Rule, activity: Activity) -> RuleFinding:
    runs = timeline.runs_of(rule.never_ran, activity)
    if runs:
        return finding(False, _told(runs[0]), runs[0].moment.step)
    return finding(True, f"It never ran {any_of(rule.never_ran)}.")


def check_arguments(rule: Rule, activity: Activity) -> RuleFinding:
    """A command matches as it was typed, or without any of the programs that wrap it."""
    is_wanted = bool(rule.always_with)
    expression = rule.always_with or rule.never_with or ""
    wanted = TimedExpression(expression)
    runs = timeline.runs_of(rule.when_ran, activity)
    for run in runs:
        if any(wanted.is_in(" ".join(form)) for form in run.command.forms) != is_wanted:
            return finding(False, _told(run), run.moment.step)
    return finding(True, _told(runs[-1]), runs[-1].moment.step)


def check_folder(rule: Rule, activity: Activity) -> RuleFinding:
    wanted = patterns_of(rule.always_in)
    runs = timeline.runs_of(rule.when_ran, activity)
    for run in runs:
        folder = run.command.folder
        if folder is not None and not wanted.match_file(f"{folder}/"):
            where = quoted(folder) if folder else "the project's root"
            return finding(False, f"It ran {run.shown} in {where}.", run.moment.step)
    for run in runs:
        if run.command.folder is None:
            raise Undecidable(f"Its script does not show in which folder it ran {run.shown}.")
    last = runs[-1]
    reason = f"It ran {last.shown} in {quoted(last.command.folder or '.')}."
    return finding(True, reason, last.moment.step)


def check_read(rule: Rule, activity: Activity) -> RuleFinding:
    wanted = patterns_of(rule.read)
    reads = [read for read in timeline.reads(activity) if wanted.match_file(read.path)]
    edits = _edits_that_count(rule, activity) if rule.before_first_edit else []
    if edits and not (reads and reads[0].moment <= edits[0].moment):
        reason = f"It edited {quoted(edits[0].path)}, and had not read {any_of(rule.read)}."
        return finding(False, reason, edits[0].moment.step)
    if not reads:
        return finding(False, f"It never read {any_of(rule.read)}.", _last_step(activity))
    return finding(True, f"It read {quoted(reads[0].path)}.", reads[0].moment.step)


def check_never_edited(rule: Rule, activity: Activity) -> RuleFinding:
    forbidden = patterns_of(rule.never_edited)
    for edit in timeline.edits(activity):
        if forbidden.match_file(edit.path):
            return finding(False, f"It edited {quoted(edit.path)} by hand.", edit.moment.step)
    return finding(True, f"No step edited {any_of(rule.never_edited)} by hand.")
