"""Which providers may be asked for a model, where no agent's own API decides that."""

from collections.abc import Mapping
from dataclasses import dataclass

from armslength.gateway.upstream import Provider
from armslength.gateway.wire import PROVIDERS
from armslength.gateway.wire.model_provider import ModelProvider


@dataclass(frozen=True)
class ModelRoute:
    """How an agent reaches a model that the user has named."""

    providers: tuple[Provider, ...]  # those that it may ask for it
    model: str  # its name in requests


def providers_for(model: str, environment: Mapping[str, str]) -> tuple[Provider, ...]:
    """A provider that serves only its own models gets those, and nothing else.

    But another provider's base URL may be a proxy that serves them too. That is where the user
    has sent requests, so it keeps them, unless the model's own provider has a base URL as well.
    """
    general = [each for each in PROVIDERS.values() if not each.serves_only_its_models]
    has_proxy = any(_has_base_url(each, environment) for each in general)
    for provider in PROVIDERS.values():
        if provider in general or not model.startswith(provider.model_prefixes):
            continue
        if _has_base_url(provider, environment) or not has_proxy:
            return (provider.name,)
    return tuple(provider.name for provider in general)


def _has_base_url(provider: ModelProvider, environment: Mapping[str, str]) -> bool:
    return bool(environment.get(provider.base_url_variable, "").strip())
