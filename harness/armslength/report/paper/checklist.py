"""The reproducibility checklist. What the records cannot show is never a yes."""

from collections import Counter
from collections.abc import Iterator

from armslength.report.paper.readiness import counted_runs, registered_late
from armslength.report.tabular import Table
from armslength.results.records import Results
from armslength.sandbox.engine import has_images

NOT_RECORDED = "not recorded"
ANSWERS = {True: "yes", False: "no", None: NOT_RECORDED}
Item = tuple[str, bool | None]


def checklist(results: Results) -> Table:
    items = (*_inputs(results), *_plan(results), *_trials(results))
    return Table.of({"Item": item, "Answer": ANSWERS[answer]} for item, answer in items)


def _inputs(results: Results) -> Iterator[Item]:
    setup = results.setup
    tasks = {trial.task for trial in results.trials}
    arms = {arm.arm for arm in results.arms}

    had_no_model = results.rehearsal or bool(setup and not setup.model)
    yield "A named model ran, and no script stood in for it", _if_recorded(not had_no_model, setup)
    is_pinned = setup and all(solver.agent_sha256 for solver in results.solvers)
    yield "The agent's build is pinned by its hash", _yes_or_unknown(is_pinned)

    hashes = results.hashes
    is_hashed = hashes.tasks and tasks <= hashes.tasks.keys() and arms <= hashes.arms.keys()
    yield "Every arm and task has a hash", _yes_or_unknown(is_hashed)

    used_host = setup and not has_images(setup.sandbox)
    names_images = setup and tasks and tasks <= setup.images.keys()
    yield (
        "Every task ran in an image with a recorded id, not on the host's toolchain",
        _if_recorded(not used_host, names_images),
    )

    # A rehearsal tries only the reference solution.
    has_oracles = any(arm.oracle_graded for arm in results.arms)
    is_validated = setup and has_oracles and not results.rehearsal
    yield "Every task passed full validation", _if_recorded(not results.warnings, is_validated)
    yield "The tasks were absent from the model's training data", None


def _plan(results: Results) -> Iterator[Item]:
    runs = counted_runs(results)
    is_frozen = all(entry.frozen for entry in runs) if results.setup and runs else None
    yield "The study was frozen before each run", is_frozen

    is_early = None
    is_kept = None
    if results.preregistration and runs:
        is_kept = not results.departures
        if all(entry.started for entry in runs):
            is_early = not registered_late(results)
    yield "A plan was registered before each run, by its self-reported date", is_early
    yield "A third party attests that date", None
    yield "The analysis follows the plan, with no departure", is_kept

    # A rehearsal does not look for earlier runs.
    was_searched = results.setup and not results.rehearsal
    yield (
        "No layer was edited after a run kept in the study had tried these tasks",
        _if_recorded(not results.is_calibration, was_searched),
    )


def _trials(results: Results) -> Iterator[Item]:
    setup = results.setup
    trials = results.counted
    is_complete = any(trial.status == "graded" for trial in trials) and results.complete
    yield "Every planned trial was graded", _if_recorded(is_complete, setup)
    yield "No task or run was excluded", _if_recorded(not results.excluded, setup)
    is_fresh = not any(trial.reused for trial in results.kept)
    yield "No trial was reused from an earlier run", _if_recorded(is_fresh, setup)
    yield "No trial was regraded", _if_recorded(not results.regrades, setup)

    repeats = Counter((trial.task, trial.arm) for trial in trials).values()
    yield "Each arm tried each of its tasks more than once", min(repeats, default=0) > 1

    is_whole = None
    if setup:
        states = {trial.delivery for trial in trials if trial.status != "error"}
        is_whole = _if_recorded(states <= {"delivered", "unobserved"}, states == {"delivered"})
    yield "Model requests show each trial's layer arriving whole", is_whole

    is_metered = None
    if setup and setup.model and trials:
        is_metered = all(t.metering == "whole" and t.cost_usd is not None for t in trials)
    yield "The cost of every trial was metered in full", is_metered


def _yes_or_unknown(is_shown: object) -> bool | None:
    """For what the records can show, but cannot rule out."""
    return True if is_shown else None


def _if_recorded(holds: bool, is_recorded: object) -> bool | None:
    """A fault that the records show is a no. Otherwise, only whole records give a yes."""
    if not holds:
        return False
    return _yes_or_unknown(is_recorded)
