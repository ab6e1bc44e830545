"""Drawing a rung and then an arm. It needs no store and no engine, so a simulation can call it."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from scate.policies.base import (
    STOP,
    Choice,
    Experience,
    GivesReasons,
    Policy,
    Rung,
    Situation,
    WeighsRungs,
    check_weights,
    choose,
    list_allowed,
)


@dataclass(frozen=True)
class Decision:
    situation: Situation
    """On the rung that was drawn. `history` is that rung's."""
    history: Sequence[Experience]
    weights: Mapping[str, float]
    choice: Choice
    rung_probability: float = 1.0
    would_have_stopped: bool = False
    """On the rung below, which is why it is on this one."""


def decide(
    policy: Policy,
    situation: Situation,
    rungs: Sequence[Rung],
    rng: random.Random,
    *,
    has_repairs: bool = False,
) -> Decision:
    """Draw one of `rungs`, and then an arm or the stop. Without a ladder, give one named "".

    They are the target's present rung and those above it. Leave it out once it `is_stalled`.
    A policy with no `weigh_rungs` stays on the first, and climbs one where it would stop.
    If the first `has_repairs`, of failing tests that it wrote, it stays unless it would stop.
    """
    situation = rungs[0].place(situation)
    if has_repairs and rungs[1:]:
        staying = _draw_arm(policy, situation, rungs[0], rng)
        if staying.choice.arm != STOP:
            return staying
    if len(rungs) > 1 and isinstance(policy, WeighsRungs):
        named = {rung.name: rung for rung in rungs}
        drawn = choose(check_weights(policy.weigh_rungs(situation, rungs), list(named)), rng)
        decision = _draw_arm(policy, situation, named[drawn.arm], rng)
        return replace(decision, rung_probability=drawn.probability)
    decision = _draw_arm(policy, situation, rungs[0], rng)
    may_climb = rungs[1:] and situation.on_this_rung and rungs[1].place(situation).headroom > 0
    if decision.choice.arm == STOP and may_climb:
        decision, stop = _draw_arm(policy, situation, rungs[1], rng), decision.choice
        return replace(decision, rung_probability=stop.probability, would_have_stopped=True)
    return decision


def ask_reason(policy: Policy, decision: Decision) -> str:
    if not isinstance(policy, GivesReasons):
        return ""
    shown = _show(policy, decision.situation)
    return policy.give_reason(shown, decision.history, decision.choice.arm)


def _draw_arm(policy: Policy, situation: Situation, rung: Rung, rng: random.Random) -> Decision:
    situation = rung.place(situation)
    weights = policy.weigh(_show(policy, situation), rung.history)
    choice = choose(check_weights(weights, list_allowed(situation)), rng)
    return Decision(situation, rung.history, weights, choice)


def _show(policy: Policy, situation: Situation) -> Situation:
    """A policy that knows no rungs would hold a lower one's failures against this one."""
    knows_rungs = isinstance(policy, WeighsRungs)
    return situation if knows_rungs else replace(situation, earlier=situation.on_this_rung)
