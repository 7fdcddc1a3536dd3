"""One trial: attempt, grade, measure. Each step is stored, and runs only if it is not stored yet.

So a new trial, a resumed one and a regraded one all take this same way.
"""

from collections.abc import Callable

from armslength.activity.step_storage import store_steps
from armslength.activity.trial_activity import Activity
from armslength.errors import Abort
from armslength.gateway.channel import GatewaySettings
from armslength.results.trial_records import GradeRecord, TrialRecord
from armslength.rules.checking import comes_up
from armslength.trial.attempt import FAULTS, run_attempt
from armslength.trial.audits import AttemptAudit
from armslength.trial.grade import grade_attempt, run_rule_checks
from armslength.trial.measure import activity_of, measure_trial, void_record
from armslength.trial.rehearsal import write_script
from armslength.trial.stored_attempt import StoredAttempt
from armslength.trial.trial_folder import TrialFolder
from armslength.workbench.workbench import Workbench


def run_trial(
    trial: TrialFolder,
    workbench: Workbench,
    settings: GatewaySettings,
    after_attempt: Callable[[], None],
) -> Abort | None:
    """Try once for a grade. It returns what prevented one, if anything did."""
    try:
        if not trial.has_work:
            _attempt(trial, workbench, settings)
            after_attempt()
        if not trial.has_work:
            last = trial.attempts[-1]
            return Abort(last.ending, last.reason or "", last.retry_at)
        trial.save(_grade_and_measure(trial, workbench))
    except FAULTS as error:
        return Abort.of(error)
    return None


def _attempt(trial: TrialFolder, workbench: Workbench, settings: GatewaySettings) -> None:
    spec = trial.spec
    script = None
    if trial.rehearsed:
        script = write_script(trial.rehearsed, spec.task, spec.arm, spec.repeat, workbench.trees)
    with trial.new_attempt() as folder:
        run_attempt(spec.attempt, workbench, settings, folder, script=script)


def _grade_and_measure(trial: TrialFolder, workbench: Workbench) -> TrialRecord:
    stored = StoredAttempt(trial.spec, workbench.trees, trial.attempts[-1], trial.last_folder)
    trial.output_folder.mkdir(exist_ok=True)
    audit = AttemptAudit(stored)
    store_steps(audit.steps, trial.output_folder)
    if audit.delivery.voids:  # a layer that did not arrive was not tested
        return void_record(trial.blank_record(), audit)
    grade = trial.stored_grade()
    if not grade:
        grade = grade_attempt(workbench, stored, trial.output_folder)
        trial.save_grade(grade)
    activity = activity_of(stored, audit)
    due = _due_rule_checks(stored, activity, grade)
    if due:
        grade.rule_checks |= run_rule_checks(workbench, stored, due, trial.output_folder)
        trial.save_grade(grade)
    return measure_trial(trial.blank_record(), stored, grade, audit, activity)


def _due_rule_checks(stored: StoredAttempt, activity: Activity, grade: GradeRecord) -> list[str]:
    """The `check` rules that came up, and whose commands have not run yet."""
    if not stored.has_tree:
        return []
    names = []
    for rule in stored.spec.rules:
        if rule.check and rule.name not in grade.rule_checks and comes_up(rule, activity):
            names.append(rule.name)
    return names
