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
    count: int
    of: int
    ci: Interval | None  # in percent

    @classmethod
    def among(cls, cases: Sequence[bool]) -> "Share":
        return cls(count=sum(cases), of=len(cases), ci=wilson(cases).ci if cases else None)


class Policy(BaseModel):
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
    mean, count = statistics.fmean(values), len(values)
    if count < 2:
        return round(mean, 9), None
    half = (
        -float(scipy.special.stdtrit(count - 1, ALPHA / 2))
        * statistics.stdev(values)
        / math.sqrt(count)
    )
    return round(mean, 9), (round(mean - half, 9), round(mean + half, 9))


def iteration(by_setting: Mapping[str, Sequence[Tried]], patience: int) -> Iteration:
    """Each setting has its valid attempts, in order. Either all have a held-out score or none."""
    searches = [
        (own, kept_by([t.score for t in own], patience)) for own in by_setting.values() if own
    ]
    is_held_out = searches[0][0][0].held_out is not None
    worth = [
        {policy: own[place][is_held_out] or 0 for policy, place in kept.items()}
        for own, kept in searches
    ]
    policies = []
    for policy in worth[0]:
        mean, ci = _mean([each[policy] for each in worth])
        gain, gain_ci = _mean([each[policy] - each["first"] for each in worth])
        policies.append(Policy(policy=policy, mean=mean, ci=ci, gain=gain, gain_ci=gain_ci))
    went_on = [(own, kept) for own, kept in searches if kept["best"] < kept["last"]]
    return Iteration(
        settings=len(searches),
        without_valid_attempt=sorted(name for name, own in by_setting.items() if not own),
        beat_first=Share.among([kept["best"] > 0 for _, kept in searches]),
        ended_below_peak=Share.among(
            [own[-1].score < own[kept["best"]].score for own, kept in went_on]
        ),
        patience=patience,
        judged_on="held_out" if is_held_out else "score",
        policies=policies,
    )
