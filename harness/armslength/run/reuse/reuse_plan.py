"""What --reuse does to a new run, and what it would save if it is not given."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from armslength.errors import first_few
from armslength.results.manifest import RunManifest
from armslength.run.planning.plan import Plan
from armslength.run.preparation import Preparation
from armslength.run.reuse.reuser import Reuser
from armslength.run.reuse.stored_work import OLDEST, StoredWork, stored_work
from armslength.trial.spec import TrialSpec

# Of the budget, at full price. Stored rounds that fill it are the size that was asked for.
SHARE_THAT_FILLS = 0.5
NOTHING = (
    "Nothing can be reused: no run of the last {days} days stored an attempt with the same layer, "
    "task, agent, model, upstream, image and limits."
)


@dataclass(frozen=True)
class ReusePlan:
    """A run's plan and trials, as they must be for the most to be reused."""

    plan: Plan
    specs: list[TrialSpec]
    reuser: Reuser


def plan_reuse(root: Path, prepared: Preparation, specs: Sequence[TrialSpec]) -> ReusePlan:
    """All arms need the same cap on a trial. So a default one gives way to an earlier run's."""
    stored = find_stored(root, prepared)
    caps = [prepared.plan.trial_budget_usd]
    if _has_default_cap(prepared.plan):
        caps += [w.manifest.trial_budget_usd for w in stored if _has_default_cap(w.manifest)]
    options = [_with_cap(cap, prepared, specs, stored) for cap in dict.fromkeys(caps)]
    best = max(options, key=lambda option: len(option.reuser.offers))
    specs = _at_stored_size(best)
    if len(specs) < len(best.specs):
        return _with_cap(best.plan.trial_budget_usd, prepared, specs, stored)
    return best


def find_stored(root: Path, prepared: Preparation) -> list[StoredWork]:
    if prepared.plan.rehearsal:
        return []
    models = {solver.model for solver in prepared.plan.solvers}
    return list(stored_work(root, models, prepared.is_subscription))


def _has_default_cap(run: Plan | RunManifest) -> bool:
    return not run.trial_budget_usd or bool(run.largest_share)


def _with_cap(
    cap_usd: float | None,
    prepared: Preparation,
    specs: Sequence[TrialSpec],
    stored: Sequence[StoredWork],
) -> ReusePlan:
    plan = replace(prepared.plan, trial_budget_usd=cap_usd)
    capped = [replace(spec, attempt=replace(spec.attempt, caps=plan.caps)) for spec in specs]
    reuser = Reuser(prepared, stored)
    reuser.offer_to(capped)
    return ReusePlan(plan, capped, reuser)


def _at_stored_size(reuse: ReusePlan) -> list[TrialSpec]:
    """After an edit, a run that its budget sizes saves the money, and does not grow on it."""
    plan = reuse.plan
    # Focus chose its rounds by the stored outcomes. To copy that choice would favour those arms.
    offers = {names: work for names, work in reuse.reuser.offers.items() if not work.was_focused}
    if not (plan.fits_budget and plan.budget_usd and offers):
        return reuse.specs
    rounds = {(task, repeat) for task, _, repeat in offers}
    stored = [spec for spec in reuse.specs if (spec.task.name, spec.repeat) in rounds]
    is_edited = {spec.arm.name for spec in stored} > {arm for _, arm, _ in offers}
    full_price = _worth_usd(offers.values()) * len(stored) / len(offers)
    if is_edited and full_price >= SHARE_THAT_FILLS * plan.budget_usd:
        return stored
    return reuse.specs


def _worth_usd(stored: Iterable[StoredWork]) -> float:
    return sum(work.attempt.usage.cost_usd or 0 for work in stored)


def describe_reuse(reuser: Reuser) -> str:
    if not reuser.offers:
        return NOTHING.format(days=OLDEST.days)
    return f"Reusing up to {_stored_trials(reuser)}. They are graded again."


def describe_saving(reuser: Reuser) -> str:
    """For a run without the flag."""
    return f"--reuse would save buying {_stored_trials(reuser)} again."


def _stored_trials(reuser: Reuser) -> str:
    arms = first_few(sorted({arm for _, arm, _ in reuser.offers}), 3)
    runs = first_few(sorted({work.reuse.source.run for work in reuser.offers.values()}), 3)
    trials = f"{len(reuser.offers):,} stored trial{'' if len(reuser.offers) == 1 else 's'}"
    usd = _worth_usd(reuser.offers.values())
    worth = f", worth ${usd:,.2f}" if usd >= 0.005 else ""
    return f"{trials} ({arms}, from {runs}{worth})"
