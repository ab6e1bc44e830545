"""Loads arms, and reads what they say of themselves."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

from scate.policies.base import STOP, Prior
from scate.supervisor.arms.base import Arm
from scate.supervisor.errors import UsageError
from scate.supervisor.model.gain import Goal
from scate.supervisor.model.turn import MEND
from scate.supervisor.plugins import ARMS

_OPTIONAL = {"prior": Prior, "title": str, "description": str, "goal": str}


def load_arms(names: Iterable[str] = ARMS.built_in) -> tuple[Arm, ...]:
    """Load each name's arm. It may be a class or function that makes one without arguments."""
    arms: dict[str, Arm] = {}
    for name in names:
        arm = _load_arm(name)
        if arm.name == STOP:
            raise UsageError(f"The arm {name!r} calls itself 'stop', which is taken. Rename it.")
        if arm.name in arms:
            raise UsageError(f"Two arms are called {arm.name!r}. Remove or rename one.")
        arms[arm.name] = arm
    return tuple(arms.values())


def serves(arm: Arm, goal: Goal) -> bool:
    """Whether an arm works towards what is paid for. One that does not say is after tests."""
    own = getattr(arm, "goal", "tests")
    return "both" in (goal, own) or goal == own


def hunts(arm: Arm) -> bool:
    """Whether an arm is after bugs, and so is on offer even when nothing is left to cover."""
    return not serves(arm, "tests") or getattr(arm, "prior", Prior()).hunts


def collect_priors(arms: Sequence[Arm] = ()) -> dict[str, Prior]:
    """The priors of `arms` and of the built-in ones, which a log holds even when they are off."""
    every = (*load_arms(), *arms)
    return {arm.name: prior for arm in every if (prior := getattr(arm, "prior", None))}


def collect_titles(arms: Sequence[Arm]) -> dict[str, tuple[str, str]]:
    """The title and description of each arm that has a title, for reports."""
    return {MEND: ("Mend the tests", "Sends back what the project's own checks have found.")} | {
        arm.name: (title, getattr(arm, "description", ""))
        for arm in arms
        if (title := getattr(arm, "title", ""))
    }


def _load_arm(name: str) -> Arm:
    if name == STOP:
        raise UsageError("'stop' is always on offer. Leave it out of the list of arms.")
    arm = ARMS.load(name, _instantiate)
    if not (isinstance(getattr(arm, "name", None), str) and callable(getattr(arm, "offer", None))):
        raise UsageError(f"{name!r} is not an arm: it needs a `name` and an `offer` method.")
    for attribute, kind in _OPTIONAL.items():
        if hasattr(arm, attribute) and not isinstance(getattr(arm, attribute), kind):
            raise UsageError(f"The `{attribute}` of the arm {name!r} must be a {kind.__name__}.")
    return cast(Arm, arm)


def _instantiate(found: Any) -> Any:
    is_factory = isinstance(found, type) or (callable(found) and not hasattr(found, "offer"))
    return found() if is_factory else found
