"""What a reader must know beside a run's figures. Every report shows all of it."""

from collections import Counter
from collections.abc import Iterator, Mapping

from armslength.study.records import Results, Trial

REHEARSAL = (
    "REHEARSAL: a script stood in for the model. These numbers show that the study runs, "
    "and are no evidence about any arm. Add --model for a real run."
)
MAX_REASONS = 4


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def caveats(results: Results) -> Iterator[str]:
    for entry in results.excluded:
        yield f"Excluded from these figures: {entry.task or 'this whole run'}. {entry.reason}"
    for arm in results.arms:
        yield from _about_arm(arm.arm, [t for t in results.counted if t.arm == arm.arm])
    if any(arm.robustness != arm.neutral_robustness for arm in results.arms):
        yield "Robustness has points that only arms with receipts can earn; arm-neutral has not."
    yield from _about_money(results)
    yield from _by_task("Hosts allowed", results.allowed_hosts)
    yield from _by_task("The fixture's own instructions, in all arms", results.fixture_instructions)
    yield from (f"Regraded {regrade}." for regrade in results.regrades)
    yield from (f"Unsound task: {warning}" for warning in results.warnings)
    if len(results.counted) < results.planned_to_count:
        ended = f"{len(results.counted)} of {results.planned_to_count} trials ended"
        yield f"Incomplete: {ended}, so the arms may not cover the same tasks."
    if results.stopped:
        yield f"The run stopped because {results.stopped}."
    if results.stopped or any(trial.status == "error" for trial in results.counted):
        yield f"To finish it: armslength run --resume {results.run}"
    if results.rehearsal:
        yield REHEARSAL


def _about_arm(name: str, trials: list[Trial]) -> Iterator[str]:
    graded = [trial for trial in trials if trial.status == "graded"]
    noted = Counter(flag for trial in graded for flag in trial.flags)
    noted.update(
        f"with {t.delivery} delivery" for t in graded if t.delivery in ("partial", "missing")
    )
    noted.update(
        f"with receipts {trial.receipts}"
        for trial in graded
        if trial.receipts in ("missing", "invalid", "contradicted")
    )
    if noted:
        yield f"{name}: {_counts(noted)}. These count."
    yield from _commonest(Counter(finding for trial in graded for finding in trial.findings))
    if ungraded := [trial for trial in trials if trial.status != "graded"]:
        yield f"{name}: {_counts(Counter(t.status for t in ungraded))}, left out of its rates."
        yield from _commonest(Counter(trial.reason for trial in ungraded if trial.reason))


def _counts(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {what}" for what, count in sorted(counts.items()))


def _commonest(reasons: Counter[str]) -> Iterator[str]:
    yield from (f"  {count} x {reason}" for reason, count in reasons.most_common(MAX_REASONS))
    if len(reasons) > MAX_REASONS:
        yield f"  and {len(reasons) - MAX_REASONS} more in results.json"


def _about_money(results: Results) -> Iterator[str]:
    if not (results.setup and results.setup.model):
        return
    cost, budget = results.cost_usd, results.budget_usd
    if cost is None:
        yield "The cost is unknown: a model had no price, or an answer no token counts."
        return
    at_least = "at least " * any(trial.metering == "partial" for trial in results.trials)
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
