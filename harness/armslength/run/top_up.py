"""Extending a run that has ended: with more tasks, more repeats, or focused ones."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from armslength import trees
from armslength.analysis.focus import task_rounds
from armslength.errors import InputError
from armslength.results.design import Focus
from armslength.results.manifest import MANIFEST_NAME, Manifest, agent_visible_inputs
from armslength.results.records import Results
from armslength.results.usage import Usage
from armslength.run.planning.plan import Choices, Plan, refuse_focus
from armslength.run.planning.shuffling import shuffled
from armslength.run.progress import Progress
from armslength.run.schedule import ROUNDING_USD
from armslength.run.stored.reading import read_as_of_today
from armslength.run.stored.recovery import charged_usd
from armslength.run.stored.store import RunStore, read_manifest
from armslength.run.stored_plan import inputs_of_new_tasks, new_tasks
from armslength.study.model import Study, Task
from armslength.study.parsing import write_document

MOST_NEW_TASKS = 100
MOST_MORE_REPEATS = 5
ROOM_FOR_CHEAPER_TRIALS = 1.5  # the budget then cuts the plan to size
IS_THE_TOTAL = "That is the run's total, with what it has spent, and must leave room for a task"
FIXED_SIZE = (
    "this run has a fixed size, so a larger budget adds nothing. Add --focus for repeats of the "
    "tasks whose outcomes vary, or start a larger run with --reuse"
)

# It gets the run, its study, how many tasks are wanted, and the dollars that were added. It gives
# the study with those that it found, and what their prompts cost.
MineMore = Callable[[RunStore, Study, int, float], tuple[Study, Usage]]


@dataclass(frozen=True)
class TopUp:
    """What is to be added to a run."""

    store: RunStore
    is_focused: bool
    rounds: int  # that the money is likely to cover
    left_usd: float | None

    def with_more_tasks(self, study: Study, mine_more: MineMore) -> Study:
        """More tasks tell more than more repeats, so they come first."""
        manifest = self.store.manifest
        wanted = min(self.rounds, MOST_NEW_TASKS) - len(self._untried(study))
        had_every_task = study.tasks.keys() <= {*manifest.setup.images, *new_tasks(study, manifest)}
        if self.is_focused or wanted <= 0 or not (had_every_task and self.left_usd):
            return study
        study, prompts = mine_more(self.store, study, wanted, self.left_usd)
        if prompts.requests:  # they are paid for, even if no trial follows
            manifest.prompts += prompts
            stored = read_manifest(self.store.folder)
            stored.prompts = manifest.prompts
            write_document(self.store.folder / MANIFEST_NAME, stored)
        return study

    def _usable(self, study: Study) -> list[Task]:
        """Those that the run was to have, and any that the study has gained since."""
        manifest = self.store.manifest
        names = {*manifest.setup.images, *new_tasks(study, manifest)}
        names -= {exclusion.task for exclusion in study.config.exclude}
        tasks = [task for task in study.tasks.values() if task.name in names]
        return [task for task in tasks if task.config.should_trigger is None]

    def _untried(self, study: Study) -> list[Task]:
        tried = self.store.manifest.even_rounds
        return [task for task in self._usable(study) if not tried[task.name]]

    def add_to_manifest(self, study: Study, plan: Plan) -> None:
        """Nothing is stored until the user has agreed."""
        manifest = self.store.manifest
        manifest.is_topped_up = True
        most = math.ceil(ROOM_FOR_CHEAPER_TRIALS * self.rounds) if self.left_usd else self.rounds
        if self.is_focused:
            refuse_focus(plan)
            focus = manifest.focus or Focus(rounds_left=0)
            manifest.set_focus(focus.model_copy(update={"rounds_left": most}))
            return
        manifest.fits_budget = True
        last_repeats = manifest.last_repeats
        for task in self._even_order(study, plan.seed)[:most]:
            last_repeats[task.name] += 1
            repeat = last_repeats[task.name]
            arms = [arm.name for arm in plan.arms_in_round(task, repeat)]
            manifest.add_round(task.name, repeat, arms, is_focused=False)

    def _even_order(self, study: Study, seed: int) -> list[Task]:
        """The task of each new round. Those with the fewest repeats come first."""
        had = self.store.manifest.even_rounds
        order = []
        for repeat in range(1, max(had.values()) + MOST_MORE_REPEATS + 1):
            tasks = shuffled(self._usable(study), seed, repeat)
            order += [task for task in tasks if had[task.name] < repeat]
        return order

    def store_new_tasks(self, study: Study) -> None:
        """From now on they are among the run's inputs."""
        manifest = self.store.manifest
        tasks = new_tasks(study, manifest) & manifest.even_rounds.keys()
        added = inputs_of_new_tasks(study, manifest, tasks)
        if not added:
            return
        visible = agent_visible_inputs(study, list(tasks))
        self.store.add_inputs({path: entry for path, entry in added.items() if path in visible})
        hashes = Manifest.of(trees.overlay(added))
        manifest.files |= hashes.files
        manifest.executable += hashes.executable


def wanted_top_up(store: RunStore, chosen: Choices, progress: Progress) -> TopUp | None:
    """None if the run is only to be finished. Call it before the run gets its new budget."""
    manifest = store.manifest
    starts_focus = chosen.focus and not manifest.focus
    results = read_as_of_today(store.folder)
    if not results or results.trials_to_run:
        if starts_focus:
            raise InputError(
                f"Run {manifest.run} is unfinished, and --focus needs its even rounds. "
                "Resume it without --focus first."
            )
        return None
    if not (starts_focus or chosen.budget_usd):
        return None

    room = sum(task.room for task in task_rounds(results).values())
    is_focused = bool(room) and (chosen.focus or bool(manifest.focus))
    has_new_budget = chosen.budget_usd not in (None, manifest.budget_usd)
    if chosen.focus and not room and (starts_focus or has_new_budget):
        raise InputError(
            f"--focus has nothing to repeat in run {manifest.run}: no task's outcomes vary, or "
            "those that do have had their repeats. Leave it out."
        )

    rounds, left_usd = _affordable(store, chosen.budget_usd or manifest.budget_usd, results)
    if starts_focus and not rounds:
        raise InputError(f"Run {manifest.run} needs a larger --budget to go on. {IS_THE_TOTAL}.")
    if manifest.judging or results.is_blind:
        why_not = "this run is judged blind, so it cannot grow. Make a new run"
    elif not (is_focused or manifest.is_sized_by_budget):
        why_not = FIXED_SIZE
    elif not (rounds and (starts_focus or has_new_budget)):
        why_not = f"to extend this run, give a larger --budget than before. {IS_THE_TOTAL}"
    else:
        return TopUp(store, is_focused, min(rounds, room) if is_focused else rounds, left_usd)
    if results.complete and not results.rehearsal:
        progress.warn(why_not)
    return None


def _affordable(
    store: RunStore, budget_usd: float | None, results: Results
) -> tuple[int, float | None]:
    """How many rounds, and the dollars for them. With no budget, as many as there were."""
    rounds_so_far = len(store.manifest.rounds)
    if not (budget_usd and store.manifest.setup.model):
        return rounds_so_far, None
    left_usd = max(budget_usd - charged_usd(store.folder), 0)
    round_usd = sum(trial.cost_usd or 0 for trial in results.trials) / rounds_so_far
    most = MOST_NEW_TASKS + MOST_MORE_REPEATS * (rounds_so_far + MOST_NEW_TASKS)
    rounds = min(int(left_usd / round_usd + ROUNDING_USD), most) if round_usd else most
    return (rounds if left_usd else 0), left_usd
