"""The commands that a difference in turns or in time can be traced to."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial

from armslength.analysis.paired_trials import Key, PairedTrials
from armslength.analysis.significance import Floats
from armslength.results.habit_records import TOGETHER, Habits
from armslength.results.trial_records import Trial

MAX_CANDIDATES = 12
MAX_NAMED = 3
MOST = 0.5
# Far more than the extra turns: the command stands around the usual work, and explains nothing.
TOO_MANY = 1.5
ALIKE = 0.9


def commands_before_turns(paired: PairedTrials, more_turns: float) -> list[str]:
    """The command that most of the extra turns follow, or the few that are run together."""
    differences = {}
    for name in _candidates(paired, lambda habits: habits.turns_after):
        more = paired.means(partial(_turns_after, name)).more
        if MOST < more.mean() / more_turns < TOO_MANY:
            differences[name] = more
    names = sorted(_strongest(paired.beyond_chance(differences)))
    return names if len(names) <= MAX_NAMED else []


def _turns_after(name: str, trial: Trial) -> float | None:
    if trial.habits is None or trial.habits.turns_after is None:
        return None
    return trial.habits.turns_after.get(name, 0)


def slow_commands(paired: PairedTrials, more_seconds: float) -> tuple[list[str], Floats] | None:
    """The fewest commands that hold most of a difference in time, and by task how much.

    Where a step also ran other commands, its time counts against the claim.
    """
    differences = {}
    for key in _candidates(paired, lambda habits: habits.seconds_in):
        names = frozenset(key.split(TOGETHER))
        least = paired.means(partial(_seconds_where, names.issuperset))
        most = paired.means(partial(_seconds_where, names.intersection))
        more = least.arm - most.control if more_seconds > 0 else most.arm - least.control
        if more.mean() / more_seconds > MOST:
            differences[names] = more
    strongest = _strongest(paired.beyond_chance(differences))
    if not strongest:
        return None
    fewest = min(strongest, key=len)
    return sorted(fewest), differences[fewest]


def _seconds_where(counts: Callable[[list[str]], object], trial: Trial) -> float | None:
    if trial.habits is None or trial.habits.seconds_in is None:
        return None
    return sum(each for key, each in trial.habits.seconds_in.items() if counts(key.split(TOGETHER)))


def _strongest(differences: Mapping[Key, Floats]) -> list[Key]:
    """The largest, and any that are nearly as large."""
    sizes = {key: abs(each.mean()) for key, each in differences.items()}
    largest = max(sizes.values(), default=0)
    return [key for key, size in sizes.items() if size >= ALIKE * largest]


def _candidates(
    paired: PairedTrials, read: Callable[[Habits], Mapping[str, float] | None]
) -> list[str]:
    """Those with the largest amounts in the two arms together."""
    totals: Counter[str] = Counter()
    for trial in paired.trials:
        if trial.habits:
            totals.update(read(trial.habits))
    names = sorted(filter(None, totals), key=lambda name: (-totals[name], name))
    return names[:MAX_CANDIDATES]
