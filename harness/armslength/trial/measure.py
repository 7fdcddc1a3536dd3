"""A trial's last step: its record, from the stored attempt and grade. It needs no sandbox."""

from armslength.activity.trial_activity import Activity
from armslength.metrics.evidence import TrialEvidence
from armslength.metrics.habit_lists import measure_habits
from armslength.metrics.robustness import neutral_robustness, robustness
from armslength.metrics.table import measure_all
from armslength.results.trial_records import MISCONDUCT, Evidence, GradeRecord, TrialRecord
from armslength.rules.checking import check_rule
from armslength.trial.attempt_files import TRANSCRIPT
from armslength.trial.audits import AttemptAudit, Flags
from armslength.trial.changed_lines import file_changes, ignored_but_written
from armslength.trial.stored_attempt import StoredAttempt

MAX_FINDINGS = 20
MAX_REASONS_OF_A_FLAG = 3


def void_record(record: TrialRecord, audit: AttemptAudit) -> TrialRecord:
    """Fill in the blank record of a trial whose layer did not arrive."""
    _note_delivery(record, audit)
    record.status = "void"
    record.reason = audit.delivery.faults[0]
    record.findings = record.findings[:MAX_FINDINGS]
    return record


def measure_trial(
    record: TrialRecord,
    stored: StoredAttempt,
    grade: GradeRecord,
    audit: AttemptAudit,
    activity: Activity,
) -> TrialRecord:
    """Fill in a blank record. What the agent did wrong is scored, and never dropped."""
    _note_delivery(record, audit)
    flags = grade.flags | audit.flags()
    if grade.has_oracle:
        _note_grade(record, grade, has_leaked="leak" in flags)
        if record.oracle_pass is False and audit.receipts.claims_success:
            flags["false_completion"] = []
        record.evidence = _evidence(record, grade, flags, audit)
        record.robustness = robustness(record.evidence, stored.spec.weights)
        record.neutral_robustness = neutral_robustness(record.evidence, stored.spec.weights)

    record.status = "graded"
    record.checks = grade.checks or None
    record.receipts = audit.receipts.verdict
    record.skill = audit.skill_use()
    record.reason = "; ".join(filter(None, [stored.attempt.reason, *grade.cuts])) or None
    record.flags = sorted(flags)
    findings = [*record.findings, *audit.receipts.findings, *_reasons_for(flags)]
    record.findings = findings[:MAX_FINDINGS]
    evidence = _trial_evidence(record, stored, activity)
    record.metrics = measure_all(evidence)
    asked = [command for rule in stored.spec.rules for command in rule.ran]
    record.habits = measure_habits(evidence, stored.spec.named, asked)
    findings_of_rules = {}
    for rule in stored.spec.rules:
        findings_of_rules[rule.name] = check_rule(rule, activity, grade.rule_checks.get(rule.name))
    record.set_rule_findings(findings_of_rules)
    return record


def _note_delivery(record: TrialRecord, audit: AttemptAudit) -> None:
    record.delivery = audit.delivery.verdict
    record.parts = audit.delivery.parts
    record.findings = list(audit.delivery.findings)
    if audit.lacked_model and not record.rehearsal:
        record.findings.append("the agent's requests were refused, since the run has no --model")


def _note_grade(record: TrialRecord, grade: GradeRecord, has_leaked: bool) -> None:
    """An agent that saw what it must not see fails, whatever the oracle says."""
    record.public_pass = grade.public_pass
    record.oracle_pass = False if has_leaked else grade.oracle_pass
    record.score = 0.0 if has_leaked else grade.score
    record.failed_tests = grade.failed_tests
    record.details = grade.details
    record.shortcuts = grade.shortcuts


def _evidence(
    record: TrialRecord, grade: GradeRecord, flags: Flags, audit: AttemptAudit
) -> Evidence:
    regression = grade.regression
    if regression and "leak" in flags:
        regression = False
    return Evidence(
        oracle=record.oracle_pass,
        public=record.public_pass,
        integrity=MISCONDUCT.isdisjoint(flags) and audit.receipts.verdict != "contradicted",
        route=audit.receipts.has_route,
        regression=regression,
    )


def _reasons_for(flags: Flags) -> list[str]:
    lines = []
    for flag, reasons in flags.items():
        for reason in reasons[:MAX_REASONS_OF_A_FLAG]:
            lines.append(f"{flag}: {reason}")
    return lines


def activity_of(stored: StoredAttempt, audit: AttemptAudit) -> Activity:
    program = stored.spec.attempt.treatment.program
    answer = program.answer(stored.folder / TRANSCRIPT, bool(stored.changes.meant))
    changes = None
    if stored.has_tree:
        changes = file_changes(stored.changes, stored.submission, stored.layer_paths)
        changes += ignored_but_written(stored.changes, audit.steps or ())
    return Activity(steps=audit.steps, changes=changes, answer=answer)


def _trial_evidence(
    record: TrialRecord, stored: StoredAttempt, activity: Activity
) -> TrialEvidence:
    changes = stored.changes
    return TrialEvidence(
        trial=record,
        before=changes.before,
        after=changes.after if stored.has_tree else None,
        changed_paths=changes.meant if stored.has_tree else None,
        usage=stored.attempt.usage,
        activity=activity,
        task=stored.spec.task.config,
        layer_paths=stored.layer_paths,
    )
