"""The tasks that an arm lacks. Each counts as one missing trial of that arm."""

from armslength.results.records import Results


def absent_trials(results: Results) -> list[tuple[str, str]]:
    """Task and arm, wherever an arm has no trial to set against one that it is compared with."""
    cells = {(trial.task, trial.arm) for trial in results.counted}
    cells |= {(task, arm) for task, arm in results.awaited if task not in results.triggers}
    arms = {arm.arm for arm in results.arms} | {arm for _, arm in cells}
    if results.control not in arms:
        return []
    # Variants of one problem are compared as one task, and the first stands for them.
    first_tasks: dict[str, str] = {}
    present: dict[str, set[str]] = {}
    for task, arm in sorted(cells):
        unit = results.units.get(task, task)
        first_tasks.setdefault(unit, task)
        present.setdefault(unit, set()).add(arm)
    absent = []
    for unit, task in first_tasks.items():
        if results.control in present[unit]:
            absent += [(task, arm) for arm in sorted(arms - present[unit])]
        elif results.control:
            absent.append((task, results.control))
    return absent
