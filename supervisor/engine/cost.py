"""What a reply cost: what the agent says, else its tokens at their price, else its time."""

from collections.abc import Mapping

from scate.adapters.base import Reply, Tokens
from scate.supervisor.model.turn import Cost
from scate.supervisor.settings.model import Price, RewardSettings

CACHE_WRITE_PREMIUM = 1.25


def cost_of(reply: Reply, settings: RewardSettings) -> Cost:
    if reply.cost_usd is not None:
        return Cost(reply.cost_usd, "reported")
    used = {model: tokens for model, tokens in reply.tokens.items() if tokens != Tokens()}
    prices = {model: price for model in used if (price := price_of(model, settings.prices))}
    billed = sum(_billed(used[model], price) for model, price in prices.items())
    if used and len(prices) == len(used):
        return Cost(billed, "tokens")
    return Cost(max(billed, reply.seconds / 3600 * settings.usd_per_hour), "time")


def price_of(model: str, prices: Mapping[str, Price]) -> Price | None:
    names = [name for name in prices if model.startswith(name) or f"/{name}" in model]
    return prices[max(names, key=len)] if names else None


def _billed(tokens: Tokens, price: Price) -> float:
    cached = price.input if price.cached is None else price.cached
    fresh = tokens.input + CACHE_WRITE_PREMIUM * tokens.cache_write
    return (fresh * price.input + tokens.cached * cached + tokens.output * price.output) / 1e6
