"""Several runs as one, if their trials were alike; and arms under their present names."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import TypeVar

from armslength.analysis.departures import some
from armslength.analysis.pricing import priced_trials, repriced_models, unevenly_priced_tasks
from armslength.analysis.summary import tallied
from armslength.errors import InputError
from armslength.results.design import Hashes
from armslength.results.figures import ArmSummary
from armslength.results.records import Results, Trial
from armslength.study.config import Analysis

Value = TypeVar("Value")
SHARED_SETUP = ("agent", "agent_build", "model", "sandbox", "architecture", "limits")
BY_NAME = (
    "allowed_hosts",
    "fixture_instructions",
    "layers",
    "generated",
    "labels",
    "triggers",
    "mined",
    "newer_layers",
    "prompts_by",
    "benchmarks",
    "exceptions",
    "units",
    "written_suites",
)


def _moved(trial: Trial, run: str, arm: str, repeat: int) -> Trial:
    trial.origin = trial.origin or (run, trial.arm, trial.repeat)
    trial.arm, trial.repeat = arm, repeat
    return trial


def rename_arms(results: Results, present_names: Mapping[str, str]) -> None:
    """`present_names` is by former name."""
    arms = {arm.arm for arm in results.arms} | {trial.arm for trial in results.trials}
    if len({present_names.get(arm, arm) for arm in arms}) < len(arms):
        raise InputError(
            f"Run {results.run} has an arm under two names, so they were two arms. Take "
            f"'{min(arms & present_names.keys())}' out of 'former_names' in its arm.toml."
        )

    def name(arm: str) -> str:
        return present_names.get(arm, arm)

    def keyed(by_arm: Mapping[str, Value]) -> dict[str, Value]:
        return {name(arm): value for arm, value in by_arm.items()}

    def claimed(analysis: Analysis) -> Analysis:
        return analysis.model_copy(update={"claim": list(map(name, analysis.claim))})

    for trial in results.trials:
        if trial.arm in present_names:
            _moved(trial, results.run, name(trial.arm), trial.repeat)
    results.arms = [ArmSummary(arm=name(arm.arm)) for arm in results.arms]
    results.pending = [(task, name(arm), repeat) for task, arm, repeat in results.pending]
    results.control = results.control and name(results.control)
    results.labels = keyed(results.labels)
    results.layers, results.generated = keyed(results.layers), keyed(results.generated)
    results.analysis, results.hashes.arms = claimed(results.analysis), keyed(results.hashes.arms)
    for earlier in results.earlier_runs:
        earlier.edited = list(map(name, earlier.edited))
    for pair in results.judging.pairs.values() if results.judging else ():
        pair.arms = (name(pair.arms[0]), name(pair.arms[1]))
    if promised := results.preregistration:
        promised.control, promised.analysis = name(promised.control), claimed(promised.analysis)
        promised.hashes.arms = keyed(promised.hashes.arms)


def merged(given: Sequence[Results]) -> Results:
    """A later run's trials become further repeats. An excluded run is listed, and adds none."""
    if len(given) == 1:
        return given[0]
    runs = sorted(map(tallied, given), key=lambda run: run.run)
    entries = [entry for run in runs for entry in run.runs]
    for name, count in Counter(entry.run for entry in entries).items():
        if count > 1:
            raise InputError(f"Run {name} is given twice, and would count twice. Leave one out.")
    kept = [run for run in runs if not run.is_excluded]
    if not kept:
        raise InputError("study.toml excludes all of these runs. Name another.")
    for one, other in combinations(kept, 2):
        if differences := list(_differences(one, other)):
            raise InputError(
                f"Runs {one.run} and {other.run} cannot be pooled: {'; '.join(differences)}. "
                "Name them one at a time."
            )
    whole = kept[0].model_copy(update={"trials": [], "pending": [], "runs": entries})
    taken: Counter[tuple[str, str]] = Counter()
    for run in kept:
        before = taken.copy()
        for trial in run.trials:
            repeat = before[trial.task, trial.arm] + trial.repeat
            whole.trials.append(_moved(trial, run.run, trial.arm, repeat))
        whole.pending += [(task, arm, before[task, arm] + n) for task, arm, n in run.pending]
        for task, arm, repeat in (
            *((t.task, t.arm, t.repeat) for t in whole.trials),
            *whole.pending,
        ):
            taken[task, arm] = max(taken[task, arm], repeat)
    _join_notes(whole, kept)
    whole.run = "+".join(run.run for run in kept)
    whole.repeats = max(taken.values(), default=1)
    whole.excluded = list(dict.fromkeys(entry for run in runs for entry in run.excluded))
    _refuse_uneven_prices(whole, kept)
    return whole


def _refuse_uneven_prices(whole: Results, runs: Sequence[Results]) -> None:
    """Where pricing is known to differ between the arms on every task, no cost can be compared."""
    trials = priced_trials(whole)
    arms_by_task = Counter(task for task, _ in {(trial.task, trial.arm) for trial in trials})
    paired = {task for task, arms in arms_by_task.items() if arms > 1}
    if not paired or paired - unevenly_priced_tasks(whole):
        return
    if models := sorted(repriced_models(trials)):
        cause = f"the price of {some(models)} changed between them"
    elif len({run.notional for run in runs}) > 1:
        cause = "a subscription paid for some, at notional prices, and a key for others"
    else:
        return
    raise InputError(
        f"Runs {some([run.run for run in runs])} cannot be pooled: {cause}, and they do not have "
        "the same arms, so that would pass for an arm's cost. Name them one at a time, or run "
        "the arms together."
    )


def _join_notes(whole: Results, runs: Sequence[Results]) -> None:
    for field in BY_NAME:
        setattr(whole, field, {k: v for run in runs for k, v in getattr(run, field).items()})
    for field in ("warnings", "layer_warnings", "regrades"):
        setattr(whole, field, list(dict.fromkeys(n for run in runs for n in getattr(run, field))))
    whole.hashes = Hashes(
        agent=whole.hashes.agent,
        arms={arm: sha for run in runs for arm, sha in run.hashes.arms.items()},
        tasks={task: sha for run in runs for task, sha in run.hashes.tasks.items()},
    )
    if whole.setup:
        images = {t: image for run in runs if run.setup for t, image in run.setup.images.items()}
        whole.setup = whole.setup.model_copy(update={"images": images})
    pooled = {run.run for run in runs}
    earlier = sorted((e for run in runs for e in run.earlier_runs), key=lambda e: bool(e.edited))
    whole.earlier_runs = list({e.run: e for e in earlier if e.run not in pooled}.values())
    whole.arms = [arm for run in runs for arm in run.arms]
    first_stopped = next((run for run in runs if run.stopped), whole)
    whole.stopped = first_stopped.stopped
    whole.stop_cause = first_stopped.stop_cause
    whole.notional = any(run.notional for run in runs)
    whole.planned = len(whole.trials) + len(whole.pending)
    whole.budget_usd = None


def _differences(one: Results, other: Results) -> Iterator[str]:
    if one.looks or other.looks:
        yield "a run made with --until-decided chose its own size, and stands alone"
    if any(run.judging or run.is_blind for run in (one, other)):
        yield "a run that is judged blind stands alone"
    if one.rehearsal != other.rehearsal:
        yield "only one is a rehearsal"
    for field in ("control", "analysis", "weights", "preregistration", "checks", "parts"):
        if getattr(one, field) != getattr(other, field):
            yield f"they differ in their {field}"
    if one.hashes.agent != other.hashes.agent:
        yield "they differ in the agent's settings or files"
    for field in SHARED_SETUP:
        if getattr(one.setup, field, None) != getattr(other.setup, field, None):
            yield f"they differ in their {field.replace('_', ' ')}"
    for what, ours in _by_name(one).items():
        theirs = _by_name(other)[what]
        if changed := sorted(n for n in ours.keys() & theirs.keys() if ours[n] != theirs[n]):
            yield f"the {what} of {some(changed)} changed"


def _by_name(run: Results) -> dict[str, Mapping[str, object]]:
    """What must agree for each arm and task that two runs share."""
    return {
        "layer": run.hashes.arms,
        "files": run.hashes.tasks,
        "image": run.setup.images if run.setup else {},
        "allowed hosts": {task: run.allowed_hosts.get(task) for task in run.hashes.tasks},
    }
