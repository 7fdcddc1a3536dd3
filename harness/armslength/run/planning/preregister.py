"""Writing down a study's question before it is asked."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from armslength.errors import InputError
from armslength.results.design import Hashes, Preregistration
from armslength.run.planning.plan import Choices, make_plan
from armslength.run.planning.shuffling import shuffled
from armslength.study.model import Study, Task


def preregister(
    study: Study, chosen: Choices, sample: int | None, seed: int | None
) -> Preregistration:
    """`sample` is how many of the chosen tasks to draw at random, by `seed`."""
    config = study.config
    _, plan = make_plan(study, chosen, None)
    if plan.untested_claim:
        raise InputError(plan.untested_claim)
    if not any(arm.name == study.control for arm in plan.arms):
        raise InputError(f"--arm leaves out the control. Add --arm {study.control}.")
    tasks = plan.tasks
    if sample:
        if seed is None:
            seed = config.seed
        tasks = _sample_of(tasks, sample, seed)
        # It raises if these tasks alone cannot be run as chosen.
        make_plan(study, replace(chosen, tasks=[task.name for task in tasks], suites=()), None)
    elif seed is not None:
        raise InputError("--seed chooses the tasks of --sample. Add --sample N, or leave it out.")
    return Preregistration(
        registered=datetime.now(UTC),
        control=study.control,
        repeats=config.repeats,
        analysis=config.analysis,
        weights=config.robustness,
        limits=config.limits,
        hashes=Hashes.of(plan.agent, study.agent_files, plan.arms, tasks),
        sampled_from=len(plan.tasks) if sample else None,
        seed=seed,
        until_decided=chosen.until_decided,
    )


def _sample_of(tasks: Sequence[Task], size: int, seed: int) -> list[Task]:
    if size > len(tasks):
        raise InputError(f"--sample is {size}, but there are only {len(tasks)} tasks. Lower it.")
    return sorted(shuffled(tasks, seed, "sample")[:size], key=lambda task: task.name)
