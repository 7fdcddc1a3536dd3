"""Whether results are ready to carry a claim. A gate judges the method, never the outcome."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel

from armslength.analysis.power import fewest_tasks
from armslength.errors import first_few
from armslength.report.numbers import counted
from armslength.results.design import RunEntry
from armslength.results.figures import DECIDED
from armslength.results.records import Results


class Gate(BaseModel):
    """Whether the method meets every condition for one kind of claim."""

    ready: bool
    blockers: dict[str, list[str]]  # by condition; one that is met has none

    @classmethod
    def of(cls, blockers: dict[str, list[str]]) -> "Gate":
        return cls(ready=not any(blockers.values()), blockers=blockers)


class Readiness(BaseModel):
    """The gates for a claim about these tasks (`local`), and about a benchmark (`public`)."""

    format: Literal[1] = 1
    run: str
    rehearsal: bool
    gates: dict[str, Gate]


def readiness(results: Results) -> Readiness:
    local = {
        "evidence": list(_evidence(results)),
        "preregistration": list(_preregistration(results)),
        "task count": list(_task_count(results)),
        "isolation": list(_isolation(results)),
    }
    public = {name: list(blockers) for name, blockers in local.items()}
    for name, blocker in _public_benchmark(results):
        public.setdefault(name, []).append(blocker)
    gates = {"local": Gate.of(local), "public": Gate.of(public)}
    return Readiness(run=results.run, rehearsal=results.rehearsal, gates=gates)


def describe_gates(ready: Readiness) -> Iterator[str]:
    local = ready.gates["local"]
    public = ready.gates["public"]
    yield "Local claim: ready." if local.ready else "Local claim: blocked:"
    yield from _blocker_lines(local, already_said={})
    if public.ready:
        yield "Public-benchmark claim: ready."
    elif local.ready:
        yield "Public-benchmark claim: blocked:"
    else:
        yield "Public-benchmark claim: blocked, by all of that and by:"
    yield from _blocker_lines(public, already_said=local.blockers)


def _blocker_lines(gate: Gate, already_said: dict[str, list[str]]) -> Iterator[str]:
    for condition, blockers in gate.blockers.items():
        for blocker in blockers:
            if blocker not in already_said.get(condition, []):
                yield f"  {condition}: {blocker}"


def _public_benchmark(results: Results) -> Iterator[tuple[str, str]]:
    """What a claim about a public benchmark needs besides."""
    tasks = {trial.task for trial in results.counted if trial.status == "graded"}
    sources = Counter(results.benchmarks[task] for task in tasks & results.benchmarks.keys())
    if not sources or tasks - results.benchmarks.keys():
        yield (
            "task count",
            "No record says that these tasks are a public benchmark, or a seeded sample of one.",
        )
    is_drawn = results.preregistration and results.preregistration.sampled_from
    for source, count in sources.items():
        is_fair = source.imported == source.tasks or not (source.seed is None or source.selected)
        if not is_fair or (count < source.imported and not is_drawn):
            yield (
                "task count",
                f"{count} of the {source.tasks} tasks of {source.source} count, which is neither "
                "all nor a whole seeded sample.",
            )
    if results.allowed_hosts:
        yield (
            "isolation",
            f"In {counted(len(results.allowed_hosts), 'task')} the agent could reach other hosts, "
            "which may serve a public benchmark's answers.",
        )
    if not sources:
        yield "official judging", "No record says that a benchmark's own judge graded any trial."
    for source in sources:
        if source.caveat:
            yield "official judging", source.caveat


def counted_runs(results: Results) -> list[RunEntry]:
    excluded = {entry.run for entry in results.excluded}
    return [entry for entry in results.runs if entry.run not in excluded]


def _evidence(results: Results) -> Iterator[str]:
    if results.rehearsal:
        yield "This is a rehearsal: a script stood in for the model."
    if not results.setup:
        yield "No record shows how these trials were made, or that none was left out."
    if not any(arm.graded for arm in results.arms):
        yield "No graded trial counts."
    if results.trials_to_run:
        yield f"The run is unfinished, with {counted(results.trials_to_run, 'trial')} to go."
    elif results.looks and not results.looks.ended:
        yield "The run has not reached a look at which its plan lets it stop."
    withheld = [each.arm for each in results.primary if each.withheld]
    if withheld:
        yield f"Missing trials could overturn the verdict on {first_few(withheld, 3)}."
    if results.warnings:
        yield f"Validation found {counted(len(results.warnings), 'problem')} in the tasks."
    for each in results.primary:
        if results.generated.get(each.arm) == "aa" and each.verdict in DECIDED:
            yield "The control differs from its own copy."


def registered_late(results: Results) -> list[str]:
    """The runs that are not recorded as starting after the registration."""
    assert results.preregistration
    registered = results.preregistration.registered.timestamp()
    runs = counted_runs(results)
    return [e.run for e in runs if not e.started or e.started.timestamp() < registered]


def _preregistration(results: Results) -> Iterator[str]:
    if results.is_calibration:
        yield "A layer was edited after these tasks had been tried, so this is calibration."
    if not results.preregistration:
        yield "No preregistration is recorded."
        return
    late = registered_late(results)
    if late:
        yield f"No record shows that {first_few(late, 3)} started after the registration."
    thawed = [entry.run for entry in counted_runs(results) if not entry.frozen]
    if thawed:
        yield f"The study was not frozen for {first_few(thawed, 3)}."
    if results.departures:
        yield f"The run has {counted(len(results.departures), 'departure')} from its plan."


def _task_count(results: Results) -> Iterator[str]:
    if results.lacks_oracle and not results.primary:
        yield "No task has an oracle."
        return
    if not any(each.arm not in results.generated for each in results.primary):
        yield "No arm of the study is compared with a control."
        return
    families = {"the primary outcome": results.primary}
    if results.claim:
        families["the claimed order"] = results.claim[0].pairs
    for name, family in families.items():
        paired = min(each.tasks for each in family)
        needed = fewest_tasks(len(family))
        if paired < needed:
            yield (
                f"A comparison for {name} has {counted(paired, 'paired task')}. With "
                f"{counted(len(family), 'comparison')}, it takes {needed} to show a difference."
            )


def _isolation(results: Results) -> Iterator[str]:
    """Excluded trials too: excluding a leak does not undo it."""
    if not results.setup:
        yield "Not audited: armslength did not run these trials."
        return
    graded = [trial for trial in results.trials if trial.status == "graded"]
    if not graded:
        yield "Not audited: no trial was graded."
    leaks = sum("leak" in trial.flags for trial in results.trials)
    if leaks:
        yield f"The audit found a leak in {counted(leaks, 'trial')}."
    mixed = sum(trial.delivery == "contaminated" for trial in results.trials)
    if mixed:
        yield f"Another arm's layer reached the model in {counted(mixed, 'trial')}."
    unseen = sum(trial.delivery == "unobserved" for trial in graded)
    if unseen:
        yield (
            f"No model request was seen in {counted(unseen, 'graded trial')}, so nothing shows "
            "which layer reached a model."
        )
    elif graded and not (results.setup.model or results.rehearsal):
        yield "No model was named, so the agent's requests were refused and no layer reached one."
