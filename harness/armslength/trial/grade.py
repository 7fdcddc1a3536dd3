"""A trial's second step, in fresh sandboxes: the task's oracle, and the study's checks."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from armslength import trees
from armslength.oracles.kinds import oracle_of
from armslength.results.trial_records import GradeRecord
from armslength.trees import Tree
from armslength.trial.stored_attempt import StoredAttempt
from armslength.trial.study_checks import RuleChecks, StudyChecks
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
    spec = stored.spec
    if not (stored.has_tree and spec.checks.commands):
        return dict.fromkeys(spec.checks.commands, False)
    checks = StudyChecks(workbench, spec.task, spec.environment, spec.checks)
    return checks.passes(_checked_tree(stored), folder)


def run_rule_checks(
    workbench: Workbench, stored: StoredAttempt, names: Collection[str], folder: Path
) -> dict[str, bool]:
    spec = stored.spec
    commands = {name: spec.rule_checks.commands[name] for name in names}
    wanted = replace(spec.rule_checks, commands=commands)
    checks = RuleChecks(workbench, spec.task, spec.environment, wanted)
    return checks.passes(_checked_tree(stored), folder)


def _checked_tree(stored: StoredAttempt) -> Tree:
    """With the agent's own changes alone: a linter must not judge the layer's files."""
    meant = set(stored.changes.meant)
    base = stored.submission.base
    unchanged = {path: entry for path, entry in base.items() if path not in meant}
    changed = {path: entry for path, entry in stored.own_tree.items() if path in meant}
    return trees.overlay(unchanged, changed)
