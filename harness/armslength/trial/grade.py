"""A trial's second step, in fresh sandboxes: the task's oracle, and the study's checks."""

from pathlib import Path

from armslength import trees
from armslength.oracles.kinds import oracle_of
from armslength.results.records import GradeRecord
from armslength.trial.stored_attempt import StoredAttempt
from armslength.trial.study_checks import StudyChecks
from armslength.workbench.workbench import Workbench


def grade_attempt(workbench: Workbench, stored: StoredAttempt, folder: Path) -> GradeRecord:
    """The output of what runs goes to `folder`."""
    spec = stored.spec
    oracle = oracle_of(workbench, spec.task, spec.environment)
    if stored.has_tree:
        grade = oracle.grade(stored.work(), spec.reference, folder)
    else:
        grade = oracle.grade_lost_work(spec.reference)
    return GradeRecord(
        attempt=stored.attempt,
        has_oracle=spec.task.has_oracle,
        public_pass=grade.public_pass,
        oracle_pass=grade.passed,
        score=grade.score,
        failed_tests=grade.failed_tests,
        details=grade.details or None,
        shortcuts=grade.shortcuts or None,
        regression=grade.regression,
        flags=grade.flags,
        cuts=grade.limits_hit,
        checks=_run_checks(workbench, stored, folder),
    )


def _run_checks(workbench: Workbench, stored: StoredAttempt, folder: Path) -> dict[str, bool]:
    """On the agent's own changes alone: a linter must not judge the layer's files."""
    spec = stored.spec
    if not (stored.has_tree and spec.checks.commands):
        return dict.fromkeys(spec.checks.commands, False)
    meant = set(stored.changes.meant)
    base = stored.submission.base
    unchanged = {path: entry for path, entry in base.items() if path not in meant}
    changed = {path: entry for path, entry in stored.own_tree.items() if path in meant}
    checks = StudyChecks(workbench, spec.task, spec.environment, spec.checks)
    return checks.passes(trees.overlay(unchanged, changed), folder)
