"""What a reader must know beside a run's figures. Every report shows all of it."""

from collections import Counter
from collections.abc import Iterator, Mapping

from armslength.analysis.arm_means import pass_rate_bounds
from armslength.errors import first_few
from armslength.report.arm_names import FORCED, PLUGIN, SKILL, ArmNames
from armslength.report.numbers import capitalized, counted, interval
from armslength.report.sections.advice import control_differs_from_copy
from armslength.report.sections.asking_caveats import asking_caveats
from armslength.report.sections.caveat import Caveat
from armslength.report.sections.cost_caveats import cost_caveats, spending_caveats
from armslength.report.sections.growth_caveats import growth_caveats
from armslength.report.sections.judges import judge_caveats
from armslength.report.sections.missing_programs import missing_program_caveats
from armslength.report.sections.model_caveats import model_caveats
from armslength.report.sections.search_attempts import search_caveats
from armslength.report.sections.trial_caveats import trial_caveats
from armslength.report.sections.verdicts import headlines, quantity
from armslength.report.sections.without_oracle import no_oracle_caveats
from armslength.results.design import Looks
from armslength.results.figures import Comparison
from armslength.results.records import Results

MAX_LAYER_WARNINGS = 8
MAX_TASKS_NAMED = 2


def caveats(results: Results) -> Iterator[Caveat]:
    for text in _threats_to_verdicts(results):
        yield Caveat(text, is_grave=True)
    yield from map(Caveat, search_caveats(results))
    yield from map(Caveat, _about_design(results))
    yield from growth_caveats(results)
    yield from trial_caveats(results)
    yield from map(Caveat, _about_missing_trials(results))
    yield from map(Caveat, _about_task_weights(results))
    yield from model_caveats(results)
    yield from map(Caveat, cost_caveats(results))
    yield from map(Caveat, no_oracle_caveats(results))
    yield from map(Caveat, _about_tasks(results))
    yield from map(Caveat, _about_layers(results))
    yield from map(Caveat, results.rule_warnings)
    yield from map(Caveat, missing_program_caveats(results))
    yield from map(Caveat, asking_caveats(results))
    yield from map(Caveat, judge_caveats(results))
    yield from map(Caveat, spending_caveats(results))


def _threats_to_verdicts(results: Results) -> Iterator[str]:
    if results.search and results.search.seen_before:
        yield (
            f"CALIBRATION: the search {results.search.seen_before[0]} tuned on some of these "
            "held-out tasks. If this layer draws on that one, they are not a fair test."
        )
    edits = [earlier for earlier in results.earlier_runs if earlier.edited]
    if edits:
        names = ArmNames(results)
        arms = {arm for earlier in edits for arm in earlier.edited}
        edited = first_few([names.noun(arm) for arm in sorted(arms)], 3)
        yield (
            f"CALIBRATION, not held-out evidence: {edited} was edited after run "
            f"{first_few([earlier.run for earlier in edits], 3)} had tried these tasks, so it may "
            "fit them better than new ones."
        )
    if control_differs_from_copy(results):
        yield "The control differs from its copy, by chance or by a fault: trust no verdict."
    progress = []
    if results.trials_to_run:
        ended = len(results.kept)
        progress.append(f"Incomplete: {ended} of {ended + results.trials_to_run} trials finished.")
    if results.stopped:
        progress.append(f"The run stopped because {results.stopped}.")
    if progress:
        yield " ".join(progress)


def _about_design(results: Results) -> Iterator[str]:
    for departure in results.departures:
        yield f"Departure from the preregistration (the plan made before the run): {departure}"
    if results.looks:
        yield _about_looks(results.looks)
    for entry in results.excluded:
        yield f"Excluded from these figures: {entry.task or f'run {entry.run}'}. {entry.reason}"
    for regrade in results.regrades:
        yield f"Regraded {regrade}."


def _about_looks(looks: Looks) -> str:
    plan = "The run could stop early, at planned looks at its results."
    look = f"look {looks.reached} of {len(looks.tasks)}"
    allowed = "The intervals and verdicts allow for the looks"
    if looks.ended is None:
        return f"{plan} It stopped short of {look}. {allowed}."
    if looks.ended == "last_look":
        return f"{plan} It ran to {look}. {allowed}."
    why = "had a verdict"
    if looks.ended == "futility":
        why += " or was unlikely to get one"
    return (
        f"{plan} It stopped at {look}, after {looks.tasks[looks.reached - 1]} of "
        f"{looks.tasks[-1]} tasks, where each arm then {why}. {allowed}; an effect that stops a "
        "run early tends to be overstated."
    )


def _about_missing_trials(results: Results) -> Iterator[str]:
    names = ArmNames(results)
    bounds = pass_rate_bounds(results)
    for arm in results.arms:
        if arm.arm in bounds:
            worst, best = bounds[arm.arm]
            yield (
                f"{capitalized(names.using(arm.arm))}, {counted(arm.missing, 'missing trial')} "
                f"could put the pass rate on all tasks anywhere from {worst:.1f}% to {best:.1f}%."
            )
    for found in headlines(results):
        if not found.bounds:
            continue
        sides = names.contrast(found)
        text = (
            f"Missing trials could put the effect of {sides.subject} on {quantity(found.outcome)} "
            f"anywhere from {interval(found, 'bounds')}{'' if found.ratio else ' points'}"
            f"{sides.against}. That range is for these tasks alone."
        )
        one_sided = _graded_on_one_side(found, results)
        if one_sided:
            text += f" Graded on one side only, and so not compared: {first_few(one_sided, 3)}."
        yield text


def _graded_on_one_side(found: Comparison, results: Results) -> list[str]:
    graded = set()
    for trial in results.counted:
        if trial.status == "graded" and trial.arm in (found.arm, found.control):
            graded.add(results.units.get(trial.task, trial.task))
    return sorted(graded.intersection(found.unpaired))


def _about_task_weights(results: Results) -> Iterator[str]:
    """Which tasks can tell the arms apart, and why a count of trials may differ from a rate."""
    if results.comparisons and not results.rehearsal:
        alike = []
        for tasks, outcome in ((results.ceiling, "passed"), (results.floor, "failed")):
            if tasks:
                named = f" ({', '.join(tasks)})" if len(tasks) <= MAX_TASKS_NAMED else ""
                alike.append(f"{counted(len(tasks), 'task')}{named} {outcome} in every trial")
        if alike:
            yield f"{', and '.join(alike)}. Such tasks are counted, but show no difference."
    repeats = Counter((trial.task, trial.arm) for trial in results.counted)
    if len(set(repeats.values())) > 1 and not results.awaited:
        yield (
            "Tasks have unequal repeats. Verdicts count each task once, so their rates can differ "
            "from the share of trials that passed."
        )
    if results.setups:
        yield _about_setups(results)
        return
    for unit, count in Counter(results.units.values()).items():
        if count > 1:
            yield f"{count} tasks are variants of {unit}. Verdicts and intervals count them as one."


def _about_setups(results: Results) -> str:
    setups = sorted(set(results.setups.values()))
    named = first_few([f"'{setup}'" for setup in setups])
    text = (
        f"The trials are from {counted(len(setups), 'set-up')}: {named}. Arms are compared within "
        "each set-up. A task counts once in a verdict, however many set-ups ran it."
    )
    if any(arm.missing for arm in results.arms):
        text += " Where trials are missing, an arm's own rate can differ from that in a verdict."
    return text


def _about_tasks(results: Results) -> Iterator[str]:
    yield from _by_task("Hosts allowed", results.allowed_hosts)
    for source, count in Counter(results.benchmarks.values()).items():
        text = (
            f"From {source.source} ({source.kind}): {count} of its {counted(source.tasks, 'task')}"
        )
        if source.seed is not None:
            text += f", from a sample of {source.imported} with seed {source.seed}"
        if source.selected:
            text += f", among those named {' or '.join(source.selected)}"
        yield f"{text}. {source.caveat}".strip()
    exceptions: Counter[str] = Counter()
    for of_task in results.exceptions.values():
        exceptions.update(of_task)
    for exception, count in exceptions.items():
        yield f"In {counted(count, 'task')}, {exception}."
    yield from _by_task("The project's own instructions, in all arms", results.fixture_instructions)
    authors = {task: [model] for task, model in results.prompts_by.items()}
    yield from _by_task("The prompt is model-written", authors)
    for warning in results.warnings:
        yield f"Unsound task: {warning}"


def _by_task(heading: str, lists: Mapping[str, list[str]]) -> Iterator[str]:
    tasks: dict[str, list[str]] = {}
    for task, items in lists.items():
        tasks.setdefault(", ".join(items), []).append(task)
    for listing, names in tasks.items():
        where = names[0] if len(names) == 1 else counted(len(names), "task")
        yield f"{heading}: {listing} (in {where})."


def _about_layers(results: Results) -> Iterator[str]:
    risk = "It may describe such a task's fix, which would overstate its effect."
    older = [task for task, arms in results.newer_layers.items() if arms]
    arms = {arm for task in older for arm in results.newer_layers[task]}
    brought_in = arms & {PLUGIN, SKILL}
    if brought_in and arms - brought_in <= {FORCED}:  # the repository's history does not date it
        yield (
            f"The tasks are from past commits. If {ArmNames(results).noun(min(brought_in))} was "
            "written for this repository since then, it may describe a task's fix, which would "
            "overstate its effect."
        )
    elif older:
        layer = ArmNames(results).noun(min(arms)) if len(arms) == 1 else "the layer"
        yield (
            f"{capitalized(layer)} is newer than {counted(len(older), 'task')} taken from past "
            f"commits: {first_few(older, 3)}. {risk}"
        )
    elif results.mined.keys() - results.newer_layers.keys():  # the run did not record it
        yield f"The layer may be newer than the tasks taken from past commits. {risk}"
    yield from results.layer_warnings[:MAX_LAYER_WARNINGS]
    more = len(results.layer_warnings) - MAX_LAYER_WARNINGS
    if more > 0:
        yield f"And {more} more about the layers, which --json lists."
