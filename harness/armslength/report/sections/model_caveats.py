"""The models, effort and tiers that the arms' requests really had. A layer can change them."""

from collections import Counter
from collections.abc import Iterator

from armslength.report.arm_names import ArmNames
from armslength.report.numbers import counted
from armslength.report.sections.caveat import Caveat
from armslength.results.records import Results
from armslength.results.usage import ModelUse

MOST_SETTINGS = 4


def model_caveats(results: Results) -> Iterator[Caveat]:
    if results.rehearsal:
        return
    by_arm: dict[str, Counter[str]] = {}
    for trial in results.kept:
        for use in trial.models or ():
            by_arm.setdefault(trial.arm, Counter())[_describe(use)] += use.requests
    if len({frozenset(requests) for requests in by_arm.values()}) == 1:
        yield Caveat(f"Requests went to {_listed(sum(by_arm.values(), Counter()))}.")
    elif by_arm:
        names = ArmNames(results)
        yield Caveat(
            "The arms used different models or settings, which may explain other differences.",
            [f"{names.label(arm)}: {_listed(by_arm[arm])}" for arm in sorted(by_arm)],
        )


def _describe(use: ModelUse) -> str:
    words = use.model
    # An alias is often answered under its dated name.
    if use.answered_by and not use.answered_by.startswith(f"{use.model}-20"):
        words += f", answered by {use.answered_by},"
    if use.effort:
        words += f" at {use.effort} effort"
    if use.tier:
        words += f" on the {use.tier} tier"
    return words.removesuffix(",")


def _listed(requests: Counter[str]) -> str:
    if len(requests) == 1:
        return next(iter(requests))
    commonest = requests.most_common(MOST_SETTINGS)
    parts = [f"{words} ({counted(count, 'request')})" for words, count in commonest]
    if len(requests) > MOST_SETTINGS:
        parts.append(f"{len(requests) - MOST_SETTINGS} more, which --json lists")
    return "; ".join(parts)
