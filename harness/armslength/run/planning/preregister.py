"""Writing down a study's question before it is asked."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from armslength.errors import InputError
from armslength.results.design import Hashes, Preregistration
from armslength.run.planning.plan import Choices, make_plan, shuffled
from armslength.study.model import Study, Task


def preregister(
    study: Study, chosen: Choices, sample: int | None, seed: int | None
) -> Preregistration:
    plan, config = make_plan(study, chosen, None)[1], study.config
    if untested := plan.untested_claim:
        raise InputError(untested)
    if study.control not in (arm.name for arm in plan.arms):
        raise InputError(f"--arm leaves out the control. Add --arm {study.control}.")
    tasks: Sequence[Task] = plan.tasks
    if sample:
        if sample > len(tasks):
            raise InputError(f"--sample is {sample}, and there are {len(tasks)} tasks. Lower it.")
        seed = config.seed if seed is None else seed
        tasks = sorted(shuffled(tasks, seed, "sample")[:sample], key=lambda task: task.name)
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
