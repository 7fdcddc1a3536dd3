"""How an agent went about its work, in numbers. None of them says that the work was better."""

from armslength.activity.step import Step
from armslength.languages.known_languages import defines_test, runs_tests
from armslength.metrics.evidence import TrialEvidence


def turns(evidence: TrialEvidence) -> int | None:
    """The model's answers that called a tool, and its last one."""
    steps = evidence.activity.steps
    if steps is None:
        return None
    return len({step.turn for step in steps}) + 1


def files_read(evidence: TrialEvidence) -> int | None:
    """Of those that every arm starts with."""
    steps = evidence.activity.steps
    if steps is None:
        return None
    read = {path for step in steps for path in step.read} - evidence.layer_paths
    return sum(
        evidence.before[path].kind != "directory" for path in read if path in evidence.before
    )


def lines_changed(evidence: TrialEvidence) -> int | None:
    changes = evidence.activity.changes
    if changes is None:
        return None
    return sum(len(change.added) + change.removed for change in changes)


def tests_added(evidence: TrialEvidence) -> int | None:
    """The lines that it added which start a test."""
    changes = evidence.activity.changes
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
    changed = {change.path for change in changes} - evidence.layer_paths
    has_tested = False
    for step in reversed(steps):
        if changed.isdisjoint(step.edited):
            has_tested = has_tested or _ends_with_tests(step, set(), evidence)
        else:
            return has_tested or _ends_with_tests(step, changed, evidence)
    return None


def _ends_with_tests(step: Step, changed: set[str], evidence: TrialEvidence) -> bool:
    """Whether it runs tests, and writes none of the changed files afterwards."""
    for command in reversed(step.commands):
        if runs_tests(command, evidence.task):
            return True
        if not changed.isdisjoint(command.written):
            return False
    return False
