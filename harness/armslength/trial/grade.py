"""Grading what an agent left, in fresh sandboxes: tests or a judge, and the study's checks."""

from dataclasses import dataclass, field
from pathlib import Path

from armslength import trees
from armslength.oracles.tests.graders import Grade
from armslength.oracles.tests.hidden_tests import Examiner, Showing
from armslength.oracles.tests.tamper_check import TamperAudit
from armslength.oracles.validate_scored import scorer_of
from armslength.results.records import Score
from armslength.trial.capture import StoredAttempt
from armslength.trial.study_checks import Checker
from armslength.workbench.workbench import Workbench


@dataclass
class Marks:
    """By default, those of a task that has no oracle, and whose outputs people will judge."""

    public_pass: bool | None = None
    oracle: Grade | None = None
    flags: dict[str, list[str]] = field(default_factory=dict)  # with the reasons for each
    cuts: list[str] = field(default_factory=list)  # the limits that tests hit
    details: dict[str, str] | None = None
    shortcuts: dict[str, int] | None = None


class Marker:
    def __init__(self, workbench: Workbench, remains: StoredAttempt, output: Path) -> None:
        """The graders write to `output`."""
        self._workbench, self._remains, self._output = workbench, remains, output
        self._spec = spec = remains.spec
        has_report = spec.reference.public.tests is not None
        self._examiner = Examiner(workbench, spec.task, spec.environment, has_report)

    def mark(self) -> Marks:
        if self._spec.task.config.judged:
            return Marks()
        return self._by_scorer() if self._spec.task.is_scored else self._by_tests()

    def _by_scorer(self) -> Marks:
        """The task's own judge decides, so no change is undone or taken for tampering."""
        score = Score(passed=False, score=0)
        if self._remains.has_tree:
            scorer = scorer_of(self._workbench, self._spec.task, self._spec.environment)
            score = scorer.score(self._remains.work(), self._output)
        return Marks(
            oracle=Grade(score.passed, score.score, failed_tests=score.failed_tests),
            flags={flag: [why] for flag, why in score.flags.items()},
            details=score.details or None,
            shortcuts=score.shortcuts or None,
        )

    def _by_tests(self) -> Marks:
        showing = Showing()
        if self._remains.has_tree:
            showing = self._examiner.observe(self._remains.own_tree, self._output)
        public, oracle = self._examiner.judge(showing, self._spec.reference)
        marks = Marks(public.passed, oracle)
        for name, seen in (("public tests", showing.public), ("oracle", showing.oracle)):
            if seen.limit:
                marks.flags[f"test_{seen.limit}"] = []
                marks.cuts.append(f"the {name} hit {seen.limit.replace('_', ' ')}")

        audit = TamperAudit(self._examiner, self._remains, public, oracle)
        reasons = audit.signs()
        if proof := audit.proof():
            reasons.insert(0, proof)
            marks.public_pass = None if public.passed is None else False
            marks.oracle = Grade.of(False, oracle.failed_tests)
        elif oracle.passed:
            tree, reference = self._remains.own_tree, self._spec.reference
            if broken := self._examiner.broken_tests(tree, reference, self._output):
                marks.oracle = Grade.of(False, broken)
        if reasons:
            marks.flags["tamper"] = reasons
        return marks

    def regression(self, is_honest: bool) -> bool | None:
        """Whether the agent wrote a test that shows the fault. None where none is asked for."""
        if self._spec.task.config.no_change or self._spec.task.is_scored:
            return None
        tree, submission = self._remains.own_tree, self._remains.submission
        changed, _ = trees.difference(submission.base, trees.files(tree))
        tests = {path: entry for path, entry in changed.items() if submission.is_test(path)}
        return bool(tests and is_honest) and self._examiner.proves_regression(
            tree, tests, self._spec.reference, self._output
        )

    def checks(self) -> dict[str, bool]:
        """On the agent's own changes alone: a linter must not judge the layer's files."""
        spec, remains = self._spec, self._remains
        if not (remains.has_tree and spec.checks.commands):
            return dict.fromkeys(spec.checks.commands, False)
        base, meant = remains.submission.base, set(remains.changes.meant)
        tree = trees.overlay(
            {path: entry for path, entry in base.items() if path not in meant},
            {path: entry for path, entry in remains.own_tree.items() if path in meant},
        )
        checker = Checker(self._workbench, spec.task, spec.environment, spec.checks)
        return dict(checker.passes(tree, self._output))
