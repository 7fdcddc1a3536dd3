"""Walking a repository's history until enough of its commits have become valid tasks."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from armslength import trees
from armslength.errors import InputError
from armslength.languages.ecosystem import DependenciesUnavailable
from armslength.languages.known_languages import DEFAULT_LANGUAGE
from armslength.layers.age import short_hash
from armslength.layers.named_programs import programs_named
from armslength.mining import drop_reasons
from armslength.mining.candidate import Candidate
from armslength.mining.commit_filter import CommitFilter, check_files, check_prompt
from armslength.mining.drop_reasons import Dropped, DropReason, Remedy
from armslength.mining.hindsight import find_hindsight
from armslength.mining.history import History
from armslength.mining.install_table import InstallExtras, InstallTables
from armslength.mining.mining_result import MiningResult
from armslength.mining.pins import find_pins, read_pins
from armslength.mining.rewriting import Rewriter
from armslength.mining.task_checks import load_draft, validate_mined
from armslength.mining.task_draft import TaskDraft, dependencies_of
from armslength.mining.todays_scripts import script_files
from armslength.run.progress import Progress
from armslength.study import fixtures
from armslength.study.model import Study, Task
from armslength.text_search import text_of
from armslength.workbench.environment import Environment
from armslength.workbench.parallel import finish_each
from armslength.workbench.workbench import Workbench

USUAL_LIMIT = 30
MAX_FAILURES_IN_A_ROW = 12  # twice as many once a task has been found
CANDIDATES_PER_JOB = 4  # in one batch
MAX_FILES = trees.MAX_ENTRIES // 3


@dataclass(frozen=True)
class MiningOptions:
    """What the user asked for."""

    limit: int | None = None
    pins: Path | None = None
    image: str | None = None
    test_command: str | None = None
    packages: Sequence[str] = ()
    whole_suite: bool = False
    install_hosts: Sequence[str] = ()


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
        self._image = workbench.image(workbench.engine.resolve_image(options.image, study.setup))
        programs = programs_named(study, script_files(history))
        extras = InstallExtras(options.packages, programs, options.install_hosts)
        self._install_tables = InstallTables(history, extras)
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
            candidates = self._filtered_candidates(checks_prompts=not rewriter)
            limit = self._options.limit or USUAL_LIMIT

        self._progress.begin("Tasks to mine, at most", limit)
        self._keep_up_to(limit, candidates, known, rewriter)
        result = self._result
        self._progress.notify(result.summary())
        if self._pins and result.dropped:
            raise InputError(
                f"{result.dropped_log()}These commits cannot be used as tasks. "
                f"Remove them from {self._pins}."
            )
        if not result.kept:
            raise InputError(result.why_no_tasks(self._history))
        return result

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
        commit_filter = CommitFilter()
        layer_text = self._layer_text()
        for change in self._history.changes():
            candidate = Candidate(change, bool(self._options.test_command))
            try:
                commit_filter.check(candidate)
                if checks_prompts:
                    check_prompt(candidate, candidate.prompt)
                evidence = find_hindsight(candidate, layer_text)
                if evidence:
                    raise Dropped(drop_reasons.LAYER_DESCRIBES_IT, evidence)
            except Dropped as why:
                self._result.drop(candidate, why)
            else:
                yield candidate

    def _layer_text(self) -> str:
        """All that any arm of the study tells the agent."""
        texts = []
        for arm in self._study.arms.values():
            texts.append(arm.preamble)
            texts += map(text_of, self._study.trees[arm.files].values())
            texts += map(text_of, self._study.trees[arm.home].values())
        return "\n".join(texts)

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
        loaded = []
        for candidate in batch:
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
        draft = self._draft(candidate)
        task = load_draft(draft, self._study)
        try:
            environment = self._workbench.environment(self._study.config, self._study.setup, task)
        except DependenciesUnavailable as error:
            raise Dropped(DropReason(error.summary, Remedy.ENVIRONMENT), error.detail) from None
        return _LoadedDraft(draft, task, environment)

    def _draft(self, candidate: Candidate) -> TaskDraft:
        check_files(candidate)  # a pinned commit has passed no filter
        files = candidate.files
        if len(files.fixture) > MAX_FILES:
            raise InputError(
                f"{self._history.root} is too large to mine: it has over {MAX_FILES:,} files."
            )
        dependencies = dependencies_of(candidate, self._options.packages, self._image)
        digest, fixture_files = fixtures.pack({**dependencies.generated_files, **files.fixture})
        settings = {
            "suite": "mined",
            "commit": candidate.commit_id,
            "fixture": digest,
            "image": self._options.image,
            "test_command": self._options.test_command,
            "test_paths": [] if self._options.whole_suite else candidate.roles.test_modules,
            "public_tests": candidate.roles.public_tests,
            "layer_then": sorted(map(short_hash, files.layer_then.values())),
            "removes": files.removed,
            **dependencies.settings,
        }
        install = self._install_tables.table_of(candidate)
        if install:
            settings["install"] = install.settings
            fixture_files |= install.files
        if candidate.language_name != DEFAULT_LANGUAGE:
            settings["language"] = candidate.language_name
        return TaskDraft(candidate, settings, fixture_files)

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
