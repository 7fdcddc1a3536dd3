"""Where a run differs from its preregistration."""

from collections.abc import Iterator, Mapping, Sequence

from armslength.results.design import Preregistration
from armslength.results.records import Results


def some(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def departures(results: Results) -> list[str]:
    return list(_departures(results, results.preregistration)) if results.preregistration else []


def _departures(results: Results, promised: Preregistration) -> Iterator[str]:
    excluded = {exclusion.task for exclusion in results.excluded}
    tasks = {task: sha for task, sha in results.hashes.tasks.items() if task not in excluded}
    yield from _differences("Tasks", promised.hashes.tasks, tasks)
    arms = {arm: sha for arm, sha in results.hashes.arms.items() if arm not in results.generated}
    yield from _differences("Arms", promised.hashes.arms, arms)
    now, then = results.analysis, promised.analysis
    settings: dict[str, tuple[object, object]] = {
        "primary outcome": (now.primary, then.primary),
        "margin": (f"{now.margin:g}", f"{then.margin:g}"),
        "claim": (" < ".join(now.claim) or "none", " < ".join(then.claim) or "none"),
        "control": (results.control, promised.control),
        "number of repeats": (results.repeats, promised.repeats),
        "weighting": (results.weights, promised.weights),
        "size": (_size(bool(results.looks)), _size(promised.until_decided)),
    }
    for name, limit in results.setup.limits if results.setup else ():
        settings[f"limit {name}"] = (limit, getattr(promised.limits, name))
    for name, (used, registered) in settings.items():
        if used != registered:
            yield f"The {name} is {used}, and was registered as {registered}."
    if results.hashes.agent != promised.hashes.agent:
        yield "The agent or its settings changed."
    for exclusion in results.excluded:
        if exclusion.run:
            yield f"Run {exclusion.run} was excluded."
    for earlier in results.earlier_runs:
        is_later = earlier.started and earlier.started >= promised.registered
        when = f"{'after' if is_later else 'before'} the registration"
        yield f"Run {earlier.run}, made {when}, had already tried {earlier.tasks} of the tasks."


def _size(until_decided: bool) -> str:
    return "open to early stopping" if until_decided else "fixed"


def _differences(what: str, then: Mapping[str, str], now: Mapping[str, str]) -> Iterator[str]:
    for how, names in {
        "left out": then.keys() - now.keys(),
        "added": now.keys() - then.keys(),
        "edited": {name for name in then.keys() & now.keys() if then[name] != now[name]},
    }.items():
        if names:
            yield f"{what} {how}: {some(sorted(names), 20)}."
