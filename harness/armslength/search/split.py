"""Which tasks the author may learn from, and which it never sees."""

from collections.abc import Sequence

from armslength.analysis.power import fewest_tasks
from armslength.errors import InputError
from armslength.metrics.table import metric_named
from armslength.run.planning.selection import select_tasks
from armslength.run.planning.shuffling import drawn
from armslength.study.model import Study


def split_tasks(
    study: Study, suites: Sequence[str], held_out: int | None, seed: int
) -> tuple[list[str], list[str]]:
    """The development tasks and the held-out ones. Variants of a problem stay together."""
    tasks = select_tasks(study, (), suites)
    primary = study.config.analysis.primary
    if not all(task.has_oracle for task in tasks):
        raise InputError("A search needs scores, and some tasks have no oracle. Choose a --suite.")
    metric = metric_named(primary)
    if metric.scale != "share" or metric.better != "higher" or metric.is_judged:
        raise InputError(
            f"study.toml: a search cannot raise '{primary}'. Choose another 'primary'."
        )
    unit_by_task = {task.name: task.config.unit or task.name for task in tasks}
    units = drawn(set(unit_by_task.values()), seed)
    fewest = fewest_tasks(1)
    half = (len(units) + 1) // 2
    wanted = max(half, fewest) if held_out is None else held_out
    if wanted < fewest:
        raise InputError(
            f"--held-out is {wanted}. With under {fewest} held-out tasks no verdict can be "
            "reached, even if the new layer wins them all. Raise it."
        )
    if wanted >= len(units):
        raise InputError(
            f"There are {len(units)} tasks, and a search needs {wanted} held-out ones and one more "
            f"to learn from. A verdict takes at least {fewest}. Add tasks."
        )
    hidden = set(units[:wanted])
    development_tasks = [task for task, unit in unit_by_task.items() if unit not in hidden]
    held_out_tasks = [task for task, unit in unit_by_task.items() if unit in hidden]
    return development_tasks, held_out_tasks
