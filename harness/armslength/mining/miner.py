"""Trying a repository's commits until enough of them have become valid tasks.

Several are tried at once, but their outcomes are taken in order. So the tasks do not depend on
timing, and a higher limit only adds to them.
"""

from collections.abc import Callable, Collection, Iterator
from functools import partial

from armslength.errors import InputError
from armslength.mining.candidate import Candidate
from armslength.mining.commit_screen import CommitScreen
from armslength.mining.drop_reasons import Dropped
from armslength.mining.history import Change, History
from armslength.mining.history_walk import changes_in
from armslength.mining.layer_lines import LayerLines
from armslength.mining.mining_options import MiningOptions
from armslength.mining.mining_result import MiningResult
from armslength.mining.no_tasks import refuse_unknown_languages, why_no_tasks
from armslength.mining.pins import find_pins, read_pins
from armslength.mining.prompts.rewriting import Rewriter
from armslength.mining.task_checks import load_draft
from armslength.mining.task_choice import TaskChoice
from armslength.mining.task_draft import TaskDraft
from armslength.mining.task_drafter import TaskDrafter
from armslength.mining.validation_queue import CommitOutcome, ValidationQueue, open_queue
from armslength.run.progress import Progress
from armslength.study.model import Study
from armslength.workbench.install_failures import PassingInstallFault
from armslength.workbench.workbench import Workbench

MAX_FAILURES_IN_A_ROW = 12  # twice as many once a task has been found
SHARED_FAILURE = 0.1  # what a commit counts for if its install has failed already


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
        self._places: dict[str, int] = {}  # in the history, from the newest
        self._failures = 0.0  # since the last task
        self._failed_installs: set[str] = set()
        self._pins = options.pins or find_pins(history)

    def mine(self, known: Collection[str] = (), rewriter: Rewriter | None = None) -> MiningResult:
        """`known` commits count towards the limit, and stay as they are."""
        self._warn_of_missing_history()
        if not (self._pins or self._options.test_command):
            refuse_unknown_languages(self._history)
        with open_queue(self._workbench, self._study) as queue:
            if self._pins:
                changes = read_pins(self._pins, self._history)
                self._progress.notify(f"Only the commits that {self._pins} lists are used.")
                candidates = iter([self._candidate(change) for change in changes])
                limit = self._options.limit or len(changes)
            else:
                candidates = self._best_first(queue, checks_prompts=not rewriter)
                limit = self._options.limit or self._options.usual_limit
            self._progress.begin("Tasks to look for", limit)
            for outcome in self._outcomes(queue, candidates, limit, known):
                self._take(outcome, rewriter)
                if self._gives_up:
                    break

        result = self._result
        result.kept.sort(key=lambda each: self._places[each.commit_id])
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
        if self._failures >= MAX_FAILURES_IN_A_ROW * (2 if self._result.kept else 1):
            return True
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

    def _candidate(self, change: Change) -> Candidate:
        self._places[change.commit.hexsha] = len(self._places)
        return Candidate(change, bool(self._options.test_command))

    def _best_first(self, queue: ValidationQueue, checks_prompts: bool) -> Iterator[Candidate]:
        def passes(check: Callable[[Candidate], None], candidate: Candidate) -> bool:
            queue.stop_if_cancelled()
            try:
                check(candidate)
            except Dropped as why:
                self._result.drop(candidate, why)
                return False
            return True

        screen = CommitScreen(self._study, checks_prompts)
        newest_first = map(self._candidate, changes_in(self._history))
        changes = filter(partial(passes, screen.check_change), newest_first)
        choice = TaskChoice(LayerLines(self._history, self._study), self._drafter.environment_of)
        return choice.in_order(changes, partial(passes, screen.check_fairness))

    def _outcomes(
        self,
        queue: ValidationQueue,
        candidates: Iterator[Candidate],
        limit: int,
        known: Collection[str],
    ) -> Iterator[CommitOutcome]:
        """In the candidates' order. None is tried unless the limit could still need it."""
        while len(self._result.kept) < limit:
            outcome = queue.next_outcome()
            if outcome:
                yield outcome
                continue
            is_needed = len(self._result.kept) + queue.may_be_valid < limit
            candidate = next(candidates, None) if is_needed and queue.has_room else None
            if candidate:
                self._start(queue, candidate, known)
            elif len(queue):
                queue.wait_for_any()
            else:
                return

    def _start(self, queue: ValidationQueue, candidate: Candidate, known: Collection[str]) -> None:
        if candidate.commit_id in known:
            queue.add_settled(CommitOutcome(candidate))
            return
        try:
            draft = self._drafter.draft(candidate)
            queue.add(draft, load_draft(draft, self._study))
        except Dropped as why:
            queue.add_settled(CommitOutcome(candidate, dropped=why))

    def _take(self, outcome: CommitOutcome, rewriter: Rewriter | None) -> None:
        candidate = outcome.candidate
        try:
            if outcome.dropped:
                raise outcome.dropped
            if outcome.draft:
                self._add_task(outcome.draft, rewriter)
                self._progress.notify(f"  {candidate.name}: valid")
        except Dropped as why:
            self._result.drop(candidate, why)
            self._progress.notify(f"  {candidate.name}: {why.reason.text}")
            self._count_failure(outcome)
            return
        self._result.kept.append(candidate)
        self._progress.advance()
        self._failures = 0

    def _count_failure(self, outcome: CommitOutcome) -> None:
        if not (outcome.install_error and outcome.draft):
            self._failures += 1
            return
        key = outcome.draft.environment_key
        self._failures += SHARED_FAILURE if key in self._failed_installs else 1
        self._failed_installs.add(key)
        if isinstance(outcome.install_error, PassingInstallFault):
            self._result.met_passing_fault = True
            self._progress.warn(
                "an install failed, perhaps only by the fault of the network or this machine. "
                "The next run tries it again, and may then choose other tasks"
            )

    def _add_task(self, draft: TaskDraft, rewriter: Rewriter | None) -> None:
        """Give a valid draft its prompt. Raise Dropped for lack of a fair one."""
        candidate = draft.candidate
        if not rewriter:
            self._result.inputs |= draft.study_files(candidate.prompt)
            return
        prompt = rewriter.prompt_for(candidate, is_pinned=bool(self._pins))
        self._result.inputs |= draft.study_files(prompt.text, prompt_by=prompt.model)
