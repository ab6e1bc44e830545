"""Prices, and the wrapper that holds any agent to its budget."""

import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from scate.adapters.base import AgentOptions, Outcome, Reply, Request, Tokens
from scate.supervisor.engine.budget import charge
from scate.supervisor.engine.cost import cost_of
from scate.supervisor.engine.spending import SHORTEST_TIMED_TURN, Capped
from scate.supervisor.errors import ScateError
from scate.supervisor.model.turn import Cost
from scate.supervisor.settings.model import RewardSettings, Settings

MILLION = 10**6
PRICES = {"mine": {"input": 1, "output": 2}}


class Spender:
    """Each turn it tells of a series of replies, and returns the one at which it stops."""

    def __init__(self, *steps, tells=True):
        self.steps, self.tells, self.requests = steps, tells, []

    def send(self, request):
        self.requests.append(request)
        for so_far in self.steps[:-1]:
            if self.tells and request.on_spend(so_far):
                return replace(so_far, outcome=Outcome.CAPPED)
        return self.steps[-1]

    ask = send


def cap(agent, name="plugin", options=None, **settings):
    return Capped(agent, name, options or AgentOptions(), Settings(**settings))


def request(budget=5.0):
    return Request("Go on.", Path("transcript"), 1200, 600, budget)


def use(millions, model="mine", **more):
    return Reply(Outcome.DONE, tokens={model: Tokens(input=round(millions * MILLION))}, **more)


def test_cost_comes_from_money_else_tokens_else_time():
    reply, settings = use(1, "a/mine-001", seconds=1800), RewardSettings(prices=PRICES)
    assert cost_of(replace(reply, cost_usd=0.0), settings) == Cost(0, "reported")
    assert cost_of(reply, settings) == Cost(1, "tokens")
    assert cost_of(reply, RewardSettings()) == Cost(1.5, "time")


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "anthropic/claude-sonnet-4-5-20250929"])
def test_a_turns_tokens_cost_the_list_price_of_short_requests_unless_the_user_has_one(model):
    reply = Reply(Outcome.RATE_LIMIT, tokens={model: Tokens(*[MILLION] * 4)})
    assert cost_of(reply, RewardSettings()) == Cost(pytest.approx(3 + 0.3 + 3.75 + 15), "tokens")
    own = RewardSettings(prices={"claude": PRICES["mine"]})
    assert cost_of(reply, own).usd == pytest.approx(1 + 1 + 1.25 + 2)


def test_a_failed_attempt_costs_its_priced_tokens_and_no_time():
    tokens = {**use(1).tokens, **use(1, "unpriced").tokens}
    failed = Reply(Outcome.RATE_LIMIT, tokens=tokens, seconds=3600)
    assert charge(failed, RewardSettings(prices=PRICES)).usd == 1


def test_the_prices_are_loaded_only_when_needed():
    code = "import sys, scate.supervisor.engine.agent; sys.exit('genai_prices' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_turn_ends_before_the_request_that_would_pass_the_budget():
    agent = cap(Spender(*(use(0.3 * n) for n in range(1, 9))), reward={"prices": PRICES})
    reply = agent.send(request(budget=1))
    assert (reply.outcome, reply.tokens) == (Outcome.CAPPED, use(0.9).tokens)
    assert "budget" in reply.detail
    assert agent.send(request(budget=5)).outcome is Outcome.DONE


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("codex", AgentOptions("mine")),
        ("gemini", AgentOptions("mine")),
        ("openai", AgentOptions("mine", extra={"api_key_env": "KEY"})),
    ],
)
def test_a_named_model_with_no_price_is_refused_before_any_spending(name, options):
    with pytest.raises(ScateError, match=r"'mine'.*reward\.prices.*reward\.charge_time"):
        cap(Spender(), name, options)
    cap(Spender(), name, options, reward={"prices": PRICES})


@pytest.mark.parametrize("tells", [True, False])
@pytest.mark.parametrize(("name", "model"), [("gemini", "auto"), ("plugin", "mine")])
def test_any_other_is_refused_at_its_first_tokens_and_not_called_again(name, model, tells):
    spender = Spender(use(1), use(2), tells=tells)
    agent = cap(spender, name, AgentOptions(model))
    first, second = agent.send(request()), agent.ask(request())
    assert (first.outcome, first.tokens) == (Outcome.REFUSED, use(1 if tells else 2).tokens)
    assert "reward.prices" in first.detail
    assert (second.outcome, second.cost_usd, len(spender.requests)) == (Outcome.REFUSED, 0, 1)


@pytest.mark.parametrize(
    ("name", "reply", "reward"),
    [
        ("codex", use(1), {"charge_time": True}),
        ("codex", use(1), {"usd_per_hour": 0}),
        ("openai", use(1), {}),  # It sends no key.
        ("claude", replace(use(1), outcome=Outcome.TIMED_OUT), {}),
        ("plugin", use(1, cost_usd=0.1), {}),
        ("plugin", Reply(Outcome.DONE, seconds=5), {}),
        ("plugin", replace(use(1), outcome=Outcome.INTERRUPTED), {}),
    ],
)
def test_no_price_is_needed_where_time_or_money_is_charged(name, reply, reward):
    assert cap(Spender(reply), name, AgentOptions("mine"), reward=reward).send(request()) == reply


def test_a_turn_that_is_charged_by_time_gets_the_time_that_the_budget_buys():
    spender = Spender(Reply(Outcome.TIMED_OUT))
    outcomes = [cap(spender, "command").send(request(usd)).outcome for usd in (5, 0.25, 0.001)]
    assert outcomes == [Outcome.TIMED_OUT, Outcome.CAPPED, Outcome.CAPPED]
    timeouts = [each.timeout for each in spender.requests]
    assert timeouts == pytest.approx([1200, 300, SHORTEST_TIMED_TURN])


@pytest.mark.parametrize(("tells", "seconds"), [(False, 200), (True, 1200)])
def test_an_agent_that_tells_its_cost_only_afterwards_is_limited_by_its_last_pace(tells, seconds):
    spender = Spender(use(0, cost_usd=0.1), use(0, cost_usd=1, seconds=100), tells=tells)
    agent = cap(spender)
    agent.send(request(2))
    agent.send(request(2))
    assert [each.timeout for each in spender.requests] == pytest.approx([1200, seconds])


def test_overage_is_refused_until_the_allowance_resets_unless_it_is_allowed(monkeypatch):
    reset = time.time() + 1000
    spent = Reply(Outcome.DONE, cost_usd=1, allowance=0.99, allowance_resets_at=reset, overage=True)
    assert cap(Spender(spent, spent), allow_overage=True).send(request()) == spent
    assert cap(Spender(spent, spent)).send(request()).outcome is Outcome.USAGE_LIMIT

    spender = Spender(spent)
    agent = cap(spender)
    assert agent.send(request()) == spent  # Its work is done and paid for.
    refused = agent.send(request())
    assert (refused.outcome, refused.retry_at) == (Outcome.USAGE_LIMIT, reset)
    assert "allow_overage" in refused.detail
    assert len(spender.requests) == 1
    monkeypatch.setattr(time, "time", lambda: reset + 1)
    assert agent.send(request()).outcome is Outcome.DONE
