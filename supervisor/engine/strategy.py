"""What steers a run: its arms, and the policy that chooses among them."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

from scate.policies.base import CONTINUE, STOP, Policy, Prior
from scate.policies.baselines import Fixed, Once
from scate.policies.registry import FIXED
from scate.supervisor.arms.base import Arm
from scate.supervisor.arms.instruction import check_templates
from scate.supervisor.arms.registry import collect_priors, hunts, load_arms, serves
from scate.supervisor.errors import UsageError
from scate.supervisor.plugins import POLICIES
from scate.supervisor.settings.model import Settings


@dataclass(frozen=True)
class Strategy:
    policy: Policy
    arms: tuple[Arm, ...]

    def find_arm(self, name: str) -> Arm | None:
        return next((arm for arm in self.arms if arm.name == name), None)


def load_strategy(settings: Settings) -> Strategy:
    arms = load_arms(settings.arms)
    names = [arm.name for arm in arms]
    if settings.templates:
        check_templates(settings.templates, names)
    # Pynguin cannot read an instruction, so a hunt would be one more turn of the same search.
    goal = "tests" if (is_deaf := settings.agent == "pynguin") else settings.goal
    serving = tuple(arm for arm in arms if serves(arm, goal) and not (is_deaf and hunts(arm)))
    if not (names := [arm.name for arm in serving]) and arms:
        raise UsageError(f"None of the arms serves the goal {goal}. Change `arms` or --goal.")
    policy = make_policy(settings.policy, settings, collect_priors(arms))
    if isinstance(policy, Fixed) and policy.arm not in names:
        raise UsageError(
            f"The policy {settings.policy} names no arm for the goal {goal}. "
            f"Use {', '.join(names)}."
        )
    if isinstance(policy, Once) and goal == "bugs":
        policy = Once(next((arm.name for arm in serving if not serves(arm, "tests")), CONTINUE))
    if isinstance(policy, Once | Fixed):  # a hunt that it never picks would hide that all is done
        serving = tuple(arm for arm in serving if not hunts(arm) or arm.name == policy.arm)
    return Strategy(policy, serving)


def make_policy(name: str, settings: Settings, priors: Mapping[str, Prior]) -> Policy:
    """Make a policy, with those of `tuning`, `priors` and `patience` that it has parameters for."""
    if name.startswith(FIXED):
        if (arm := name.removeprefix(FIXED)) in ("", STOP):
            raise UsageError(f"{FIXED} needs an arm. Use one of {', '.join(settings.arms)}.")
        return Fixed(arm)
    given = {"tuning": settings.learning, "priors": priors, "patience": settings.patience}

    def make(factory: Any) -> Any:
        return factory(**{k: given[k] for k in inspect.signature(factory).parameters if k in given})

    policy = POLICIES.load(name, make)
    if not callable(getattr(policy, "weigh", None)):
        raise UsageError(f"{name!r} is not a policy: it needs weigh(situation, history).")
    return cast(Policy, policy)
