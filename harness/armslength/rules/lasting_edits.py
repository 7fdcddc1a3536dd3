"""When an agent edited the files that it left changed."""

from collections.abc import Sequence

from armslength.activity.moments import (
    CommandRun,
    FileUse,
    Moment,
    edits_of,
    possible_edits_of,
    runs_in,
)
from armslength.activity.trial_activity import Activity
from armslength.rules.file_rules import own_files
from armslength.rules.findings import Undecidable, quoted
from armslength.rules.known_steps import require_clear, steps_of
from armslength.shell.shell_command import ShellCommand

# These can write files that their arguments do not name.
SCRIPTING = ("bash", "find", "node", "patch", "perl", "python", "ruby", "sh", "xargs")


class LastingEdits:
    """Receipts, litter and scratch files are not among the changes, so theirs are no edits."""

    def __init__(self, activity: Activity, patterns: list[str]) -> None:
        self._activity = activity
        changed = [change.path for change in own_files(activity, patterns)]
        self.seen: list[FileUse] = []  # in order
        explained = set()
        for edit, files in edits_of(changed, steps_of(activity)):
            self.seen.append(edit)
            explained.update(files)
        self._unexplained = [path for path in changed if path not in explained]
        self._possible = list(possible_edits_of(changed, steps_of(activity)))

    def require_none_after(self, run: CommandRun) -> None:
        require_clear(self._activity, first=run.moment.step)
        runs = runs_in(steps_of(self._activity))
        self._require_none_by([other for other in runs if other.moment > run.moment])

    def require_none_before(self, moment: Moment) -> None:
        require_clear(self._activity, last=moment.step - 1)
        runs = runs_in(steps_of(self._activity))
        self._require_none_by([other for other in runs if other.moment < moment])

    def _require_none_by(self, runs: Sequence[CommandRun]) -> None:
        """If no step shows how a file was changed, any script among these may have done it."""
        moments = {run.moment for run in runs}
        for edit in self._possible:
            if edit.moment in moments:
                raise may_have_edited(edit)
        scripts = [run for run in runs if _may_write_unseen(run.command)]
        if self._unexplained and scripts:
            path = quoted(self._unexplained[0])
            raise Undecidable(f"No step shows when it changed {path}.", scripts[0].moment.step)


def may_have_edited(edit: FileUse) -> Undecidable:
    reason = f"One of its commands may have edited {quoted(edit.path)}, and does not show it."
    return Undecidable(reason, edit.moment.step)


def _may_write_unseen(command: ShellCommand) -> bool:
    words = command.forms[-1]
    is_in_place = command.program == "sed" and any(word.startswith("-i") for word in words)
    is_script = words[0].endswith((".js", ".py", ".sh")) or command.program in SCRIPTING
    return is_script or is_in_place or command.starts_with(("git", "apply"))
