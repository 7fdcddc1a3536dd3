"""A subagent may ask for another of the provider's models, by a name that a proxy does not know."""

from armslength.errors import Abort
from armslength.gateway.exchange import Exchange
from armslength.gateway.prices import cost_of
from armslength.gateway.providers import Providers
from armslength.gateway.upstream import Upstream
from armslength.gateway.wire import PROVIDERS
from armslength.results.usage import Tokens


def lacking_at_proxy(exchange: Exchange, upstream: Upstream | None) -> Abort | None:
    """That is no fault of the layer's, unless the provider itself has no such model either."""
    if not (exchange.subagent and exchange.found_no_model and isinstance(upstream, Providers)):
        return None
    provider = exchange.call.provider
    is_listed = cost_of(Tokens(), provider, exchange.model, prices={}) is not None
    if provider in upstream.direct or not is_listed:
        return None
    advice = PROVIDERS[provider].setup.model_name_advice
    cause = f"a subagent asked for {exchange.model}, which your server does not know"
    return Abort("no_model", f"{cause}. {advice}")
