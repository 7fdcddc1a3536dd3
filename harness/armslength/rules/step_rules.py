"""Rules that the agent's steps decide."""

from armslength.activity.moments import CommandRun, FileUse, edits_in, possible_edits_of, reads_in
from armslength.activity.trial_activity import Activity
from armslength.results.rule_records import RuleFinding
from armslength.rules.expressions import TimedExpression
from armslength.rules.file_rules import changed_files
from armslength.rules.findings import Undecidable, any_of, finding, quoted
from armslength.rules.known_steps import (
    possible_runs_of,
    require_clear,
    require_never_ran,
    require_sure,
    runs_of,
    steps_of,
)
from armslength.rules.lasting_edits import LastingEdits, may_have_edited
from armslength.study.rules_file import Rule, patterns_of

# What these write, the agent typed. What another program writes, that program generated.
TEXT_TOOLS = (
    "apply_patch",
    "applypatch",
    "awk",
    "cat",
    "echo",
    "patch",
    "perl",
    "printf",
    "sed",
    "tee",
)


def check_ran(rule: Rule, activity: Activity) -> RuleFinding:
    possible = possible_runs_of(rule.ran, activity)
    runs = [run for run in possible if not run.command.is_doubtful]
    if not runs:
        require_never_ran(rule.ran, activity)
        return finding(False, f"It never ran {any_of(rule.ran)}.", _last_step(activity))
    if rule.succeeded and not rule.before_first_edit:
        require_sure(possible[-1:])
    if rule.after_last_edit:
        return _check_ran_last(rule, activity, runs[-1])
    if rule.before_first_edit:
        return _check_ran_first(rule, activity, runs)
    return _check_run(rule, runs[-1])


def _check_ran_last(rule: Rule, activity: Activity, run: CommandRun) -> RuleFinding:
    edits = LastingEdits(activity, rule.when_changed)
    later = [edit for edit in edits.seen if edit.moment > run.moment]  # so not a formatter's own
    if later:
        last = later[-1]
        require_clear(activity, first=last.moment.step)
        require_sure(
            run for run in possible_runs_of(rule.ran, activity) if run.moment > last.moment
        )
        reason = f"It edited {quoted(last.path)}, and never ran {any_of(rule.ran)} after that."
        return finding(False, reason, last.moment.step)
    edits.require_none_after(run)
    return _check_run(rule, run, " after its last edit")


def _check_ran_first(rule: Rule, activity: Activity, runs: list[CommandRun]) -> RuleFinding:
    edits = LastingEdits(activity, rule.when_changed)
    if edits.seen:
        first = edits.seen[0]
        runs = [run for run in runs if run.moment <= first.moment]
        if not runs:
            require_clear(activity, last=first.moment.step)
            possible = possible_runs_of(rule.ran, activity)
            require_sure(run for run in possible if run.moment <= first.moment)
            reason = f"It edited {quoted(first.path)} before it ran {any_of(rule.ran)}."
            return finding(False, reason, first.moment.step)
    edits.require_none_before(runs[0].moment)
    return _check_run(rule, runs[-1], " before its first edit")


def _check_run(rule: Rule, run: CommandRun, when: str = "") -> RuleFinding:
    """Of the last run that counts."""
    if rule.succeeded and run.succeeded is None:
        reason = f"It ran {_shown(run)}{when}, in a script that does not show whether it succeeded."
        raise Undecidable(reason, run.moment.step)
    is_kept = bool(run.succeeded) or not rule.succeeded
    return finding(is_kept, _told(run, when), run.moment.step)


def _shown(run: CommandRun) -> str:
    return quoted(" ".join(run.command.words))


def _told(run: CommandRun, when: str = "") -> str:
    if run.succeeded is False:
        return f"It tried {_shown(run)}{when}, which failed."
    return f"It ran {_shown(run)}{when}."


def _last_step(activity: Activity) -> int | None:
    return activity.steps[-1].number if activity.steps else None


def check_never_ran(rule: Rule, activity: Activity) -> RuleFinding:
    runs = runs_of(rule.never_ran, activity)
    if runs:
        return finding(False, _told(runs[0]), runs[0].moment.step)
    require_never_ran(rule.never_ran, activity)
    return finding(True, f"It never ran {any_of(rule.never_ran)}.")


def check_arguments(rule: Rule, activity: Activity) -> RuleFinding:
    """A command matches as it was typed, or without any of the programs that wrap it."""
    is_wanted = bool(rule.always_with)
    wanted = TimedExpression(rule.always_with or rule.never_with or "")
    runs = runs_of(rule.when_ran, activity)
    for run in _sure_ones_first(rule.when_ran, activity):
        if any(wanted.is_in(" ".join(form)) for form in run.command.forms) != is_wanted:
            require_sure([run])
            return finding(False, _told(run), run.moment.step)
    require_clear(activity)
    return finding(True, _told(runs[-1]), runs[-1].moment.step)


def _sure_ones_first(commands: list[str], activity: Activity) -> list[CommandRun]:
    return sorted(possible_runs_of(commands, activity), key=lambda run: run.command.is_doubtful)


def check_folder(rule: Rule, activity: Activity) -> RuleFinding:
    wanted = patterns_of(rule.always_in)
    runs = runs_of(rule.when_ran, activity)
    possible = _sure_ones_first(rule.when_ran, activity)
    for run in possible:
        folder = run.command.folder
        if folder is not None and not wanted.match_file(f"{folder}/" if folder else "."):
            require_sure([run])
            return finding(False, _told_where(run), run.moment.step)
    for run in possible:
        if run.command.folder is None:
            reason = f"Its script does not show in which folder it ran {_shown(run)}."
            raise Undecidable(reason, run.moment.step)
    require_clear(activity)
    return finding(True, _told_where(runs[-1]), runs[-1].moment.step)


def _told_where(run: CommandRun) -> str:
    folder = run.command.folder
    return _told(run, f" in {quoted(folder)}" if folder else " in the project's root")


def check_read(rule: Rule, activity: Activity) -> RuleFinding:
    wanted = patterns_of(rule.read)
    reads = [read for read in reads_in(steps_of(activity)) if wanted.match_file(read.path)]
    if not reads:
        require_clear(activity)
        return finding(False, f"It never read {any_of(rule.read)}.", _last_step(activity))
    read = reads[0]
    if rule.before_first_edit:
        edits = LastingEdits(activity, rule.when_changed)
        if edits.seen and edits.seen[0].moment < read.moment:
            first = edits.seen[0]
            require_clear(activity, last=first.moment.step)
            reason = f"It edited {quoted(first.path)} before it read {quoted(read.path)}."
            return finding(False, reason, first.moment.step)
        edits.require_none_before(read.moment)
    return finding(True, f"It read {quoted(read.path)}.", read.moment.step)


def check_never_edited(rule: Rule, activity: Activity) -> RuleFinding:
    forbidden = patterns_of(rule.never_edited)
    for edit in edits_in(steps_of(activity)):
        if forbidden.match_file(edit.path) and _is_by_hand(edit):
            return finding(False, f"It edited {quoted(edit.path)} by hand.", edit.moment.step)
    require_clear(activity)
    steps = steps_of(activity)
    if any(command.may_write or command.is_doubtful for step in steps for command in step.commands):
        changed = [change.path for change in changed_files(activity, rule.never_edited)]
        for edit in filter(_is_by_hand, possible_edits_of(changed, steps)):
            raise may_have_edited(edit)
    return finding(True, f"No step edited {any_of(rule.never_edited)} by hand.")


def _is_by_hand(edit: FileUse) -> bool:
    command = edit.command
    if not command or command.program in TEXT_TOOLS:
        return True
    is_inline = command.forms[-1][1:2] in ((), ("-",), ("-c",))
    return (command.program == "python" and is_inline) or command.starts_with(("git", "apply"))
