"""What a reply cost: what the agent says, else its tokens at their price, else its time."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from scate.adapters.base import Reply, Tokens
from scate.supervisor.model.turn import Cost
from scate.supervisor.settings.model import Price, RewardSettings

CACHE_WRITE_PREMIUM = 1.25


def cost_of(reply: Reply, settings: RewardSettings) -> Cost:
    if reply.cost_usd is not None:
        return Cost(reply.cost_usd, "reported")
    used = {model: tokens for model, tokens in reply.tokens.items() if tokens != Tokens()}
    prices = {model: price for model in used if (price := price_of(model, settings.prices))}
    billed = sum(_bill(used[model], price) for model, price in prices.items())
    if used and len(prices) == len(used):
        return Cost(billed, "tokens")
    return Cost(max(billed, charge_time(reply.seconds, settings)), "time")


def charge_time(seconds: float, settings: RewardSettings) -> float:
    return seconds / 3600 * settings.usd_per_hour


def price_of(model: str, prices: Mapping[str, Price]) -> Price | None:
    """The user's price for a model, or else its list price."""
    names = [name for name in prices if model.startswith(name) or f"/{name}" in model]
    return prices[max(names, key=len)] if names else _look_up_price(model)


@cache
def _look_up_price(model: str) -> Price | None:
    """From the data bundled with genai-prices, which takes half a second to load."""
    from genai_prices import Usage, calc_price

    try:
        # As for LiteLLM, a name may begin with its provider: `openai/gpt-5.5`.
        listed = calc_price(Usage(), model, provider_id="litellm").model_price
    except LookupError:
        return None
    fresh = _base_rate(listed.input_mtok) or 0.0  # A free model has no rates.
    return Price(
        input=fresh,
        output=_base_rate(listed.output_mtok) or 0.0,
        cached=_base_rate(listed.cache_read_mtok),
        cache_write=_base_rate(listed.cache_write_mtok) or fresh,
    )


def _base_rate(rate: Any) -> float | None:
    """A higher tier is for one long request, and only the sum of a turn's requests is known."""
    return None if rate is None else float(getattr(rate, "base", rate))


def _bill(tokens: Tokens, price: Price) -> float:
    cached = price.input if price.cached is None else price.cached
    written = CACHE_WRITE_PREMIUM * price.input if price.cache_write is None else price.cache_write
    read = tokens.input * price.input + tokens.cached * cached + tokens.cache_write * written
    return (read + tokens.output * price.output) / 1e6
