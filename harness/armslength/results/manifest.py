"""Hashes of a study's inputs: what `freeze` writes, and what each run stores of itself."""

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import datetime
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field

from armslength import trees
from armslength.errors import InputError
from armslength.results.design import EarlierRun, Focus, Looks, Preregistration
from armslength.results.judgements import Judging
from armslength.results.records import Generated
from armslength.results.run_format import RunFormat, run_format
from armslength.results.run_setup import Setup
from armslength.results.search_records import Search, SearchAttempt
from armslength.results.trial_records import PartDelivery
from armslength.results.usage import Usage
from armslength.study.config import AgentConfig, Benchmark, is_empty
from armslength.study.fixtures import STORE_NAME
from armslength.study.model import Study
from armslength.study.parsing import parse_json, write_document
from armslength.study.rules_file import is_rule_input
from armslength.trees import Tree

MANIFEST_NAME = "manifest.json"


class Manifest(BaseModel):
    """The hash of each of a study's input files."""

    format: Literal[1] = 1
    arms: list[str]  # an empty arm has no file to show that it exists
    files: dict[str, str]
    executable: list[str]
    preregistration: Preregistration | None = None
    benchmarks: list[Benchmark] = []  # with the size and seed of any sample

    @classmethod
    def of(cls, inputs: Tree) -> "Manifest":
        files = dict(sorted(trees.files(inputs).items()))
        arms = []
        for path, entry in trees.subtree(inputs, "arms").items():
            if "/" not in path and entry.kind == "directory":
                arms.append(path)
        return cls(
            arms=sorted(arms),
            files={path: entry.sha256 for path, entry in files.items()},
            executable=[path for path, entry in files.items() if entry.executable],
        )

    def drift(self, now: "Manifest") -> list[str]:
        """One line for each input that differs."""
        old = self._states()
        new = now._states()
        lines = []
        for path in sorted(old.keys() | new.keys()):
            if path not in old:
                lines.append(f"added: {path}")
            elif path not in new:
                lines.append(f"removed: {path}")
            elif old[path] != new[path]:
                lines.append(f"changed: {path}")
        return lines

    def without_rules(self) -> Self:
        files = {path: sha256 for path, sha256 in self.files.items() if not is_rule_input(path)}
        return self.model_copy(update={"files": files})

    def _states(self) -> dict[str, tuple[str, bool]]:
        executable = set(self.executable)
        files = {path: (sha256, path in executable) for path, sha256 in self.files.items()}
        return files | {f"arms/{arm}/": ("", False) for arm in self.arms}


class RunManifest(Manifest):
    """A run's inputs and settings, from which it can be resumed."""

    format: RunFormat = 1  # type: ignore[assignment]
    run: str
    rehearsal: bool
    frozen: bool
    started: datetime
    setup: Setup
    agent: AgentConfig
    image: str | None  # for tasks that name none
    budget_usd: float | None
    trial_budget_usd: float | None = None
    largest_share: float | None = None  # of the budget, for one trial
    notional: bool
    layers: dict[str, list[PartDelivery]]
    layer_warnings: list[str] = []
    generated: list[Generated] = []
    earlier_runs: list[EarlierRun] = []
    looks: Looks | None = None
    fits_budget: bool = False  # where the budget ends, so does `order`
    was_cut_by_budget: bool = Field(default=False, exclude_if=is_empty)
    focus: Focus | None = Field(default=None, exclude_if=is_empty)
    reuses: bool = Field(default=False, exclude_if=is_empty)
    is_topped_up: bool = Field(default=False, exclude_if=is_empty)
    added_later: list[tuple[str, int]] = Field(default=[], exclude_if=is_empty)  # task and repeat
    judging: Judging | None = None
    search: Search | None = None
    attempts: list[SearchAttempt] = []
    regrades: list[str] = []  # each one updates the hashes of what it graded by
    late_rules: list[str] = Field(default=[], exclude_if=is_empty)
    # After `regrade --rules`: the hash of the usual rules then, which do not return unless edited.
    overruled: str | None = Field(default=None, exclude_if=is_empty)
    asked_model: str | None = Field(default=None, exclude_if=is_empty)
    drafting: Usage = Field(default=Usage(), exclude_if=lambda usage: not usage.requests)
    prompts: Usage = Field(default=Usage(), exclude_if=lambda usage: not usage.requests)
    first_requests: Usage = Field(default=Usage(), exclude_if=lambda usage: not usage.requests)
    order: list[tuple[str, str, int]]  # task, arm and repeat, as the trials were started

    @property
    def answering_model(self) -> str | None:
        """For `ask` rules: the one that a regrade last named, or else the agent's."""
        return self.asked_model or self.setup.model

    @property
    def models(self) -> set[str | None]:
        """Those of its arms."""
        return {solver.model for solver in self.setup.solvers({arm for _, arm, _ in self.order})}

    @property
    def is_sized_by_budget(self) -> bool:
        return self.fits_budget or self.was_cut_by_budget

    @property
    def rounds(self) -> list[tuple[str, int]]:
        """Task and repeat of each, in order."""
        return list(dict.fromkeys((task, repeat) for task, _, repeat in self.order))

    @property
    def focused_rounds(self) -> set[tuple[str, int]]:
        return set(self.focus.rounds if self.focus else ())

    @property
    def even_rounds(self) -> Counter[str]:
        """How many each task has."""
        focused = self.focused_rounds
        return Counter(task for task, repeat in self.rounds if (task, repeat) not in focused)

    @property
    def last_repeats(self) -> Counter[str]:
        """By task."""
        return Counter(dict(sorted(self.rounds)))

    def set_focus(self, focus: Focus) -> None:
        self.format = run_format(self.setup, is_focused=True)
        self.focus = focus

    def add_round(self, task: str, repeat: int, arms: Iterable[str], is_focused: bool) -> None:
        self.order += [(task, arm, repeat) for arm in arms]
        if self.is_topped_up:
            self.added_later.append((task, repeat))
        if is_focused:
            assert self.focus
            self.focus.rounds.append((task, repeat))
            self.focus.rounds_left -= 1

    def cut_to(self, afforded: Collection[tuple[str, int]]) -> None:
        """These rounds become the whole run."""
        self.order = [names for names in self.order if (names[0], names[2]) in afforded]
        self.added_later = [each for each in self.added_later if each in afforded]
        if self.focus:
            self.focus.rounds = [each for each in self.focus.rounds if each in afforded]
            self.focus.rounds_left = 0
        self.fits_budget = False
        self.was_cut_by_budget = True


def read_frozen(root: Path) -> Manifest | None:
    path = root / MANIFEST_NAME
    if not path.exists():
        return None
    return parse_json(MANIFEST_NAME, path.read_bytes(), Manifest)


def read_preregistration(root: Path) -> Preregistration | None:
    frozen = read_frozen(root)
    return frozen.preregistration if frozen else None


def freeze_study(root: Path, study: Study, promised: Preregistration | None) -> Manifest:
    """An earlier preregistration stays unless it is replaced, so that departures from it show."""
    earlier = read_preregistration(root)  # also refuses a manifest.json that is not ours
    manifest = Manifest.of(study.inputs)
    manifest.preregistration = promised or earlier
    sources = (task.config.benchmark for task in study.tasks.values())
    manifest.benchmarks = list(dict.fromkeys(filter(None, sources)))
    write_document(root / MANIFEST_NAME, manifest)
    return manifest


def refuse_drift(root: Path, inputs: Tree, ignores_rules: bool = False) -> bool:
    """Whether the study is frozen. It is an error if it has drifted since."""
    frozen = read_frozen(root)
    if not frozen:
        return False
    now = Manifest.of(inputs)
    if ignores_rules:
        frozen, now = frozen.without_rules(), now.without_rules()
    drift = frozen.drift(now)
    if drift:
        lines = "".join(f"\n  {line}" for line in drift)
        raise InputError(
            f"{MANIFEST_NAME}: the study has drifted since it was frozen.{lines}\n"
            "Undo the changes, or run `armslength freeze` to accept them."
        )
    return True


def agent_visible_inputs(study: Study, tasks: list[str]) -> Tree:
    """The inputs from which these tasks' starting trees can be made again. No oracle is in it."""
    kept = {*tasks, STORE_NAME}

    def is_needed(path: str) -> bool:
        match path.split("/"):
            case ["benchmarks", task, *_] | ["arms", _, "tasks", task, *_]:
                return task in kept
            case parts:
                return parts[0] != "oracles"

    return {path: entry for path, entry in study.inputs.items() if is_needed(path)}
