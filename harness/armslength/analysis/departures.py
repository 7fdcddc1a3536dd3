"""Where a run differs from its preregistration."""

from collections.abc import Iterator, Mapping

from armslength.errors import first_few
from armslength.results.design import Preregistration
from armslength.results.records import Results


def departures(results: Results) -> list[str]:
    plan = results.preregistration
    if not plan:
        return []
    return [
        *_changed_inputs(results, plan),
        *_changed_settings(results, plan),
        *_other_runs(results, plan),
    ]


def _changed_inputs(results: Results, plan: Preregistration) -> Iterator[str]:
    excluded = {exclusion.task for exclusion in results.excluded}
    tasks = {task: sha for task, sha in results.hashes.tasks.items() if task not in excluded}
    yield from _differences("Tasks", plan.hashes.tasks, tasks)
    arms = {arm: sha for arm, sha in results.hashes.arms.items() if arm not in results.generated}
    yield from _differences("Arms", plan.hashes.arms, arms)


def _changed_settings(results: Results, plan: Preregistration) -> Iterator[str]:
    now = results.analysis
    then = plan.analysis
    settings: dict[str, tuple[object, object]] = {
        "primary outcome": (now.primary, then.primary),
        "margin": (f"{now.margin:g}", f"{then.margin:g}"),
        "claim": (" < ".join(now.claim) or "none", " < ".join(then.claim) or "none"),
        "control": (results.control, plan.control),
        "number of repeats": (results.repeats, plan.repeats),
        "weighting": (results.weights, plan.weights),
        "size": (_size_of(results), _size(plan.until_decided)),
    }
    if results.setup:
        for name, limit in results.setup.limits:
            settings[f"limit {name}"] = (limit, getattr(plan.limits, name))
    for name, (used, registered) in settings.items():
        if used != registered:
            yield f"The {name} is {used}, and was registered as {registered}."
    if results.hashes.agent != plan.hashes.agent:
        yield "The agent or its settings changed."
    for arm in sorted(results.hashes.arms.keys() & plan.hashes.arms.keys()):
        if results.hashes.solvers.get(arm) != plan.hashes.solvers.get(arm):
            yield f"The agent or the model of the arm {arm} changed."


def _other_runs(results: Results, plan: Preregistration) -> Iterator[str]:
    for exclusion in results.excluded:
        if exclusion.run:
            yield f"Run {exclusion.run} was excluded."
    if any(trial.reused for trial in results.kept):
        yield "Some trials were reused from an earlier run."
    for earlier in results.earlier_runs:
        is_later = earlier.started and earlier.started >= plan.registered
        when = "after the registration" if is_later else "before the registration"
        yield f"Run {earlier.run}, made {when}, had already tried {earlier.tasks} of the tasks."


def _size_of(results: Results) -> str:
    if any(trial.added_later for trial in results.trials):
        return "topped up"
    return "focused" if results.is_focused else _size(bool(results.looks))


def _size(until_decided: bool) -> str:
    return "open to early stopping" if until_decided else "fixed"


def _differences(what: str, then: Mapping[str, str], now: Mapping[str, str]) -> Iterator[str]:
    changes = {
        "left out": then.keys() - now.keys(),
        "added": now.keys() - then.keys(),
        "edited": {name for name in then.keys() & now.keys() if then[name] != now[name]},
    }
    for how, names in changes.items():
        if names:
            yield f"{what} {how}: {first_few(sorted(names), 20)}."
