"""What a reader must know beside a run's figures. Every report shows all of it."""

from collections import Counter
from collections.abc import Iterator, Mapping

from armslength.analysis.departures import some
from armslength.metrics.table import metric_named
from armslength.report.numbers import counted, dollars, interval
from armslength.report.sections.advice import control_differs_from_copy
from armslength.report.sections.cost_caveats import cost_caveats
from armslength.report.sections.judged import judged_caveats
from armslength.report.sections.model_caveats import model_caveats
from armslength.report.sections.searched import search_caveats
from armslength.report.sections.verdicts import headlines
from armslength.results.design import Looks
from armslength.results.records import Results, Trial

REHEARSAL = (
    "REHEARSAL: a script stood in for the model. These numbers show that the study runs, "
    "and are no evidence about any arm."
)
UNGRADED = {"error": "ended in an error", "void": "void"}
MAX_REASONS = 4
MAX_LAYER_WARNINGS = 8
PLAIN_RECEIPTS = (None, "none_required", "valid")


def caveats(results: Results) -> Iterator[str]:
    yield from search_caveats(results)
    yield from _about_design(results)
    for entry in results.excluded:
        yield f"Excluded from these figures: {entry.task or f'run {entry.run}'}. {entry.reason}"
    by_arm: dict[str, list[Trial]] = {arm.arm: [] for arm in results.arms}
    for trial in results.kept:
        by_arm[trial.arm].append(trial)
    for name, trials in by_arm.items():
        # Until then, one trial's timeout would tell a judge whose the unfinished output is.
        yield from _about_arm(
            name, [t for t in trials if t.status != "graded" or not results.is_blind]
        )
    yield from _about_gaps(results)
    yield from _about_weighting(results)
    yield from model_caveats(results)
    yield from cost_caveats(results)
    if any(trial.evidence and trial.evidence.route for trial in results.counted):
        yield "Only arms with receipts can earn route points; the neutral score omits them."
    yield from _about_money(results)
    yield from _by_task("Hosts allowed", results.allowed_hosts)
    yield from _about_benchmarks(results)
    yield from _about_layer_age(results)
    yield from _by_task("The fixture's own instructions, in all arms", results.fixture_instructions)
    yield from _by_task(
        "The prompt is model-written", {t: [m] for t, m in results.prompts_by.items()}
    )
    yield from (f"Regraded {regrade}." for regrade in results.regrades)
    yield from (f"Unsound task: {warning}" for warning in results.warnings)
    yield from results.layer_warnings[:MAX_LAYER_WARNINGS]
    if more := results.layer_warnings[MAX_LAYER_WARNINGS:]:
        yield f"And {len(more)} more about the layers, which --json lists."
    yield from judged_caveats(results)
    if results.stopped:
        yield f"The run stopped because {results.stopped}."
    if results.rehearsal:
        yield REHEARSAL


def _about_design(results: Results) -> Iterator[str]:
    if edits := [earlier for earlier in results.earlier_runs if earlier.edited]:
        arms = sorted({arm for earlier in edits for arm in earlier.edited})
        yield (
            f"CALIBRATION, not held-out evidence: {some(arms)} was edited after "
            f"{some([earlier.run for earlier in edits])} had tried these tasks."
        )
    yield from (f"Departure from the preregistration: {line}" for line in results.departures)
    if looks := results.looks:
        yield _about_looks(looks)
    if len(results.pooled) > 1:
        yield (
            f"Pooled from {some(results.pooled)}. If runs were added until a verdict came, it is "
            "less sure than it looks: --until-decided allows for that."
        )
    if control_differs_from_copy(results):
        yield "The control differs from its copy, by chance or by a fault: trust no verdict."


def _about_looks(looks: Looks) -> str:
    look = f"look {looks.reached} of {len(looks.tasks)}"
    allowed = "Intervals and Holm p allow for the looks"
    if looks.ended in (None, "last_look"):
        return f"It {'ran to' if looks.ended else 'stopped short of'} {look}. {allowed}."
    why = (
        "had a verdict" if looks.ended == "verdict" else "had a verdict or was unlikely to get one"
    )
    return (
        f"It stopped at {look}, after {looks.tasks[looks.reached - 1]} of {looks.tasks[-1]} tasks, "
        f"where each arm then {why}. {allowed}; an effect that stops a run early tends to be "
        "overstated."
    )


def _about_weighting(results: Results) -> Iterator[str]:
    """Where totals over trials would seem to contradict a comparison by task."""
    cells = Counter((trial.task, trial.arm) for trial in results.counted)
    if len(set(cells.values())) > 1 and not results.awaited:
        means = (f"{arm.arm} {arm.micro.rate:.1f}%" for arm in results.arms if arm.micro)
        yield (
            "Tasks have unequal repeats. The table's rates weigh trials, and pass^k has only tasks "
            f"with k of them. Comparisons weigh tasks alike, which gives {', '.join(means)}."
        )


def _about_gaps(results: Results) -> Iterator[str]:
    if awaited := len(results.awaited):
        ended = len(results.kept)
        yield f"Incomplete: {ended} of {ended + awaited} trials ended."
    for arm in results.arms:
        if arm.oracle_bounds:
            yield (
                f"{arm.arm}: with {counted(arm.missing, 'missing trial')}, its pass rate could be "
                f"from {arm.oracle_bounds[0]:.1f}% to {arm.oracle_bounds[1]:.1f}%."
            )
    for found in headlines(results):
        if found.bounds:
            both = (t for t in results.counted if t.arm in (found.arm, found.control))
            rated = (t.task for t in both if t.status == "graded")
            lone = sorted({results.units.get(task, task) for task in rated} & {*found.unpaired})
            unpaired = f" Not paired, though in the arms' own rates: {some(lone)}." if lone else ""
            yield (
                f"{found.arm} against {found.control}: missing trials could put the difference in "
                f"{metric_named(found.outcome).label} at {interval(found, 'bounds')}." + unpaired
            )
    for tasks, end, what in (
        (results.ceiling, "ceiling", "passed"),
        (results.floor, "floor", "failed"),
    ):
        if tasks and results.comparisons and not results.rehearsal:
            yield (
                f"{counted(len(tasks), 'task')} at the {end}, {what} in every trial of every arm: "
                f"{some(tasks)}."
            )


def _is_notable(trial: Trial) -> bool:
    is_plain = trial.delivery not in ("partial", "missing") and trial.receipts in PLAIN_RECEIPTS
    return bool(trial.flags or trial.findings or trial.status != "graded" or not is_plain)


def _about_arm(name: str, trials: list[Trial]) -> Iterator[str]:
    trials = [t for t in trials if _is_notable(t)]
    graded = [trial for trial in trials if trial.status == "graded"]
    noted = Counter(flag for trial in graded for flag in trial.flags)
    noted.update(
        f"with {t.delivery} delivery" for t in graded if t.delivery in ("partial", "missing")
    )
    noted.update(f"with receipts {t.receipts}" for t in graded if t.receipts not in PLAIN_RECEIPTS)
    if noted:
        yield f"{name}: {_counts(noted)}. These count."
    yield from _commonest(Counter(finding for trial in graded for finding in trial.findings))
    if ungraded := [trial for trial in trials if trial.status != "graded"]:
        statuses = Counter(UNGRADED[trial.status] for trial in ungraded)
        yield f"{name}: {_counts(statuses)}, left out of its rates."
        yield from _commonest(Counter(trial.reason for trial in ungraded if trial.reason))


def _counts(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {what}" for what, count in sorted(counts.items()))


def _commonest(reasons: Counter[str]) -> Iterator[str]:
    yield from (f"  {count} x {reason}" for reason, count in reasons.most_common(MAX_REASONS))
    if len(reasons) > MAX_REASONS:
        yield f"  and {len(reasons) - MAX_REASONS} more, which --json lists"


def _about_benchmarks(results: Results) -> Iterator[str]:
    for source, count in Counter(results.benchmarks.values()).items():
        drawn = f", from a sample of {source.imported} with seed {source.seed}"
        chosen = f", among those named {' or '.join(source.selected)}"
        yield (
            f"From {source.source} ({source.kind}): {count} of its {counted(source.tasks, 'task')}"
            f"{drawn * (source.seed is not None)}{chosen * bool(source.selected)}. {source.caveat}"
        ).strip()
    for exception, count in Counter(e for own in results.exceptions.values() for e in own).items():
        yield f"In {counted(count, 'task')}, {exception}."
    for unit, count in Counter(results.units.values()).items():
        if count > 1:
            yield (
                f"{count} tasks are variants of {unit}. Comparisons and intervals take them as "
                "one; the table's rates weigh trials."
            )


def _about_layer_age(results: Results) -> Iterator[str]:
    risk = "It may describe their fixes, which would overstate its effect."
    if older := [task for task, arms in results.newer_layers.items() if arms]:
        yield f"The layer is newer than {counted(len(older), 'mined task')}: {some(older)}. {risk}"
    elif results.mined.keys() - results.newer_layers.keys():  # the run did not record it
        yield f"The layer may be newer than the mined tasks. {risk}"


def _about_money(results: Results) -> Iterator[str]:
    capped = sum("cost_limit" in trial.flags for trial in results.counted)
    if capped and results.trial_budget_usd and not results.search:
        yield (
            f"The cap of {dollars(results.trial_budget_usd)} for each trial stopped "
            f"{counted(capped, 'trial')}. If that work was ordinary, run again with a higher "
            "--trial-budget."
        )
    if results.search or not (results.setup and results.setup.model):
        return
    cost, budget = results.cost_usd, results.budget_usd
    if cost is None:
        yield "The cost is unknown: a model had no price, or an answer no token counts."
        return
    was_killed = bool(results.pending and not results.stopped)
    at_least = "at least " * (was_killed or any(t.metering == "partial" for t in results.trials))
    line = f"It cost {at_least}{dollars(cost)}"
    if budget:
        over = f", which it passed by {dollars(cost - budget)}" if cost > budget else ""
        line += f", on a budget of {dollars(budget)}{over}"
    if retries := sum(trial.retry_cost_usd or 0 for trial in results.trials):
        line += f"; {dollars(retries)} went on attempts that were run again"
    yield f"{line}." + " The dollars are notional: a subscription paid." * results.notional


def _by_task(heading: str, lists: Mapping[str, list[str]]) -> Iterator[str]:
    tasks: dict[str, list[str]] = {}
    for task, items in lists.items():
        tasks.setdefault(", ".join(items), []).append(task)
    for listing, names in tasks.items():
        yield f"{heading}: {listing} (in {names[0] if len(names) == 1 else f'{len(names)} tasks'})."
