"""How often a skill was listed and opened."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence

from armslength.analysis.intervals import wilson
from armslength.results.figures import Firing, Rate
from armslength.results.records import Results
from armslength.results.trial_records import Trial


def firing(results: Results) -> Iterator[Firing]:
    with_skill = {trial.arm for trial in results.trials if trial.skill}
    for summary in results.arms:
        if summary.arm in with_skill:
            yield _firing_in(summary.arm, results)


def _firing_in(arm: str, results: Results) -> Firing:
    states = []
    should_trigger = []
    should_not_trigger = []
    for trial in results.kept:
        if trial.arm != arm:
            continue
        if trial.task not in results.triggers:
            states.append(trial.skill)
        elif results.triggers[trial.task]:
            should_trigger.append(trial)
        else:
            should_not_trigger.append(trial)
    return Firing(
        arm=arm,
        trials=len(states),
        listed=sum(state in ("listed", "opened", "cut_short") for state in states),
        opened=states.count("opened"),
        unknown=sum(state in (None, "cut_short", "unobserved") for state in states),
        hits=_opened(should_trigger),
        false_alarms=_opened(should_not_trigger),
        unknown_triggers=sum(not _is_known(trial) for trial in should_trigger + should_not_trigger),
    )


def _is_known(trial: Trial) -> bool:
    return trial.skill in ("opened", "listed", "unlisted")


def _opened(trials: Sequence[Trial]) -> Rate | None:
    by_query = defaultdict(list)
    for trial in filter(_is_known, trials):
        by_query[trial.task].append(trial.skill == "opened")
    return wilson([statistics.fmean(each) for each in by_query.values()]) if by_query else None
