"""How often a skill was listed and opened."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence

from armslength.analysis.intervals import wilson
from armslength.results.figures import Firing, Rate
from armslength.results.records import Results, Trial


def firing(results: Results) -> Iterator[Firing]:
    arms = {trial.arm for trial in results.trials if trial.skill}
    for arm in (summary.arm for summary in results.arms if summary.arm in arms):
        own = [trial for trial in results.kept if trial.arm == arm]
        states = [trial.skill for trial in own if trial.task not in results.triggers]
        queries = [trial for trial in own if trial.task in results.triggers]
        yield Firing(
            arm=arm,
            trials=len(states),
            listed=sum(state in ("listed", "opened", "cut_short") for state in states),
            opened=states.count("opened"),
            unknown=sum(state in (None, "cut_short", "unobserved") for state in states),
            hits=_opened([trial for trial in queries if results.triggers[trial.task]]),
            false_alarms=_opened([trial for trial in queries if not results.triggers[trial.task]]),
            unknown_triggers=sum(not _is_known(trial) for trial in queries),
        )


def _is_known(trial: Trial) -> bool:
    return trial.skill in ("opened", "listed", "unlisted")


def _opened(trials: Sequence[Trial]) -> Rate | None:
    by_query = defaultdict(list)
    for trial in filter(_is_known, trials):
        by_query[trial.task].append(trial.skill == "opened")
    return wilson([statistics.fmean(each) for each in by_query.values()]) if by_query else None
