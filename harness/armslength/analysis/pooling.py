"""Several runs as one, if their trials were alike."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, combinations
from typing import TypeVar

from armslength.analysis.pooled_rules import join_named, join_rules
from armslength.analysis.pricing import priced_trials, repriced_models, unevenly_priced_tasks
from armslength.analysis.renaming import move_trial
from armslength.analysis.tallies import tallied
from armslength.errors import InputError, first_few
from armslength.results.design import EarlierRun, Hashes
from armslength.results.records import Results
from armslength.results.rule_answers import RuleCosts
from armslength.results.trial_records import Purchase

Value = TypeVar("Value")
SHARED_SETUP = ("agent", "agent_build", "model", "sandbox", "architecture", "limits")


def merged(given: Sequence[Results]) -> Results:
    """A later run's trials become further repeats. An excluded run is listed, and adds none."""
    if len(given) == 1:
        return given[0]
    runs = sorted(map(tallied, given), key=lambda run: run.run)
    entries = _chained(run.runs for run in runs)
    for name, count in Counter(entry.run for entry in entries).items():
        if count > 1:
            raise InputError(f"Run {name} is given twice, and would count twice. Leave one out.")
    kept = [run for run in runs if not run.is_excluded]
    if not kept:
        raise InputError("study.toml excludes all of these runs. Name another.")
    _refuse_unlike_runs(kept)

    whole = kept[0].model_copy(update={"trials": [], "pending": [], "runs": entries})
    _join_trials(whole, kept)
    _join_notes(whole, kept)
    join_rules(whole, kept)
    join_named(whole, kept)
    whole.run = "+".join(run.run for run in kept)
    whole.excluded = list(dict.fromkeys(_chained(run.excluded for run in runs)))
    _refuse_uneven_prices(whole, kept)
    return whole


def _chained(lists: Iterable[Iterable[Value]]) -> list[Value]:
    return list(chain.from_iterable(lists))


def _united(tables: Iterable[Mapping[str, Value]]) -> dict[str, Value]:
    united: dict[str, Value] = {}
    for table in tables:
        united.update(table)
    return united


def _refuse_unlike_runs(runs: Sequence[Results]) -> None:
    for one, other in combinations(runs, 2):
        differences = "; ".join(_differences(one, other))
        if differences:
            raise InputError(
                f"Runs {one.run} and {other.run} cannot be pooled: {differences}. "
                "Name them one at a time."
            )


def _join_trials(whole: Results, runs: Sequence[Results]) -> None:
    last_repeat: Counter[tuple[str, str]] = Counter()  # by task and arm
    even: Counter[tuple[str, str]] = Counter()
    seen = {run.bought_in(trial) for run in runs for trial in run.trials if not trial.reused}
    for run in runs:
        before = last_repeat.copy()
        for trial in run.trials:
            if trial.reused and trial.reused.source in seen:
                continue
            seen.add(run.bought_in(trial))
            cell = (trial.task, trial.arm)
            even[cell] += not trial.focused
            move_trial(trial, run.run, trial.arm, before[cell] + trial.repeat)
            whole.trials.append(trial)
            last_repeat[cell] = max(last_repeat[cell], trial.repeat)
        for task, arm, stored_repeat in run.pending:
            repeat = before[task, arm] + stored_repeat
            whole.pending.append((task, arm, repeat))
            last_repeat[task, arm] = max(last_repeat[task, arm], repeat)
            even[task, arm] += 1
    whole.repeats = max(even.values(), default=1)
    whole.focused_to_run = sum(run.focused_to_run for run in runs)


def _refuse_uneven_prices(whole: Results, runs: Sequence[Results]) -> None:
    """Where pricing is known to differ between the arms on every task, no cost can be compared."""
    trials = priced_trials(whole)
    cells = {(trial.task, trial.arm) for trial in trials}
    arms_by_task = Counter(task for task, _ in cells)
    paired = {task for task, arms in arms_by_task.items() if arms > 1}
    if not paired or paired - unevenly_priced_tasks(whole):
        return
    models = sorted(repriced_models(trials))
    if models:
        cause = f"the price of {first_few(models, 3)} changed between them"
    elif len({run.notional for run in runs}) > 1:
        cause = "a subscription paid for some, at notional prices, and a key for others"
    else:
        return
    raise InputError(
        f"Runs {first_few([run.run for run in runs], 3)} cannot be pooled: {cause}, and they do "
        "not have the same arms, so that would pass for an arm's cost. Name them one at a time, or "
        "run the arms together."
    )


def _join_notes(whole: Results, runs: Sequence[Results]) -> None:
    """All but the trials. Each dictionary in the results is by task, arm or check."""
    for field in Results.model_fields:
        if isinstance(getattr(whole, field), dict):
            setattr(whole, field, _united(getattr(run, field) for run in runs))
    for field in ("warnings", "layer_warnings", "rule_warnings", "regrades"):
        notes = _chained(getattr(run, field) for run in runs)
        setattr(whole, field, list(dict.fromkeys(notes)))
    whole.hashes = Hashes(
        agent=whole.hashes.agent,
        arms=_united(run.hashes.arms for run in runs),
        tasks=_united(run.hashes.tasks for run in runs),
        solvers=_united(run.hashes.solvers for run in runs),
    )
    if whole.setup:
        setups = [run.setup for run in runs if run.setup]
        joined = {
            "images": _united(setup.images for setup in setups),
            "arms": _united(setup.arms for setup in setups),
            "agent_args": max(setup.agent_args for setup in setups),  # some runs record none
        }
        whole.setup = whole.setup.model_copy(update=joined)
    whole.earlier_runs = _earlier_runs(runs)
    whole.arms = _chained(run.arms for run in runs)
    first_stopped = next((run for run in runs if run.stopped), whole)
    whole.stopped = first_stopped.stopped
    whole.stop_cause = first_stopped.stop_cause
    whole.notional = any(run.notional for run in runs)
    whole.planned = len(whole.trials) + len(whole.pending) + whole.focused_to_run
    whole.budget_usd = None
    whole.sized_by_budget = False
    whole.rule_costs = sum((run.rule_costs for run in runs), RuleCosts())
    whole.asked_model = next((run.asked_model for run in runs if run.asked_model), None)


def _earlier_runs(runs: Sequence[Results]) -> list[EarlierRun]:
    """Those outside the pool. Of two accounts of one run, one that names an edit is kept."""
    pooled = {run.run for run in runs}
    accounts = _chained(run.earlier_runs for run in runs)
    by_name = {}
    for earlier in sorted(accounts, key=lambda earlier: bool(earlier.edited)):
        if earlier.run not in pooled:
            by_name[earlier.run] = earlier
    return list(by_name.values())


def _differences(one: Results, other: Results) -> Iterator[str]:
    if one.looks or other.looks:
        yield "a run made with --until-decided chose its own size, and stands alone"
    if (one.is_focused or other.is_focused) and _purchases(one) & _purchases(other):
        yield "they share reused trials, which a focused run needs in its own rounds"
    if any(run.judging or run.is_blind for run in (one, other)):
        yield "a run that is judged blind stands alone"
    if one.rehearsal != other.rehearsal:
        yield "only one is a rehearsal"
    for field in ("control", "analysis", "weights", "preregistration", "checks", "parts"):
        if getattr(one, field) != getattr(other, field):
            yield f"they differ in their {field}"
    if one.column_metrics != other.column_metrics or bool(one.setups) != bool(other.setups):
        yield "they differ in the columns that are metrics or set-ups"
    if one.asked_model and other.asked_model and one.asked_model != other.asked_model:
        yield "different models answered their rules' questions"
    if one.hashes.agent != other.hashes.agent:
        yield "they differ in the agent's settings or files"
    for field in SHARED_SETUP:
        if getattr(one.setup, field, None) != getattr(other.setup, field, None):
            yield f"they differ in their {field.replace('_', ' ')}"
    for what, ours in _by_name(one).items():
        theirs = _by_name(other)[what]
        changed = sorted(name for name in ours.keys() & theirs.keys() if ours[name] != theirs[name])
        if changed:
            yield f"the {what} of {first_few(changed, 3)} changed"


def _purchases(run: Results) -> set[Purchase]:
    return set(map(run.bought_in, run.trials))


def _by_name(run: Results) -> dict[str, Mapping[str, object]]:
    """What must agree for each arm and task that two runs share."""
    return {
        "layer": run.hashes.arms,
        "agent or model": {arm: run.setup and run.setup.arms.get(arm) for arm in run.hashes.arms},
        "files": run.hashes.tasks,
        "image": run.setup.images if run.setup else {},
        "allowed hosts": {task: run.allowed_hosts.get(task) for task in run.hashes.tasks},
    }
