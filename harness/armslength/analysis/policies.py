"""What iterating gains, and which attempt each rule for stopping would have kept."""

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import scipy
from pydantic import BaseModel

from armslength.analysis.intervals import ALPHA, wilson
from armslength.results.figures import Comparison, Interval


class Tried(NamedTuple):
    """One valid attempt of a search."""

    score: float  # what the search saw
    held_out: float | None = None


def kept_by(scores: Sequence[float], patience: int) -> dict[str, int]:
    """The place of each policy's attempt among the valid ones. A tie goes to the earlier."""
    patient = 0
    for place, score in enumerate(scores):
        if score > scores[patient]:
            patient = place
        elif place - patient >= patience:
            break
    best = scores.index(max(scores))
    return {"first": 0, "best": best, "last": len(scores) - 1, "patience": patient}


class Share(BaseModel):
    """In how many of the searches something happened."""

    count: int
    of: int
    ci: Interval | None  # in percent

    @classmethod
    def among(cls, cases: Sequence[bool]) -> "Share":
        return cls(count=sum(cases), of=len(cases), ci=wilson(cases).ci if cases else None)


class Policy(BaseModel):
    """The mean score of the attempts that one rule for stopping would have kept."""

    policy: str
    mean: float
    ci: Interval | None
    gain: float  # over the first valid attempt, setting by setting
    gain_ci: Interval | None


class Iteration(BaseModel):
    """Of many searches, one for each setting."""

    format: Literal[1] = 1
    settings: int
    without_valid_attempt: list[str]
    beat_first: Share
    ended_below_peak: Share  # of those that went on past it
    patience: int
    judged_on: Literal["score", "held_out"]
    policies: list[Policy]
    comparisons: list[Comparison] = []  # it has no arms


def _mean(values: Sequence[float]) -> tuple[float, Interval | None]:
    """With its t interval."""
    mean = statistics.fmean(values)
    count = len(values)
    if count < 2:
        return round(mean, 9), None
    t = -float(scipy.special.stdtrit(count - 1, ALPHA / 2))
    half = t * statistics.stdev(values) / math.sqrt(count)
    return round(mean, 9), (round(mean - half, 9), round(mean + half, 9))


def iteration(by_setting: Mapping[str, Sequence[Tried]], patience: int) -> Iteration:
    """Each setting has its valid attempts, in order. Either all have a held-out score or none."""
    searches = [attempts for attempts in by_setting.values() if attempts]
    is_held_out = searches[0][0].held_out is not None
    kept_scores: dict[str, list[float]] = {}
    beat_first = []
    ended_below_peak = []
    for attempts in searches:
        kept = kept_by([attempt.score for attempt in attempts], patience)
        for policy, place in kept.items():
            score = attempts[place].held_out if is_held_out else attempts[place].score
            kept_scores.setdefault(policy, []).append(score or 0)
        beat_first.append(kept["best"] > 0)
        if kept["best"] < kept["last"]:
            ended_below_peak.append(attempts[-1].score < attempts[kept["best"]].score)

    policies = []
    for policy, scores in kept_scores.items():
        gains = [score - first for score, first in zip(scores, kept_scores["first"], strict=True)]
        mean, ci = _mean(scores)
        gain, gain_ci = _mean(gains)
        policies.append(Policy(policy=policy, mean=mean, ci=ci, gain=gain, gain_ci=gain_ci))
    return Iteration(
        settings=len(searches),
        without_valid_attempt=sorted(name for name, attempts in by_setting.items() if not attempts),
        beat_first=Share.among(beat_first),
        ended_below_peak=Share.among(ended_below_peak),
        patience=patience,
        judged_on="held_out" if is_held_out else "score",
        policies=policies,
    )
