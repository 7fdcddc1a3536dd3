"""Programs that a rule or a layer asks for, and that the agent could not find."""

from collections import Counter
from collections.abc import Iterator

from armslength.report.numbers import counted
from armslength.results.records import Results

MAX_PROGRAMS = 3


def missing_program_caveats(results: Results) -> Iterator[str]:
    tries: Counter[str] = Counter()
    trials: Counter[str] = Counter()
    for trial in results.counted:
        if trial.habits:
            tries.update(trial.habits.not_found)
            trials.update(trial.habits.not_found.keys())
    for program, count in tries.most_common(MAX_PROGRAMS):
        failed = "only try" if count == 1 else f"{count:,} tries"
        yield (
            f"{program} was not found in the sandbox in {counted(trials[program], 'trial')}, so "
            f"the agent's {failed} there failed. A try still counts as running it, but the cost is "
            "not that of a real run. Install it with --package or --setup."
        )
