"""The user's accounts that pay for an agent's requests."""

import os
from collections.abc import Sequence
from contextlib import suppress

from armslength.agents.agent import Agent
from armslength.errors import InputError
from armslength.gateway.asking import refuse_subscription
from armslength.gateway.providers import Account, require_accounts
from armslength.gateway.upstream import Provider


def accounts_of(agent: Agent, model: str | None) -> dict[Provider, Account]:
    """It raises if none can pay for the model. With no model, any of the agent's providers do."""
    needed = agent.route(model).providers if model else agent.providers
    accounts = _usable(agent, needed)
    for provider in agent.providers:
        if provider not in needed:
            with suppress(InputError):  # only a layer's subagent might ask for its models
                accounts |= _usable(agent, [provider])
    return accounts


def _usable(agent: Agent, providers: Sequence[Provider]) -> dict[Provider, Account]:
    accounts = require_accounts(providers, os.environ, agent.takes_subscription)
    if not agent.takes_subscription:
        for account in accounts.values():
            refuse_subscription(account)
    return accounts
