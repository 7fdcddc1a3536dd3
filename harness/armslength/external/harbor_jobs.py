"""Harbor job folders. What the agent causes is scored; any other failure is a missing trial."""

import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from armslength.errors import InputError
from armslength.external.harbor_files import (
    HarborAgent,
    HarborStep,
    HarborTrialConfig,
    JobResult,
    Lock,
    TrialResult,
    last_part,
    load_harbor_file,
)
from armslength.external.rows import MAX_ROWS, TOO_MANY_ROWS, Row
from armslength.study.parsing import choices

RESULT = "result.json"
# The exceptions that Harbor itself blames on the agent, each with its flag.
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
    """A job's folder, with its finished and unfinished trials."""

    folder: Path
    finished: Mapping[Path, TrialResult]
    unfinished: Sequence[HarborTrialConfig]

    @property
    def name(self) -> str:
        return Path(os.path.abspath(self.folder)).name


class AgentTraits(NamedTuple):
    """What tells one arm of a job from another."""

    name: str
    model: str
    skills: str


def read_jobs(folders: Sequence[Path], reward: str | None) -> list[Row]:
    jobs = [_open(folder) for folder in folders]
    _check_distinct(jobs)
    rewards: set[str] = set()
    task_names = {}
    for job in jobs:
        for result in job.finished.values():
            rewards.update(result.rewards)
            task_names[result.config.task.key] = result.task_name
    key = _reward_key(sorted(rewards), reward)
    rows: list[Row] = []
    for job in jobs:
        rows += _rows(job, key, task_names)
    return rows


def _open(folder: Path) -> HarborJob:
    paths = sorted(folder.glob(f"*/{RESULT}"))
    if not paths:
        raise InputError(
            f"{folder}: no folder in it has a {RESULT}, so it is not a Harbor job with a "
            "finished trial. Name job folders, or CSV or JSONL files."
        )
    if len(paths) > MAX_ROWS:
        raise InputError(f"{folder}: {TOO_MANY_ROWS}")
    if load_harbor_file(paths[0], JobResult).n_total_trials:
        raise InputError(f"{folder} holds jobs. Name each of them, as in {folder}/*")
    finished = {path: load_harbor_file(path, TrialResult) for path in paths}
    return HarborJob(folder, finished, _unfinished(folder, list(finished.values())))


def _unfinished(folder: Path, finished: Sequence[TrialResult]) -> list[HarborTrialConfig]:
    """The trials with no result. They could overturn a verdict, so each must be found."""
    total = 0
    if (folder / RESULT).exists():
        total = load_harbor_file(folder / RESULT, JobResult).n_total_trials
    planned = []
    if (folder / "lock.json").exists():
        planned = load_harbor_file(folder / "lock.json", Lock).trials
    configs = sorted(folder.glob("*/config.json"))
    started = [path for path in configs if not path.with_name(RESULT).exists()]
    expected = max(total, len(planned), len(finished) + len(started)) - len(finished)

    unmatched = Counter(_task_and_traits(result.config) for result in finished)
    unfinished = []
    for config in planned:
        key = _task_and_traits(config)
        if unmatched[key]:
            unmatched[key] -= 1
        else:
            unfinished.append(config)
    if len(unfinished) != expected:
        unfinished = [load_harbor_file(path, HarborTrialConfig) for path in started]
    if len(unfinished) != expected:
        raise InputError(
            f"{folder}: {expected} of its {expected + len(finished)} trials did not finish, and no "
            "lock.json says which. Finish them with `harbor job resume`."
        )
    return unfinished


def _task_and_traits(config: HarborTrialConfig) -> tuple[str, AgentTraits]:
    return config.task.key, _traits(config.agent)


def _traits(agent: HarborAgent) -> AgentTraits:
    return AgentTraits(
        name=agent.name or agent.import_path or "agent",
        model=agent.model_name or "no-model",
        skills="+".join(sorted(map(last_part, agent.skills))) or "no-skills",
    )


def _check_distinct(jobs: Sequence[HarborJob]) -> None:
    by_name: dict[str, HarborJob] = {}
    by_id: dict[str, Path] = {}
    for job in jobs:
        first = by_name.setdefault(job.name, job)
        if first is not job:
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
    if wanted:
        if keys and wanted not in keys:
            raise InputError(f"--reward: no trial has '{wanted}'. {choices(wanted, keys)}")
        return wanted
    if len(keys) == 1:
        return keys[0]
    if keys and "reward" not in keys:
        raise InputError(f"The trials have several rewards. Add --reward KEY. {choices('', keys)}")
    return "reward"


def _arms(job: HarborJob) -> dict[AgentTraits, str]:
    """Each arm's name: the job's name, and those traits that differ within the job."""
    agents: dict[AgentTraits, HarborAgent] = {}
    for result in job.finished.values():
        traits = _traits(result.agent)
        first = agents.setdefault(traits, result.agent)
        for setting, value in result.agent:
            if value != getattr(first, setting):
                raise InputError(
                    f"{job.folder}: it ran {traits.name} with different '{setting}', and those "
                    "arms have no names. Move each one's trials into a folder of its own."
                )
    all_traits = set(agents) | {_traits(config.agent) for config in job.unfinished}
    names = dict.fromkeys(all_traits, job.name)
    for field in AgentTraits._fields:
        if len({getattr(traits, field) for traits in all_traits}) > 1:
            for traits in all_traits:
                names[traits] += f"/{getattr(traits, field)}"
    return names


def _rows(job: HarborJob, key: str, task_names: Mapping[str, str]) -> Iterator[Row]:
    arms = _arms(job)
    # A lone data set is not a suite: two arms often have a copy each, under two names.
    has_suites = len({result.source for result in job.finished.values()}) > 1
    for path, result in job.finished.items():
        score, flags, reason = _grade(path, result, key)
        steps = result.step_results or [result]
        timings = [step.agent_execution for step in steps if step.agent_execution]
        yield Row(
            place=str(path),
            task=result.task_name,
            arm=arms[_traits(result.agent)],
            score=score,
            suite=result.source if has_suites else None,
            cost_usd=_total([_cost(step) for step in steps]),
            seconds=_total([timing.seconds for timing in timings]),
            flags=flags,
            reason=reason,
        )
    for config in job.unfinished:
        yield Row(
            place=str(job.folder),
            task=task_names.get(config.task.key, config.task.key),
            arm=arms[_traits(config.agent)],
            score=None,
            reason="Harbor did not finish it",
        )


def _grade(
    path: Path, result: TrialResult, key: str
) -> tuple[float | None, tuple[str, ...], str | None]:
    """The score, flags and reason. An exception's message stays out: it may hold a path or key."""
    steps = [result, *(result.step_results or [])]
    failures = [step.exception_info.exception_type for step in steps if step.exception_info]
    for failure in failures:
        if failure not in AGENT_CAUSED:
            return None, (), f"Harbor reported {failure}"
    flags = tuple(sorted({AGENT_CAUSED[failure] for failure in failures}))
    score = result.rewards.get(key)
    if score is not None and not math.isnan(score):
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
    reason = f"it has no reward '{key}'"
    if failures:
        reason += f", after {failures[0]}"
    return None, (), reason


def _cost(step: HarborStep) -> float | None:
    """Agents that count no tokens, or know no price, report 0."""
    if step.agent_result and step.agent_result.cost_usd:
        return step.agent_result.cost_usd
    return None


def _total(parts: Sequence[float | None]) -> float | None:
    known = [part for part in parts if part is not None]
    return round(math.fsum(known), 12) if known and len(known) == len(parts) else None
