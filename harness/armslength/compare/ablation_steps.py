"""Runs one step of an ablation as a study of its own. A step is never paid for twice."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from armslength import trees
from armslength.compare.ablation_design import WHOLE, AblationDesign
from armslength.compare.drafting.drafter import Drafter
from armslength.compare.repository_setup import CompareOptions
from armslength.errors import InputError
from armslength.generated_study import toml, write_study
from armslength.loading.open_study import open_study
from armslength.results.manifest import Manifest
from armslength.results.records import Results
from armslength.results.usage import Usage
from armslength.run.progress import Progress
from armslength.run.resume import resume_run
from armslength.run.start import run_study
from armslength.run.stored.store import REPLACED, is_run, read_manifest
from armslength.storage import write_atomically
from armslength.study.fixtures import STORE_NAME
from armslength.study.model import Study
from armslength.study.rules_file import with_rule_inputs
from armslength.trees import Tree


@dataclass(frozen=True)
class StepRun:
    """The results of one step, and the folder of its run."""

    results: Results
    folder: Path

    @property
    def is_finished(self) -> bool:
        return self.results.complete and not self.results.stopped


@dataclass(frozen=True)
class AblationSteps:
    """What the steps of one ablation share. Each step's study is a folder under `root`."""

    root: Path
    inputs: Tree  # all tasks, and no arm
    settings: Mapping[str, Any]
    design: AblationDesign
    options: CompareOptions
    progress: Progress
    rules_file: Path
    drafter: Drafter | None  # if the user has no rules
    prompts_cost: Usage | None = None  # of the mined tasks. The first step's run counts it

    def run(
        self,
        name: str,
        tasks: Sequence[str],
        arms: Mapping[str, Sequence[str]],
        budget_usd: float | None,
        settings: Mapping[str, Any],
    ) -> StepRun:
        """`arms` gives the parts that each arm keeps."""
        inputs = {path: entry for path, entry in self.inputs.items() if _is_needed_for(tasks, path)}
        # Excluded tasks are not among these, and a study may exclude only its own.
        own = {"control": WHOLE, "exclude": [], **settings}
        inputs["study.toml"] = toml({**self.settings, **own})
        for arm, kept in arms.items():
            inputs |= self.design.arm(arm, kept)
        if self.drafter:
            inputs |= self.drafter.stored()
        write_study(inputs, self.root / name, self.rules_file)
        with open_study(self.root / name, self.progress.notify) as (root, study):
            return self._run_or_finish(root, study, budget_usd)

    def _run_or_finish(self, root: Path, study: Study, budget_usd: float | None) -> StepRun:
        choices = replace(
            self.options.choices,
            tasks=(),
            suites=(),
            repeats=None,
            budget_usd=budget_usd,
            fits_budget=True,
        )
        engine = self.options.engine
        if not choices.model:
            return StepRun(*run_study(root, study, choices, engine, self.progress))

        paid_mark = _paid_mark(root, study, choices.model)
        earlier = _paid_run(root, study, choices.model)
        if earlier:
            results, run = resume_run(root, study, earlier, choices, engine, self.progress)
        elif paid_mark.exists():
            raise InputError(
                f"This step was paid for, and its run is no longer in {root / 'results'}. Put it "
                f"back. To pay for it again, delete {paid_mark} or name a new folder with --output."
            )
        else:
            add_rules = self.drafter.add_to if self.drafter else None
            results, run = run_study(
                root,
                study,
                choices,
                engine,
                self.progress,
                add_rules=add_rules,
                prompts_cost=self.prompts_cost,
            )
        write_atomically(paid_mark, f"{root.name}/results/{run.name}\n")
        return StepRun(results, run)


def _is_needed_for(tasks: Sequence[str], path: str) -> bool:
    """False for the files of other tasks."""
    match path.split("/"):
        case ["benchmarks" | "oracles", name, *_] if name != STORE_NAME:
            return name in tasks or name.removesuffix(".py") in tasks
        case _:
            return True


def _paid_mark(root: Path, study: Study, model: str) -> Path:
    """A file outside a step's folder that shows it to have been paid for."""
    inputs = with_rule_inputs(study.inputs, {})  # a regrade applies new rules, for free
    digest = hashlib.sha256(f"{model} {trees.digest(inputs)}".encode()).hexdigest()
    return root.parent / "paid" / f"{root.name}-{digest[:12]}.txt"


def _paid_run(root: Path, study: Study, model: str) -> Path | None:
    """The newest run of this very study with this model."""
    now = Manifest.of(study.inputs).without_rules()
    for run in sorted(filter(is_run, root.glob("results/*/")), reverse=True):
        if run.name.endswith("-rehearsal"):
            continue
        try:
            earlier = read_manifest(run)
        except InputError:
            if (run / REPLACED).exists():  # it was of a study that has been replaced since
                continue
            raise
        if earlier.setup.model == model and not earlier.without_rules().drift(now):
            return run
    return None
