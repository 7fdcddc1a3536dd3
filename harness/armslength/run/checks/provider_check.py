"""Before a run: there is a key to pay with, and a price for any budget to count by."""

import os

from armslength.agents import AGENTS
from armslength.audit import screening
from armslength.errors import InputError
from armslength.gateway.prices import cost_of
from armslength.gateway.providers import Providers, find_accounts, require_accounts
from armslength.results.usage import Tokens
from armslength.run.checks.secret_check import check_secrets
from armslength.run.planning.plan import Plan
from armslength.run.progress import Progress
from armslength.study.model import Study


def find_providers(
    study: Study, plan: Plan, progress: Progress, needs_key: bool = True
) -> Providers | None:
    """None if no model is paid for. A cluster's client needs no key: its workers have their own."""
    must_be_set = needs_key and not plan.rehearsal
    check_secrets(study, plan.agent, must_be_set, progress)
    if not plan.model:
        return None
    supported = AGENTS[plan.agent.kind].providers
    if needs_key:
        accounts = require_accounts(supported, os.environ)
    else:
        accounts = find_accounts(supported, os.environ)
    screening.refuse_keys(study, accounts.values())
    prices = study.config.prices
    costs = [cost_of(Tokens(), each, plan.model, prices) for each in accounts or supported]
    if all(cost is None for cost in costs):
        _report_missing_price(study, plan, progress)
    if needs_key:
        for account in accounts.values():
            progress.notify(f"Upstream: {account.describe()}")
    return Providers(accounts)


def _report_missing_price(study: Study, plan: Plan, progress: Progress) -> None:
    """An error if any cap is set, since it could not be kept. Otherwise a warning."""
    remedy = (
        f'Check its spelling, or add [prices."{plan.model}"] to study.toml, with input, '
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
            raise InputError(f"{cap} needs a price, and {plan.model} has none. {remedy}")
    progress.warn(f"{plan.model} has no price, so costs will be unknown. {remedy}")
