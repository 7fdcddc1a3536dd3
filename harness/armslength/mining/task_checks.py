"""The checks on a commit once it is written as a task: against the study, and in sandboxes."""

from armslength import trees
from armslength.audit import screening
from armslength.errors import InputError, first_few
from armslength.loading.load import load_study
from armslength.mining import drop_reasons, lfs
from armslength.mining.candidate import Candidate
from armslength.mining.drop_reasons import Dropped, DropReason
from armslength.mining.task_draft import TaskDraft
from armslength.oracles.tests.hidden_tests import HiddenTestsOracle
from armslength.oracles.validation import ProblemKind
from armslength.oracles.validation_cache import validate_task
from armslength.study.model import Study, Task
from armslength.trees import Entry
from armslength.workbench.environment import Environment
from armslength.workbench.workbench import Workbench

EMPTY_STUDY = {"study.toml": Entry.of(b""), "arms/native": trees.DIRECTORY}
REASONS: dict[ProblemKind, DropReason] = {
    "passes_unfixed": drop_reasons.PASSES_UNFIXED,
    "flaky": drop_reasons.FLAKY,
}


def load_draft(draft: TaskDraft, study: Study) -> Task:
    """Load it into the study's trees. Raise Dropped if it cannot be used with the study's arms."""
    candidate = draft.candidate
    try:
        alone = load_study(trees.overlay(EMPTY_STUDY, draft.study_files(candidate.prompt)))
    except InputError as error:
        raise Dropped(drop_reasons.NOT_LOADABLE, str(error)) from None
    study.trees.update(alone.trees)
    try:
        screening.refuse_oracle_text(study, alone.tasks.values(), study.arms.values())
    except InputError as error:
        raise Dropped(drop_reasons.ANSWER_GIVEN_AWAY, str(error)) from None
    for arm in study.arms.values():
        if study.trees[arm.files].keys() & candidate.files.changed.keys():
            raise Dropped(drop_reasons.CHANGES_LAYER_FILE)
    return alone.tasks[candidate.name]


def validate_mined(
    candidate: Candidate, task: Task, environment: Environment, workbench: Workbench
) -> None:
    """Raise Dropped unless the task is valid and fair."""
    oracle = HiddenTestsOracle(workbench, task, environment)
    validation = validate_task(oracle, thorough=True, keeps_failure=True)
    if validation.problems:
        problem = validation.problems[0]
        reason = REASONS.get(problem.kind, drop_reasons.TESTS_FAIL)
        detail = problem.message
        if reason == drop_reasons.TESTS_FAIL:
            detail += _lfs_note(candidate)
        raise Dropped(reason, detail)
    unasked = candidate.roles.unasked_for(task.issue)
    if (
        unasked
        and validation.can_grade
        and not oracle.passes_without(validation.reference, unasked)
    ):
        raise Dropped(drop_reasons.LACKS_FILE, ", ".join(unasked))


def _lfs_note(candidate: Candidate) -> str:
    pointers = lfs.pointers_in(candidate.files.after)
    if not pointers:
        return ""
    return (
        f"\nThese Git LFS files are only pointers: {first_few(sorted(pointers), 3)}. If the tests "
        "need them, run `git lfs fetch --all`. "
        f"A task gets at most {lfs.MAX_BYTES_IN_A_TREE >> 20} MB of them."
    )
