"""Tasks from a repository's history. Each is written as a study has it, and then validated."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from armslength import trees
from armslength.analysis.departures import some
from armslength.audit import screening
from armslength.errors import InputError
from armslength.generated_study import toml
from armslength.layers.age import short_hash
from armslength.loading.load import load_study
from armslength.mining import commit_messages, lfs
from armslength.mining.commits import Candidate, Dropped, Sieve, changes
from armslength.mining.hindsight import hindsight
from armslength.mining.history import MAX_COMMITS, History
from armslength.mining.rewriting import Rewriter
from armslength.mining.task_environment import python_settings
from armslength.oracles.tests.hidden_tests import Examiner
from armslength.oracles.validation import passes_without, validate_task
from armslength.run.progress import Progress
from armslength.study import fixtures
from armslength.study.model import Study, Task
from armslength.study.parsing import decode
from armslength.text_search import text_of
from armslength.trees import Entry, Tree
from armslength.workbench.parallel import finish_each
from armslength.workbench.workbench import Workbench

PINS = ".armslength-tasks"
USUAL_LIMIT = 30
HOPELESS = 12
BROKEN = "its own tests do not pass on it here"
REASONS = {
    "passes_unfixed": "its tests pass without it",
    "flaky": "its tests are flaky",
    None: BROKEN,
}
BARE = {"study.toml": Entry.of(b""), "arms/native": trees.DIRECTORY}


@dataclass(frozen=True)
class MiningOptions:
    """What the user asked for."""

    limit: int | None = None
    pins: Path | None = None
    image: str | None = None
    test_command: str | None = None
    packages: Sequence[str] = ()
    whole_suite: bool = False


@dataclass
class MiningResult:
    inputs: dict[str, Entry] = field(default_factory=dict)
    kept: list[Candidate] = field(default_factory=list)
    dropped: dict[str, list[tuple[Candidate, str]]] = field(
        default_factory=lambda: defaultdict(list)
    )

    @property
    def pins(self) -> str:
        return "".join(f"{each.change.commit}  # {each.subject[:70]}\n" for each in self.kept)

    def describe(self) -> str:
        reasons = sorted(self.dropped.items(), key=lambda item: -len(item[1]))
        seen = len(self.kept) + sum(len(commits) for _, commits in reasons)
        lines = [
            f"Kept {len(self.kept):,} of {seen:,} commits as tasks.{' Dropped:' * bool(reasons)}"
        ]
        return "\n".join([*lines, *(f"  {len(its):>5,}  {reason}" for reason, its in reasons)])

    def log(self) -> str:
        return "".join(
            f"{each.name}: {reason}\n" + "".join(f"    {line}\n" for line in detail.splitlines())
            for reason, commits in self.dropped.items()
            for each, detail in commits
        )


class Miner:
    """`study` has the settings and arms that the tasks are for, in the workbench's trees."""

    def __init__(
        self,
        history: History,
        wanted: MiningOptions,
        study: Study,
        workbench: Workbench,
        progress: Progress,
    ) -> None:
        self._history, self._wanted, self._study = history, wanted, study
        self._workbench = workbench
        self._progress = progress
        self._mined = MiningResult()
        self._image = workbench.engine.resolve_image(wanted.image, study.setup)
        own = history.root / PINS
        self._pins = wanted.pins or (own if own.exists() else None)

    def mine(self, known: Collection[str] = (), rewriter: Rewriter | None = None) -> MiningResult:
        """The newest commits that are valid tasks. Those that are `known` count, and stay as is."""
        mined, history = self._mined, self._history
        if history.is_shallow and not self._pins:
            self._progress.warn(
                "this clone is shallow. For more tasks, run `git fetch --unshallow`"
            )
        if (history.root / ".gitmodules").exists():
            self._progress.warn("submodules are empty in tasks, so tests that need one drop theirs")
        pinned = self._pinned()
        limit = self._wanted.limit or (len(pinned) if pinned else USUAL_LIMIT)
        candidates = iter(pinned) if pinned else self._sifted(bool(rewriter))
        failures = 0
        self._progress.begin("Tasks to mine, at most", limit)
        while failures < HOPELESS * (1 + bool(mined.kept)) and (room := limit - len(mined.kept)):
            if not (batch := list(islice(candidates, min(room, 4 * self._workbench.jobs)))):
                break
            fresh = [each for each in batch if each.change.commit.hexsha not in known]
            before, valid = len(mined.kept), self._valid(fresh)
            for each in batch:
                if each not in fresh or (each in valid and self._keep(each, valid[each], rewriter)):
                    mined.kept.append(each)
            failures = failures + len(batch) if len(mined.kept) == before else 0
        self._progress.notify(mined.describe())
        if not mined.kept or (pinned and mined.dropped):
            raise InputError(self._why_too_few())
        return mined

    def _pinned(self) -> list[Candidate]:
        if not self._pins:
            return []
        lines = decode(str(self._pins), self._pins.read_bytes()).splitlines()
        found = []
        for name in filter(None, (line.partition("#")[0].strip() for line in lines)):
            if not re.fullmatch(r"[0-9a-fA-F]{7,40}", name):
                raise InputError(f"{self._pins}: {name[:60]!r} is no commit id. Put one on a line.")
            if not (change := self._history.change(self._history.commit(name))):
                raise InputError(
                    f"{self._pins}: {name} has no parent here. Take it out, or if the clone is "
                    "shallow run `git fetch --unshallow`."
                )
            found.append(Candidate(change, bool(self._wanted.test_command)))
        if not found:
            raise InputError(f"{self._pins} names no commit. Put an id on each line, or delete it.")
        return list({each.change.commit.hexsha: each for each in found}.values())

    def _drop(self, candidate: Candidate, why: Dropped) -> None:
        self._mined.dropped[why.args[0]].append((candidate, "".join(why.args[1:])))

    def _layers_text(self) -> str:
        store, texts = self._study.trees, []
        for arm in self._study.arms.values():
            files = [*store[arm.files].values(), *store[arm.home].values()]
            texts += [arm.preamble, *map(text_of, files)]
        return "\n".join(texts)

    def _sifted(self, is_rewritten: bool) -> Iterator[Candidate]:
        sieve, layers = Sieve(), self._layers_text()
        for change in changes(self._history):
            candidate = Candidate(change, bool(self._wanted.test_command))
            try:
                sieve.note(change)
                sieve.check(candidate)
                if not is_rewritten:
                    candidate.check_prompt(commit_messages.request(change))
                if evidence := hindsight(candidate, layers):
                    raise Dropped("the layer describes its change", evidence)
            except Dropped as why:
                self._drop(candidate, why)
            else:
                yield candidate

    def _settings(self, candidate: Candidate) -> tuple[dict[str, Any], Tree]:
        """Its task.toml, and the files that hold its fixture."""
        candidate.check_shape()
        wanted, fixture, python = self._wanted, candidate.fixture, None
        if len(fixture) > trees.MAX_ENTRIES // 3:
            raise InputError(
                f"{self._history.root} has over {trees.MAX_ENTRIES // 3:,} files, the limit."
            )
        if any(path.endswith(".py") for path in candidate.sources):
            python, built = python_settings(
                candidate, wanted.packages, self._workbench, self._image
            )
            fixture = {**built, **fixture}
        digest, stored = fixtures.pack(fixture)
        return {
            "suite": "mined",
            "commit": candidate.change.commit.hexsha,
            "fixture": digest,
            "image": wanted.image,
            "test_command": wanted.test_command,
            "test_paths": [] if wanted.whole_suite else candidate.test_modules,
            "public_tests": candidate.test_patterns,
            "layer_then": sorted(map(short_hash, candidate.layer_then.values())),
            "removes": candidate.removed,
            "python": python,
        }, stored

    def _valid(self, batch: Sequence[Candidate]) -> dict[Candidate, tuple[dict[str, Any], Tree]]:
        workbench, ready, valid = self._workbench, [], {}
        for candidate in batch:
            try:
                settings, stored = self._settings(candidate)
                prompt = commit_messages.request(candidate.change)
                task = self._load(candidate, {**stored, **_files(candidate, settings, prompt)})
                environment = workbench.environments(self._study, [task])[task.name]
            except Dropped as why:
                self._drop(candidate, why)
            else:
                ready.append(
                    (candidate, Examiner(workbench, task, environment), (settings, stored))
                )

        def done(item: Any, why: Dropped | None) -> None:
            if why:
                self._drop(item[0], why)
            else:
                valid[item[0]] = item[2]
                self._progress.advance()
            self._progress.notify(f"  {item[0].name}: {why.args[0] if why else 'valid'}")

        finish_each(workbench, lambda item: self._why_invalid(item[0], item[1]), ready, done)
        return valid

    def _why_invalid(self, candidate: Candidate, examiner: Examiner) -> Dropped | None:
        validation = validate_task(examiner, thorough=True, keeps_failure=True)
        if validation.problems:
            reason, detail = REASONS[validation.fault], validation.problems[0]
            whole = {**candidate.fixture, **candidate.changed}
            if reason == BROKEN and (pointers := lfs.pointers_in(whole)):
                detail += f"\n{_only_pointers(pointers)}"
            return Dropped(reason, detail)
        unasked = candidate.unasked_for(examiner.task.issue)
        if unasked and validation.reference:
            if not passes_without(examiner, validation.reference, unasked):
                return Dropped(
                    "unfair: tests need a file that the prompt lacks", ", ".join(unasked)
                )
        for note in validation.notes:
            self._progress.warn(f"{candidate.name}: {note}")
        return None

    def _load(self, candidate: Candidate, inputs: Tree) -> Task:
        study, arms = self._study, self._study.arms.values()
        try:
            alone = load_study(trees.overlay(BARE, inputs))
        except InputError as error:
            raise Dropped("it cannot be written as a task", str(error)) from None
        study.trees.update(alone.trees)
        try:
            screening.refuse_oracle_text(study, alone.tasks.values(), arms)
        except InputError as error:
            raise Dropped("the layer or the fixture gives its answer away", str(error)) from None
        if any(path in study.trees[arm.files] for arm in arms for path in candidate.changed):
            raise Dropped("it changes a file that the layer imports or runs")
        return alone.tasks[candidate.name]

    def _keep(
        self, candidate: Candidate, made: tuple[dict[str, Any], Tree], rewriter: Rewriter | None
    ) -> bool:
        (settings, stored), prompt = made, commit_messages.request(candidate.change)
        if rewriter:
            try:
                prompt = rewriter.rewrite(candidate)
                candidate.check_prompt(f"\n{prompt}")
            except Dropped as why:
                self._drop(candidate, why)
                return False
            settings = {"prompt_by": rewriter.model, **settings}
        self._mined.inputs |= {**stored, **_files(candidate, settings, prompt)}
        return True

    def _why_too_few(self) -> str:
        dropped = self._mined.dropped
        if self._pins:
            return f"{self._mined.log()}These commits of {self._pins} are no tasks. Take them out."
        for candidate, detail in (c for why, its in dropped.items() if "here" in why for c in its):
            return (
                f"No commit made a valid task. For one, {candidate.name}:\n{detail}\n"
                "Give the tests what they need with --package, --setup, --image or --test-command."
            )
        remedy = "Commit a change to the source with a test that shows it"
        if self._history.is_shallow:
            remedy = "This clone is shallow: run `git fetch --unshallow`"
        elif any("--test-command" in why for why in dropped):
            remedy = "Give --test-command, which writes JUnit XML to $JUNIT_XML, and --image"
        elif any(why.startswith("unfair") for why in dropped):
            remedy = "`armslength mine --model ID` can rewrite unfair prompts"
        return (
            f"No commit of {self._history.root}, in its last {MAX_COMMITS:,}, makes a task. "
            f"{remedy}, or write tasks by hand after `armslength init`."
        )


def _only_pointers(paths: Collection[str]) -> str:
    return (
        f"Git LFS files are only pointers: {some(sorted(paths))}. If tests need them, run "
        f"`git lfs fetch --all`. A task gets at most {lfs.MAX_BYTES_IN_A_TREE >> 20} MB of them."
    )


def _files(candidate: Candidate, settings: dict[str, Any], prompt: str) -> Tree:
    task = f"benchmarks/{candidate.name}"
    oracle = f"oracles/{candidate.name}"
    files = {f"{task}/task.toml": toml(settings), f"{task}/issue.md": Entry.of(prompt.encode())}
    for path, entry in candidate.changed.items():
        folder = "" if path.startswith("tests/") else "files/"
        files[f"{oracle}/{folder if path in candidate.oracle_paths else 'solution/'}{path}"] = entry
    return files
