"""Adding the next focused rounds to a run."""

from collections.abc import Sequence
from dataclasses import replace

from armslength.analysis.focus import next_tasks, task_rounds
from armslength.results.records import Results
from armslength.run.preparation import Preparation
from armslength.run.stored.store import RunStore
from armslength.trial.spec import TrialSpec
from armslength.trial.trial_folder import TrialFolder


def add_focused_rounds(
    prepared: Preparation, store: RunStore, trials: Sequence[TrialFolder], so_far: Results
) -> list[TrialSpec]:
    """The new trials, which are then in the stored manifest. With none, focus is over."""
    manifest = store.manifest
    if not (manifest.focus and manifest.focus.rounds_left):
        return []
    chosen = next_tasks(task_rounds(so_far), manifest.focus.rounds_left)
    # A trial that was lost may yet show that its task varies.
    if not chosen and all(trial.status != "error" for trial in so_far.kept):
        manifest.focus.rounds_left = 0

    earlier = {(trial.spec.task.name, trial.spec.arm.name): trial.spec for trial in trials}
    last_repeats = manifest.last_repeats
    added: list[TrialSpec] = []
    for name in chosen:
        task = prepared.study.tasks[name]
        repeat = last_repeats[name] + 1
        arms = prepared.plan.arms_in_round(task, repeat)
        manifest.add_round(name, repeat, [arm.name for arm in arms], is_focused=True)
        for arm in arms:
            attempt = prepared.attempt_spec(task, arm, repeat)
            added.append(replace(earlier[name, arm.name], attempt=attempt))
    store.save_manifest()
    return added
