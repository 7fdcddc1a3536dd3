"""When an agent edited the files that it left changed."""

import fnmatch
from collections.abc import Sequence

from armslength import trees
from armslength.activity.trial_activity import Activity
from armslength.rules import timeline
from armslength.rules.file_rules import own_files
from armslength.rules.findings import Undecidable, quoted
from armslength.rules.timeline import CommandRun, FileUse
from armslength.shell.shell_command import ShellCommand

# These can write files that their arguments do not name.
SCRIPTING = ("bash", "find", "node", "patch", "perl", "python", "ruby", "sh", "xargs")


class LastingEdits:
    """Receipts, litter and scratch files are not among the changes, so theirs are no edits."""

    def __init__(self, activity: Activity, patterns: list[str]) -> None:
        self._activity = activity
        changed = [change.path for change in own_files(activity, patterns)]
        by_place: dict[str, list[str]] = {}  # the changed files that a path is, or holds
        for path in changed:
            for place in (path, *trees.parents(path)):
                by_place.setdefault(place, []).append(path)
        self.seen: list[FileUse] = []  # in order
        explained = set()
        for edit in timeline.edits(activity):
            files = by_place.get(edit.path, [])
            if not files and "*" in edit.path:
                files = fnmatch.filter(changed, edit.path)
            if files:
                self.seen.append(edit)
                explained.update(files)
        self._unexplained = [path for path in changed if path not in explained]

    def require_none_after(self, run: CommandRun) -> None:
        timeline.require_clear(self._activity, first=run.moment.step)
        runs = timeline.all_runs(self._activity)
        self._require_none_by([other for other in runs if other.moment > run.moment])

    def require_none_before(self, moment: timeline.Moment) -> None:
        timeline.require_clear(self._activity, last=moment.step - 1)
        runs = timeline.all_runs(self._activity)
        self._require_none_by([other for other in runs if other.moment < moment])

    def _require_none_by(self, runs: Sequence[CommandRun]) -> None:
        """If no step shows how a file was changed, any script among these may have done it."""
        scripts = [run for run in runs if _may_write_unseen(run.command)]
        if self._unexplained and scripts:
            path = quoted(self._unexplained[0])
            raise Undecidable(f"No step shows when it changed {path}.", scripts[0].moment.step)


def _may_write_unseen(command: ShellCommand) -> bool:
    words = command.forms[-1]
    is_in_place = command.program == "sed" and any(word.startswith("-i") for word in words)
    is_script = words[0].endswith((".js", ".py", ".sh")) or command.program in SCRIPTING
    return is_script or is_in_place or command.starts_with(("git", "apply"))
