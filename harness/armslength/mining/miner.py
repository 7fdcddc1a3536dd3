"""Walking a repository's history until enough of its commits have become valid tasks."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from armslength.errors import InputError
from armslength.languages.ecosystem import DependenciesUnavailable
from armslength.mining.candidate import Candidate
from armslength.mining.commit_filter import check_prompt
from armslength.mining.commit_screen import CommitScreen
from armslength.mining.drop_reasons import Dropped, DropReason, Remedy
from armslength.mining.history import History
from armslength.mining.mining_options import USUAL_LIMIT, MiningOptions
from armslength.mining.mining_result import MiningResult
from armslength.mining.no_tasks import refuse_unknown_languages, why_no_tasks
from armslength.mining.pins import find_pins, read_pins
from armslength.mining.rewriting import Rewriter
from armslength.mining.task_checks import load_draft, validate_mined
from armslength.mining.task_draft import TaskDraft
from armslength.mining.task_drafter import TaskDrafter
from armslength.run.progress import Progress
from armslength.study.model import Study, Task
from armslength.workbench.environment import Environment
from armslength.workbench.parallel import finish_each
from armslength.workbench.workbench import Workbench

MAX_FAILURES_IN_A_ROW = 12  # twice as many once a task has been found
CANDIDATES_PER_JOB = 4  # in one batch


@dataclass(frozen=True)
class _LoadedDraft:
    """A draft that is ready for validation."""

    draft: TaskDraft
    task: Task
    environment: Environment


class Miner:
    """Makes tasks for a study's arms and settings. The workbench must have the study's trees."""

    def __init__(
        self,
        history: History,
        options: MiningOptions,
        study: Study,
        workbench: Workbench,
        progress: Progress,
    ) -> None:
        self._history = history
        self._options = options
        self._study = study
        self._workbench = workbench
        self._progress = progress
        self._result = MiningResult()
        self._drafter = TaskDrafter(history, options, study, workbench)
        self._pins = options.pins or find_pins(history)

    def mine(self, known: Collection[str] = (), rewriter: Rewriter | None = None) -> MiningResult:
        """The newest commits that are valid tasks. `known` ones count, and stay as they are."""
        self._warn_of_missing_history()
        if self._pins:
            changes = read_pins(self._pins, self._history)
            has_test_command = bool(self._options.test_command)
            candidates = iter([Candidate(change, has_test_command) for change in changes])
            limit = self._options.limit or len(changes)
        else:
            if not self._options.test_command:
                refuse_unknown_languages(self._history)
            candidates = self._filtered_candidates(checks_prompts=not rewriter)
            limit = self._options.limit or USUAL_LIMIT

        self._progress.begin("Tasks to mine, at most", limit)
        self._keep_up_to(limit, candidates, known, rewriter)
        result = self._result
        self._progress.notify(result.summary())
        if self._pins and result.dropped:
            raise InputError(
                f"{result.dropped_log()}These commits cannot be used as tasks. "
                f"Remove them from {self._pins}. For tasks that no tests grade, give --no-oracle."
            )
        if not result.kept:
            raise why_no_tasks(result, self._history, bool(self._options.test_command))
        return result

    @property
    def _gives_up(self) -> bool:
        return not self._pins and self._result.environment_keeps_failing

    def _warn_of_missing_history(self) -> None:
        if self._history.is_shallow and not self._pins:
            self._progress.warn(
                "this clone is shallow. For more tasks, run `git fetch --unshallow`"
            )
        if (self._history.root / ".gitmodules").exists():
            self._progress.warn(
                "submodules are empty in tasks, so a commit is dropped if its tests need one"
            )

    def _filtered_candidates(self, checks_prompts: bool) -> Iterator[Candidate]:
        screen = CommitScreen(self._study, checks_prompts)
        for change in self._history.changes():
            candidate = Candidate(change, bool(self._options.test_command))
            try:
                screen.check_change(candidate)
                screen.check_fairness(candidate)
            except Dropped as why:
                self._result.drop(candidate, why)
            else:
                yield candidate

    def _keep_up_to(
        self,
        limit: int,
        candidates: Iterator[Candidate],
        known: Collection[str],
        rewriter: Rewriter | None,
    ) -> None:
        kept = self._result.kept
        failures = 0
        while len(kept) < limit:
            if failures >= MAX_FAILURES_IN_A_ROW * (2 if kept else 1):
                return
            if self._gives_up:
                return
            batch_size = min(limit - len(kept), CANDIDATES_PER_JOB * self._workbench.jobs)
            batch = list(islice(candidates, batch_size))
            if not batch:
                return
            failures += len(batch)
            drafts = self._validate([each for each in batch if each.commit_id not in known])
            for candidate in batch:
                draft = drafts.get(candidate)
                if candidate.commit_id in known or (draft and self._add_task(draft, rewriter)):
                    kept.append(candidate)
                    failures = 0

    def _validate(self, batch: Sequence[Candidate]) -> dict[Candidate, TaskDraft]:
        """The drafts of those that are valid. The rest are dropped."""
        loaded: list[_LoadedDraft] = []
        for candidate in batch:
            if self._gives_up and not loaded:
                break
            try:
                loaded.append(self._load(candidate))
            except Dropped as why:
                self._result.drop(candidate, why)

        valid = {}

        def record(item: _LoadedDraft, why: Dropped | None) -> None:
            candidate = item.draft.candidate
            if why:
                self._result.drop(candidate, why)
                self._progress.notify(f"  {candidate.name}: {why.reason.text}")
            else:
                valid[candidate] = item.draft
                self._progress.advance()
                self._progress.notify(f"  {candidate.name}: valid")

        finish_each(self._workbench, self._why_invalid, loaded, record)
        return valid

    def _load(self, candidate: Candidate) -> _LoadedDraft:
        draft = self._drafter.draft(candidate)
        task = load_draft(draft, self._study)
        try:
            environment = self._workbench.environment(self._study.config, self._study.setup, task)
        except DependenciesUnavailable as error:
            raise Dropped(DropReason(error.summary, Remedy.ENVIRONMENT), error.detail) from None
        return _LoadedDraft(draft, task, environment)

    def _why_invalid(self, item: _LoadedDraft) -> Dropped | None:
        candidate = item.draft.candidate
        try:
            notes = validate_mined(candidate, item.task, item.environment, self._workbench)
        except Dropped as why:
            return why
        for note in notes:
            self._progress.warn(f"{candidate.name}: {note}")
        return None

    def _add_task(self, draft: TaskDraft, rewriter: Rewriter | None) -> bool:
        """Give a valid draft its prompt. False if it is dropped for lack of a fair one."""
        candidate = draft.candidate
        if not rewriter:
            self._result.inputs |= draft.study_files(candidate.prompt)
            return True
        try:
            prompt = rewriter.rewrite(candidate)
            check_prompt(candidate, f"\n{prompt}")  # it has no heading
        except Dropped as why:
            self._result.drop(candidate, why)
            return False
        self._result.inputs |= draft.study_files(prompt, prompt_by=rewriter.model)
        return True
