"""What tokens cost: by the study's prices, or else by the provider's list."""

from collections.abc import Mapping

from armslength.gateway.upstream import Provider
from armslength.gateway.wire import PROVIDERS
from armslength.gateway.wire.wire_values import STANDARD_TIER, ServiceTier
from armslength.results.usage import Tokens
from armslength.study.config import Price

US_ONLY_FACTOR = 1.1  # Anthropic's surcharge, which the list does not have
# A guess at an ordinary trial, for want of a run to go by.
USUAL_REQUESTS = 30
USUAL_REQUEST = Tokens(cache_read=30_000, cache_write=1_667, output=400)


def price_name(model: str, tier: ServiceTier) -> str:
    """Its key under [prices] in study.toml."""
    return f"{model}@{tier.name}" if tier.name else model


def cost_of(
    tokens: Tokens,
    provider: Provider,
    model: str,
    prices: Mapping[str, Price],
    tier: ServiceTier = STANDARD_TIER,
) -> float | None:
    """Of one request, since long ones may have dearer rates. None if there is no price."""
    # Some agents' users write the provider before the model, and its requests leave that out.
    written = model if model in prices else f"{provider}/{model}"
    price = prices.get(price_name(model, tier)) or prices.get(price_name(written, tier))
    cost: float | None
    if price:
        cost = _study_cost(tokens, price)
    elif written in prices:  # the study does not pay list prices, so those for tiers say nothing
        cost = None
    else:
        cost = _list_cost(tokens, provider, model, tier)
    if cost is not None and tier.is_us_only:
        return cost * US_ONLY_FACTOR
    return cost


def _study_cost(tokens: Tokens, price: Price) -> float:
    rates = {"cache_write_1h": 2 * price.input} | price.model_dump(exclude_none=True)
    return float(sum(count * rates[bucket] for bucket, count in tokens) / 1e6)


def _list_cost(tokens: Tokens, provider: Provider, model: str, tier: ServiceTier) -> float | None:
    import genai_prices

    usage = genai_prices.Usage(
        input_tokens=tokens.sent,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write + tokens.cache_write_1h,
        cache_write_1h_tokens=tokens.cache_write_1h,
        output_tokens=tokens.output,
    )
    context = {PROVIDERS[provider].tier_key: tier.name} if tier.name else None
    try:
        found = genai_prices.calc_price(usage, model, provider_id=provider, price_context=context)
    except LookupError:
        return None
    # For a tier that it does not know, the library gives the standard price.
    known = [variant.when for variant in found.model.price_variants or ()]
    if context and context not in known:
        return None
    return float(found.total_price)


def token_rates(
    provider: Provider, model: str, prices: Mapping[str, Price], tier: ServiceTier = STANDARD_TIER
) -> dict[str, float] | None:
    """Dollars for one token of each kind, in a request that is not long."""
    rates = {}
    for bucket in Tokens.model_fields:
        cost = cost_of(Tokens(**{bucket: 1000}), provider, model, prices, tier)
        if cost is None:
            return None
        rates[bucket] = cost / 1000
    return rates


def describe_rates(provider: Provider, model: str, prices: Mapping[str, Price]) -> str | None:
    """The standard dollars for a million tokens of each kind, to tell whether they changed."""
    rates = token_rates(provider, model, prices)
    if rates is None:
        return None
    return "/".join(f"{rate * 1e6:.6g}" for rate in rates.values())


def usual_trial_cost(
    providers: tuple[Provider, ...], model: str, prices: Mapping[str, Price], layer_tokens: int = 0
) -> float | None:
    """A guess. None without a price."""
    layer = Tokens(cache_read=layer_tokens, cache_write=layer_tokens // USUAL_REQUESTS)
    for provider in providers:
        cost = cost_of(USUAL_REQUEST + layer, provider, model, prices)
        if cost:
            return USUAL_REQUESTS * cost
    return None
