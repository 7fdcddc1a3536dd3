"""Harbor job folders. What the agent causes is scored; any other failure is a missing trial."""

import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from armslength.errors import InputError
from armslength.external.harbor_files import (
    HarborAgent,
    HarborPlan,
    HarborStep,
    JobResult,
    Lock,
    TrialResult,
    last_part,
    load,
)
from armslength.external.rows import MAX_ROWS, TOO_MANY_ROWS, Row
from armslength.study.parsing import choices

RESULT = "result.json"
# The exceptions that Harbor itself lays at the agent's door, each with its flag.
AGENT_CAUSED = {
    "AgentTimeoutError": "timeout",
    "ContextWindowExceededError": "context_limit",
    "ContextLengthExceededError": "context_limit",
    "OutputTokenExceededError": "output_limit",
    "OutputLengthExceededError": "output_limit",
    "AgentSafetyRefusalError": "refusal",
    "ContentPolicyViolationError": "refusal",
    "NonZeroAgentExitCodeError": "nonzero_exit",
}


@dataclass(frozen=True)
class HarborJob:
    folder: Path
    finished: Mapping[Path, TrialResult]
    unfinished: Sequence[HarborPlan]

    @property
    def name(self) -> str:
        return Path(os.path.abspath(self.folder)).name


def read_jobs(folders: Sequence[Path], reward: str | None) -> list[Row]:
    jobs = [_open(folder) for folder in folders]
    _check_distinct(jobs)
    results = [result for job in jobs for result in job.finished.values()]
    key = _reward_key(sorted({key for result in results for key in result.rewards}), reward)
    names = {result.config.task.key: result.task_name for result in results}
    return [row for job in jobs for row in _rows(job, key, names)]


def _open(folder: Path) -> HarborJob:
    paths = sorted(folder.glob(f"*/{RESULT}"))
    if not paths:
        raise InputError(
            f"{folder}: no folder in it has a {RESULT}, so it is no Harbor job with a finished "
            "trial. Name job folders, or CSV or JSONL files."
        )
    if len(paths) > MAX_ROWS:
        raise InputError(f"{folder}: {TOO_MANY_ROWS}")
    if load(paths[0], JobResult).n_total_trials:
        raise InputError(f"{folder} holds jobs. Name each of them, as in {folder}/*")
    finished = {path: load(path, TrialResult) for path in paths}
    return HarborJob(folder, finished, _unfinished(folder, list(finished.values())))


def _unfinished(folder: Path, finished: Sequence[TrialResult]) -> list[HarborPlan]:
    """They could overturn a verdict, so each must be found."""
    total = load(folder / RESULT, JobResult).n_total_trials if (folder / RESULT).exists() else 0
    started = [
        path for path in sorted(folder.glob("*/config.json")) if not path.with_name(RESULT).exists()
    ]
    lock = load(folder / "lock.json", Lock) if (folder / "lock.json").exists() else Lock()
    wanted = max(total, len(lock.trials), len(finished) + len(started)) - len(finished)
    left = Counter(_plan_key(result.config) for result in finished)
    plans = []
    for plan in lock.trials:
        left[key := _plan_key(plan)] -= 1
        if left[key] < 0:
            plans.append(plan)
    if len(plans) != wanted:
        plans = [load(path, HarborPlan) for path in started]
    if len(plans) != wanted:
        raise InputError(
            f"{folder}: {wanted} of its {wanted + len(finished)} trials did not finish, and no "
            "lock.json says which. Finish them with `harbor job resume`."
        )
    return plans


def _plan_key(plan: HarborPlan) -> tuple[str, ...]:
    return plan.task.key, *_traits(plan.agent)


def _traits(agent: HarborAgent) -> tuple[str, str, str]:
    skills = "+".join(sorted(map(last_part, agent.skills))) or "no-skills"
    return agent.name or agent.import_path or "agent", agent.model_name or "no-model", skills


def _check_distinct(jobs: Sequence[HarborJob]) -> None:
    by_name: dict[str, HarborJob] = {}
    by_id: dict[str, Path] = {}
    for job in jobs:
        if (first := by_name.setdefault(job.name, job)) is not job:
            raise InputError(
                f"{first.folder} and {job.folder} would both be the arm '{job.name}'. "
                "Leave one out, or rename it."
            )
        for path, result in job.finished.items():
            if result.id and by_id.setdefault(result.id, path) != path:
                raise InputError(
                    f"{by_id[result.id]} and {path} are one trial, and would count twice. "
                    "Leave one out."
                )


def _reward_key(keys: Sequence[str], wanted: str | None) -> str:
    """One for all trials, so that arms are compared on the same thing."""
    if wanted and keys and wanted not in keys:
        raise InputError(f"--reward: no trial has '{wanted}'. {choices(wanted, keys)}")
    if not wanted and len(keys) > 1 and "reward" not in keys:
        raise InputError(f"The trials have several rewards. Add --reward KEY. {choices('', keys)}")
    return wanted or (keys[0] if len(keys) == 1 else "reward")


def _arms(job: HarborJob) -> dict[tuple[str, ...], str]:
    """By the agent's traits: the job's name, and those traits that differ within it."""
    agents: dict[tuple[str, ...], HarborAgent] = {}
    for agent in (result.agent for result in job.finished.values()):
        if (first := agents.setdefault(_traits(agent), agent)) != agent:
            setting = next(name for name, value in agent if value != getattr(first, name))
            raise InputError(
                f"{job.folder}: it ran {_traits(agent)[0]} with different '{setting}', and those "
                "arms have no names. Move each one's trials into a folder of its own."
            )
    every = {*agents, *(_traits(plan.agent) for plan in job.unfinished)}
    differ = [at for at, values in enumerate(zip(*every, strict=True)) if len(set(values)) > 1]
    return {traits: "/".join([job.name, *(traits[at] for at in differ)]) for traits in every}


def _rows(job: HarborJob, key: str, task_names: Mapping[str, str]) -> Iterator[Row]:
    arms = _arms(job)
    # A lone data set is no suite: two arms often have a copy each, under two names.
    has_suites = len({result.source for result in job.finished.values()}) > 1
    for path, result in job.finished.items():
        score, flags, reason = _grade(path, result, key)
        steps = result.step_results or [result]
        yield Row(
            str(path),
            result.task_name,
            arms[_traits(result.agent)],
            score,
            suite=result.source if has_suites else None,
            cost_usd=_total([_cost(step) for step in steps]),
            seconds=_total([s.agent_execution.seconds for s in steps if s.agent_execution]),
            flags=flags,
            reason=reason,
        )
    for plan in job.unfinished:
        task = task_names.get(plan.task.key, plan.task.key)
        arm = arms[_traits(plan.agent)]
        yield Row(str(job.folder), task, arm, None, reason="Harbor did not finish it")


def _grade(
    path: Path, result: TrialResult, key: str
) -> tuple[float | None, tuple[str, ...], str | None]:
    """The score, flags and reason. An exception's message stays out: it may hold a path or key."""
    steps = [result, *(result.step_results or [])]
    failures = [step.exception_info.exception_type for step in steps if step.exception_info]
    if outages := [failure for failure in failures if failure not in AGENT_CAUSED]:
        return None, (), f"Harbor reported {outages[0]}"
    flags = tuple(sorted({AGENT_CAUSED[failure] for failure in failures}))
    if (score := result.rewards.get(key)) is not None and not math.isnan(score):
        if not 0 <= score <= 1:
            raise InputError(
                f"{path}: reward '{key}' is {score:g}, outside 0 to 1. Name another with "
                "--reward, or rescale the rewards into a CSV file."
            )
        return score + 0.0, flags, None
    # Harbor keeps only the first exception, so a verifier that ran may have failed unseen.
    was_verified = any(step.verifier or step.verifier_result for step in steps)
    # With no reward, an exit status alone does not tell a crash from an outage.
    if set(flags) - {"nonzero_exit"} and not was_verified:
        return 0.0, flags, f"{failures[0]} ended it before the verifier"
    return None, (), f"it has no reward '{key}'" + "".join(f", after {f}" for f in failures[:1])


def _cost(step: HarborStep) -> float | None:
    """Agents that count no tokens, or know no price, report 0."""
    if step.agent_result and step.agent_result.cost_usd:
        return step.agent_result.cost_usd
    return None


def _total(parts: Sequence[float | None]) -> float | None:
    known = [part for part in parts if part is not None]
    return round(math.fsum(known), 12) if known and len(known) == len(parts) else None
