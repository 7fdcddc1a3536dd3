"""A stored run's arms, under the names that the study gives them now."""

from collections.abc import Mapping
from typing import TypeVar

from armslength.errors import InputError
from armslength.results.figures import ArmSummary
from armslength.results.records import Results
from armslength.results.trial_records import Trial
from armslength.study.config import Analysis

Value = TypeVar("Value")


def move_trial(trial: Trial, run: str, arm: str, repeat: int) -> None:
    """Give it another arm or repeat, and remember where its files are stored."""
    trial.origin = trial.origin or (run, trial.arm, trial.repeat)
    trial.arm = arm
    trial.repeat = repeat


def rename_arms(results: Results, present_names: Mapping[str, str]) -> None:
    """`present_names` is by former name."""

    def name(arm: str) -> str:
        return present_names.get(arm, arm)

    def keyed(by_arm: Mapping[str, Value]) -> dict[str, Value]:
        return {name(arm): value for arm, value in by_arm.items()}

    def claimed(analysis: Analysis) -> Analysis:
        return analysis.model_copy(update={"claim": list(map(name, analysis.claim))})

    arms = {arm.arm for arm in results.arms} | {trial.arm for trial in results.trials}
    if len(set(map(name, arms))) < len(arms):
        raise InputError(
            f"Run {results.run} has an arm under two names, so they were two arms. Take "
            f"'{min(arms & present_names.keys())}' out of 'former_names' in its arm.toml."
        )

    for trial in results.trials:
        if trial.arm in present_names:
            move_trial(trial, results.run, name(trial.arm), trial.repeat)
    results.arms = [ArmSummary(arm=name(arm.arm)) for arm in results.arms]
    results.pending = [(task, name(arm), repeat) for task, arm, repeat in results.pending]
    results.control = results.control and name(results.control)
    results.labels = keyed(results.labels)
    results.layers = keyed(results.layers)
    results.stated_rules = keyed(results.stated_rules)
    results.hooked_rules = keyed(results.hooked_rules)
    results.generated = keyed(results.generated)
    results.hashes.arms = keyed(results.hashes.arms)
    results.hashes.solvers = keyed(results.hashes.solvers)
    if results.setup:
        results.setup.arms = keyed(results.setup.arms)
    results.analysis = claimed(results.analysis)
    for earlier in results.earlier_runs:
        earlier.edited = list(map(name, earlier.edited))
    if results.judging:
        for pair in results.judging.pairs.values():
            pair.arms = (name(pair.arms[0]), name(pair.arms[1]))
    plan = results.preregistration
    if plan:
        plan.control = name(plan.control)
        plan.analysis = claimed(plan.analysis)
        plan.hashes.arms = keyed(plan.hashes.arms)
        plan.hashes.solvers = keyed(plan.hashes.solvers)
