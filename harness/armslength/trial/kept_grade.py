"""A trial's grade, carried into a regrade for which only the rules have changed."""

import shutil
from collections.abc import Set
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from armslength.benchmarks.official_judge import PATCH
from armslength.oracles.output_files import ORACLE_OUTPUT, PUBLIC_OUTPUT
from armslength.results.trial_records import GradeRecord, TrialRecord
from armslength.trial.trial_folder import TrialFolder

READ_LATER = (ORACLE_OUTPUT, PUBLIC_OUTPUT, PATCH)  # by reports, and for official judges


@dataclass(frozen=True)
class KeptGrade:
    """No test runs again for it, so a flaky one cannot change a published rate."""

    grade: GradeRecord
    output_folder: Path

    @classmethod
    def of(cls, trial: TrialFolder, unchanged_rules: Set[str]) -> Self:
        """Of a trial that is graded, before the regrade begins."""
        grade = trial.stored_grade() or _grade_behind(trial.record(), trial.spec.task.has_oracle)
        for name in grade.rule_checks.keys() - unchanged_rules:
            del grade.rule_checks[name]
        return cls(grade, trial.output_folder)

    def store_in(self, trial: TrialFolder) -> None:
        trial.output_folder.mkdir(exist_ok=True)
        for name in READ_LATER:
            if (self.output_folder / name).is_file():
                shutil.copyfile(self.output_folder / name, trial.output_folder / name)
        trial.save_grade(self.grade)


def _grade_behind(record: TrialRecord, has_oracle: bool) -> GradeRecord:
    """The first release stored no grade.json. Measuring this gives the record's verdict again."""
    attempt = record.attempts[-1]
    flags = {}
    for flag in record.flags:
        own = [line for line in record.findings if line.startswith(f"{flag}: ")]
        flags[flag] = [line.removeprefix(f"{flag}: ") for line in own]
    cuts = (record.reason or "").removeprefix(attempt.reason or "").removeprefix("; ")
    return GradeRecord(
        attempt=attempt,
        has_oracle=has_oracle,
        public_pass=record.public_pass,
        oracle_pass=record.oracle_pass,
        score=record.score,
        failed_tests=record.failed_tests,
        details=record.details,
        shortcuts=record.shortcuts,
        regression=record.evidence.regression if record.evidence else None,
        checks=record.checks or {},
        flags=flags,
        cuts=[cuts] if cuts else [],
    )
