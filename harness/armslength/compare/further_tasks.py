"""Mining further tasks for a run of `compare` that is topped up."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from armslength import trees
from armslength.compare.repository_setup import CompareOptions, mine_for
from armslength.generated_study import MARK, Mark, MinedFrom, add_tasks_for
from armslength.loading.inputs import snapshot
from armslength.loading.load import load_study
from armslength.mining.add_tasks import open_history, with_any_task
from armslength.mining.history import History
from armslength.mining.mining_options import MiningOptions
from armslength.mining.mining_result import MiningResult
from armslength.mining.no_oracle_miner import NoOracleMiner
from armslength.mining.no_tasks import NoTasks
from armslength.mining.pins import find_pins
from armslength.results.usage import Usage
from armslength.run.planning.plan import Choices
from armslength.run.progress import Progress
from armslength.run.stored.store import RunStore
from armslength.run.stored_plan import stored_engine
from armslength.study.model import Study
from armslength.study.parsing import read_if_whole
from armslength.workbench.opening import EngineChoice, open_workbench


def mined_from(history: History, root: Path, options: CompareOptions) -> MinedFrom | None:
    """None if the tasks are pinned, since no others are then wanted."""
    mining = options.mining
    if mining.pins or find_pins(history):
        return None
    return MinedFrom(
        repository=os.path.relpath(history.root.resolve(), root.resolve()),
        image=mining.image,
        test_command=mining.test_command,
        packages=list(mining.packages),
        whole_suite=mining.whole_suite,
        install_hosts=list(mining.install_hosts),
        model_prompts=options.model_prompts,
    )


@dataclass(frozen=True)
class FurtherTasks:
    """Mines as the `compare` that wrote the study did."""

    root: Path
    engine: EngineChoice
    progress: Progress
    scratch: Path  # it must outlast the run

    def mine(
        self, store: RunStore, study: Study, wanted: int, budget_usd: float
    ) -> tuple[Study, Usage]:
        mark = read_if_whole(self.root / MARK, Mark)
        if not (mark and mark.mined_from):
            return study, Usage()
        source = mark.mined_from
        repository = Path(os.path.abspath(self.root.resolve() / source.repository))
        if not repository.exists():
            self.progress.warn(f"{repository} is gone, so no further task is mined from it")
            return study, Usage()

        known = {task.config.commit or "" for task in study.tasks.values()}
        options = CompareOptions(
            choices=Choices(model=store.manifest.setup.model, budget_usd=budget_usd),
            engine=replace(stored_engine(self.engine, store.manifest), scheduler=None),
            mining=MiningOptions(
                limit=len(known) + wanted,
                **source.model_dump(exclude={"repository", "model_prompts"}),
            ),
            model_prompts=source.model_prompts,
        )
        rules_file = self.root.resolve() / mark.rules_file if mark.rules_file else None
        with open_history(repository, rules_file) as history:
            if find_pins(history):
                return study, Usage()
            mined = self._mine(history, study, options, known)
            added = {p: e for p, e in trees.files(mined.inputs).items() if p not in study.inputs}
            if not added:
                self.progress.notify("The history has no further task, so repeats are added.")
                return study, mined.prompts_cost
            inputs = snapshot(trees.overlay(study.inputs, added), self.scratch / "inputs.tar")
        larger = load_study(inputs)
        add_tasks_for(store, {path: inputs[path] for path in added})
        return larger, mined.prompts_cost

    def _mine(
        self, history: History, study: Study, options: CompareOptions, known: set[str]
    ) -> MiningResult:
        progress = self.progress
        if any(task.has_oracle for task in study.tasks.values()):
            try:
                return mine_for(history, self.root, study.inputs, options, progress, known)
            except NoTasks:
                return MiningResult()
        own = with_any_task(study.inputs)
        with open_workbench(self.root, own.trees, options.engine, progress.notify) as workbench:
            return NoOracleMiner(history, options.mining, own, workbench, progress).mine(known)
