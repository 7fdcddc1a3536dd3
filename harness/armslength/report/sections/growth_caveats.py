"""What a reader must know of a run that was focused, topped up, pooled, or built on another."""

from collections.abc import Iterator

from armslength.analysis.later_looks import LaterLook, look_at
from armslength.errors import first_few
from armslength.report.arm_names import ArmNames
from armslength.report.numbers import counted, dollars
from armslength.report.sections.caveat import Caveat
from armslength.results.records import Results

STRICTER = (
    "by a bound that holds however often you look. It is stricter, so a verdict that the first "
    "trials gave alone can be gone"
)


def growth_caveats(results: Results) -> Iterator[Caveat]:
    yield from _about_reuse(results)
    yield from map(Caveat, _about_later_looks(results))
    focused = results.focused
    if focused:
        tasks = counted(len({trial.task for trial in focused}), "task")
        yield Caveat(
            f"Focus put {counted(len(focused), 'more trial')} on {tasks} whose outcomes varied. "
            "They count only in the test on these very tasks, which so weighs those tasks most. "
            "Rates, intervals, rules and the arms' costs are from the even rounds alone."
        )


def _about_reuse(results: Results) -> Iterator[Caveat]:
    reused = [(trial, trial.reused) for trial in results.kept if trial.reused]
    if not reused:
        return
    [arm, *others] = {trial.arm for trial, _ in reused}
    arms = f"in {len(others) + 1} arms" if others else ArmNames(results).using(arm)
    runs = first_few(sorted({reuse.source.run for _, reuse in reused}), 3)
    since = min(reuse.started for _, reuse in reused)
    text = (
        f"Reused: {counted(len(reused), 'trial')} {arms}, from {runs}, on or after "
        f"{since:%Y-%m-%d}."
    )
    if len({results.bought_in(trial).run for trial in results.kept}) > 1:
        text += (
            " They did not run beside the other trials, so a change at the provider in between "
            "could pass for an arm's effect."
        )
    saved_usd = sum(trial.cost_usd or 0 for trial, _ in reused)
    if saved_usd:
        text += f" Their {dollars(saved_usd)} is in their arms' costs, and not in the run's."
    yield Caveat(text, is_grave=True)


def _about_later_looks(results: Results) -> Iterator[str]:
    added = sum(trial.added_later for trial in results.kept)
    if len(results.pooled) > 1:
        how = f"Pooled from {first_few(results.pooled, 3)}."
    elif added:
        how = f"The run was topped up with {counted(added, 'trial')}."
    else:
        how = "The run adds to trials whose results were already seen."
    if isinstance(look_at(results), LaterLook):
        yield f"{how} Intervals and verdicts allow for the earlier look, {STRICTER}."
    elif isinstance(look_at(results, with_focused=True), LaterLook):
        yield f"{how} The test on these very tasks allows for the earlier look, {STRICTER}."
    elif len(results.pooled) > 1:
        yield how
