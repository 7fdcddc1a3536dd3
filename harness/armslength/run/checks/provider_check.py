"""Before a run: there is a key to pay with, and a price for any budget to count by."""

import os

from armslength.agents.accounts import accounts_of
from armslength.audit import screening
from armslength.errors import InputError, first_few
from armslength.gateway.prices import cost_of
from armslength.gateway.providers import Account, Providers, find_accounts
from armslength.gateway.upstream import Provider
from armslength.results.usage import Tokens
from armslength.run.checks.secret_check import check_secrets
from armslength.run.planning.plan import Plan
from armslength.run.planning.solvers import Solver
from armslength.run.progress import Progress
from armslength.study.model import Study


def find_providers(
    study: Study, plan: Plan, progress: Progress, needs_key: bool = True
) -> Providers | None:
    """None if no model is paid for. A cluster's client needs no key: its workers have their own."""
    must_be_set = needs_key and not plan.rehearsal
    check_secrets(study, plan, must_be_set, progress)
    if not plan.model:
        return None
    accounts: dict[Provider, Account] = {}
    for solver in plan.solvers:
        own = _accounts_for(solver, plan, needs_key)
        screening.refuse_keys(study, own.values())
        _check_price(solver, own, study, plan, progress)
        accounts |= own
    if needs_key:
        for provider, account in accounts.items():
            whose = f" for {provider}" if len(accounts) > 1 else ""
            progress.notify(f"Upstream{whose}: {account.describe()}")
    return Providers(accounts)


def _accounts_for(solver: Solver, plan: Plan, needs_key: bool) -> dict[Provider, Account]:
    if not needs_key:
        return find_accounts(solver.program.providers_with(solver.model), os.environ)
    try:
        return accounts_of(solver.program, solver.model)
    except InputError as error:
        if len(plan.agents) == 1:
            raise
        arms = [arm.name for arm in plan.arms if plan.solver(arm) == solver]
        raise InputError(f"For {first_few(arms)}, run by {solver}: {error}") from None


def _check_price(
    solver: Solver, accounts: dict[Provider, Account], study: Study, plan: Plan, progress: Progress
) -> None:
    """A missing one is an error if any cap is set, since that could not be kept."""
    model = solver.model or ""
    route = solver.route
    with_accounts = [provider for provider in route.providers if provider in accounts]
    for provider in with_accounts or route.providers:
        if cost_of(Tokens(), provider, route.model, study.config.prices) is not None:
            return
    remedy = (
        f'Check its spelling, or add [prices."{model}"] to study.toml, with input, '
        "output, cache_read and cache_write in dollars per million tokens. `compare` and "
        "`ablate` take --price."
    )
    caps = {
        "--budget": plan.budget_usd,
        "--trial-budget": plan.trial_budget_usd,
        "'limits.cost_usd'": study.config.limits.cost_usd,
    }
    for cap, dollars in caps.items():
        if dollars:
            raise InputError(f"{cap} needs a price, and {model} has none. {remedy}")
    progress.warn(f"{model} has no price, so costs will be unknown. {remedy}")
