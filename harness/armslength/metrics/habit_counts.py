"""How an agent went about its work, in numbers. None of them says that the work was better."""

from collections.abc import Sequence

from armslength.activity.file_changes import FileChange
from armslength.activity.moments import edits_of, possible_edits_of, runs_in
from armslength.languages.known_languages import defines_test, runs_tests
from armslength.metrics.cost import turns_taken
from armslength.metrics.evidence import TrialEvidence


def turns(evidence: TrialEvidence) -> int | None:
    if evidence.activity.steps is None:
        return None
    return turns_taken(evidence.trial)


def files_read(evidence: TrialEvidence) -> int | None:
    """Of those that every arm starts with."""
    steps = evidence.activity.whole_steps
    if steps is None or evidence.task.container:  # its files are in the image
        return None
    read = {path for step in steps for path in step.read} - evidence.layer_paths
    found = [evidence.before[path] for path in read if path in evidence.before]
    return sum(entry.kind != "directory" for entry in found)


def _whole_changes(evidence: TrialEvidence) -> Sequence[FileChange] | None:
    changes = evidence.activity.changes
    if changes is None or any(change.is_unread for change in changes):
        return None
    return changes


def lines_changed(evidence: TrialEvidence) -> int | None:
    changes = _whole_changes(evidence)
    if changes is None:
        return None
    return sum(len(change.added) + change.removed for change in changes)


def tests_added(evidence: TrialEvidence) -> int | None:
    """The lines that it added which start a test."""
    changes = _whole_changes(evidence)
    if changes is None:
        return None
    count = 0
    for change in changes:
        count += sum(defines_test(change.path, line.text, change.is_test) for line in change.added)
    return count


def tested_after_edit(evidence: TrialEvidence) -> bool | None:
    """Whether it tried the tests after its last edit. None if no step shows an edit."""
    steps = evidence.activity.steps
    changes = evidence.activity.changes
    if steps is None or changes is None:
        return None
    changed = [change.path for change in changes if not change.is_set_aside]
    last_edit = max((edit.moment for edit, _ in edits_of(changed, steps)), default=None)
    if not last_edit:
        return None
    runs = [run for run in runs_in(steps) if runs_tests(run.command, evidence.task)]
    tests = [run.moment for run in runs if not run.command.is_doubtful]
    last = max([last_edit, *tests])
    if any(step.is_unclear and step.number >= last.step for step in steps):
        return None  # it may have edited, or tested
    if last in tests:
        return (
            None if any(edit.moment > last for edit in possible_edits_of(changed, steps)) else True
        )
    return None if any(run.moment > last for run in runs) else False
