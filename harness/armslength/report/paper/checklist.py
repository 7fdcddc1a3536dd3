"""The reproducibility checklist. What the records cannot show is never a yes."""

from collections import Counter
from collections.abc import Iterator

from armslength.report.paper.readiness import counted_runs, registered_late
from armslength.report.tabular import Table
from armslength.results.records import Results

NOT_RECORDED = "not recorded"
Item = tuple[str, bool | None]


def checklist(results: Results) -> Table:
    answers = {True: "yes", False: "no", None: NOT_RECORDED}
    items = (*_inputs(results), *_plan(results), *_trials(results))
    return Table.of({"Item": item, "Answer": answers[answer]} for item, answer in items)


def _inputs(results: Results) -> Iterator[Item]:
    setup, hashes = results.setup, results.hashes
    tasks = {trial.task for trial in results.trials}
    is_named = bool(setup.model) if setup else None
    yield "A named model ran, and no script stood in for it", not results.rehearsal and is_named
    yield "The agent's build is pinned by its hash", bool(setup and setup.agent_sha256) or None
    is_hashed = tasks <= hashes.tasks.keys() and all(a.arm in hashes.arms for a in results.arms)
    yield "Every arm and task has a hash", bool(hashes.tasks and is_hashed) or None
    has_images = bool(setup and tasks and tasks <= setup.images.keys()) or None
    yield (
        "Every task ran in an image with a recorded id, not on the host's toolchain",
        False if setup and setup.sandbox != "docker" else has_images,
    )
    # A rehearsal tries only the reference solution.
    has_oracles = any(arm.oracle_graded for arm in results.arms)
    is_validated = bool(setup and has_oracles and not results.rehearsal) or None
    yield "Every task passed full validation", not results.warnings and is_validated
    yield "The tasks were absent from the model's training data", None


def _plan(results: Results) -> Iterator[Item]:
    setup, runs = results.setup, counted_runs(results)
    is_frozen = all(entry.frozen for entry in runs) if setup and runs else None
    yield "The study was frozen before each run", is_frozen
    is_early = is_kept = None
    if results.preregistration and runs:
        is_kept = not results.departures
        if all(entry.started for entry in runs):
            is_early = not registered_late(results)
    yield "A plan was registered before each run, by its self-reported date", is_early
    yield "A third party attests that date", None
    yield "The analysis follows the plan, with no departure", is_kept
    # A rehearsal does not look for earlier runs.
    was_searched = bool(setup and not results.rehearsal) or None
    yield (
        "No layer was edited after a run kept in the study had tried these tasks",
        not results.is_calibration and was_searched,
    )


def _trials(results: Results) -> Iterator[Item]:
    setup, trials = results.setup, results.counted
    graded = [trial for trial in trials if trial.status == "graded"]
    is_own = bool(setup) or None
    yield "Every planned trial was graded", bool(graded) and results.complete and is_own
    yield "No task or run was excluded", not results.excluded and is_own
    yield "No trial was regraded", not results.regrades and is_own
    repeats = Counter((trial.task, trial.arm) for trial in trials).values()
    yield "Each arm tried each of its tasks more than once", min(repeats, default=0) > 1
    states = {trial.delivery for trial in trials if trial.status != "error"}
    is_whole = states == {"delivered"} or (False if states - {"delivered", "unobserved"} else None)
    yield "Model requests show each trial's layer arriving whole", is_whole if setup else None
    is_metered = all(t.metering == "whole" and t.cost_usd is not None for t in trials)
    yield (
        "The cost of every trial was metered in full",
        is_metered if setup and setup.model and trials else None,
    )
