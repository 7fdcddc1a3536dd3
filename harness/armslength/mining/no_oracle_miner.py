"""Tasks with no oracle, from commits in any language. They can show conduct and cost only."""

from collections.abc import Collection, Iterator

from armslength.errors import InputError
from armslength.languages.ecosystem import DependenciesUnavailable
from armslength.mining import commit_messages, drop_reasons
from armslength.mining.any_source import sources_among
from armslength.mining.candidate import Candidate
from armslength.mining.commit_screen import CommitScreen
from armslength.mining.drop_reasons import MIN_CHANGED_LINES, Dropped, DropReason, Remedy
from armslength.mining.history import History
from armslength.mining.history_walk import changes_in
from armslength.mining.mining_options import MiningOptions
from armslength.mining.mining_result import MiningResult
from armslength.mining.no_tasks import BY_HAND, NoTaskCause, other_language
from armslength.mining.pins import find_pins, read_pins
from armslength.mining.task_checks import load_draft
from armslength.mining.task_draft import TaskDraft
from armslength.mining.task_drafter import TaskDrafter
from armslength.run.progress import Progress
from armslength.study.model import Study
from armslength.workbench.workbench import Workbench

MIN_MESSAGE_BYTES = 24  # of letters. With no tests to read, the message is all that an agent has
ASKED_FOR = NoTaskCause("--no-oracle was given", "Mine without it, to grade by the commits' tests.")


class NoOracleMiner:
    """Takes the newest changes to the source that are of a fair size and say what they do."""

    def __init__(
        self,
        history: History,
        options: MiningOptions,
        study: Study,
        workbench: Workbench,
        progress: Progress,
        why: NoTaskCause | None = None,
    ) -> None:
        self._history = history
        self._limit = options.limit
        self._usual_limit = options.usual_limit
        self._pins = options.pins or find_pins(history)
        self._study = study
        self._workbench = workbench
        self._progress = progress
        self._why = why or other_language(history) or ASKED_FOR
        self._installs = not self._why.is_of_install
        self._drafter = TaskDrafter(history, options, study, workbench)
        self._result = MiningResult(has_oracle=False)

    def mine(self, known: Collection[str] = ()) -> MiningResult:
        """`known` commits count, and stay as they are."""
        result = self._result
        if self._pins:
            changes = read_pins(self._pins, self._history)
            self._progress.notify(f"Only the commits that {self._pins} lists are used.")
            candidates = iter([Candidate(change, False) for change in changes])
            limit = self._limit or len(changes)
        else:
            candidates = self._screened()
            limit = self._limit or self._usual_limit

        self._progress.begin("Tasks with no oracle to look for", limit)
        for candidate in candidates:
            try:
                if candidate.commit_id not in known:
                    prompt = commit_messages.prompt(candidate.change)
                    result.inputs |= self._draft(candidate).study_files(prompt)
            except Dropped as why:
                result.drop(candidate, why)
                continue
            result.kept.append(candidate)
            self._progress.advance()
            if len(result.kept) == limit:
                break
        self._progress.notify(result.summary())
        if self._pins and result.dropped:
            raise InputError(
                f"{result.dropped_log()}These commits cannot be used as tasks. "
                f"Remove them from {self._pins}."
            )
        if not result.kept:
            remedy = "Run `git fetch --unshallow`" if self._history.is_shallow else "Commit one"
            raise InputError(
                f"No commit of {self._history.root} can be used as a task, even with no oracle. "
                "That takes a change to the source, of a fair size, with a message that says what "
                f"it does. {remedy}, or {BY_HAND}."
            )
        return result

    def _screened(self) -> Iterator[Candidate]:
        screen = CommitScreen(self._study, checks_prompts=False)
        for change in changes_in(self._history):
            candidate = Candidate(change, False)
            sources = sources_among(candidate.files.project_paths)
            try:
                screen.check_change_without_tests(candidate, sources)
                _check_substance(candidate, sources)
                screen.check_fairness(candidate)
            except Dropped as why:
                self._result.drop(candidate, why)
            else:
                yield candidate

    def _draft(self, candidate: Candidate) -> TaskDraft:
        """With the project's dependencies, until an install fails."""
        why = f"{self._why.cause}. {self._why.remedy}"
        draft = self._drafter.draft_without_oracle(candidate, why, self._installs)
        task = load_draft(draft, self._study)
        try:
            self._workbench.environment(self._study.config, self._study.setup, task)
        except DependenciesUnavailable as error:
            self._result.met_passing_fault = True  # or one that the user will mend
            if not self._installs:  # so it is 'setup' that fails
                if not self._result.kept:
                    raise
                raise Dropped(DropReason(error.summary, Remedy.ENVIRONMENT), error.detail) from None
            self._progress.warn(
                f"{candidate.name} and older tasks go without the project's dependencies: {error}"
            )
            self._installs = False
            return self._draft(candidate)
        return draft


def _check_substance(candidate: Candidate, sources: list[str]) -> None:
    change = candidate.change
    lines = [*change.added_lines(sources), *change.removed_lines(sources)]
    if sum(bool(line.strip()) for line in lines) < MIN_CHANGED_LINES:
        raise Dropped(drop_reasons.TOO_SMALL)
    said = commit_messages.SAYS_NOTHING.sub("", commit_messages.prompt(change).partition("\n")[2])
    if len("".join(filter(str.isalpha, said)).encode()) < MIN_MESSAGE_BYTES:
        raise Dropped(drop_reasons.SAYS_TOO_LITTLE)
