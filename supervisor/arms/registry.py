"""Finds arms by short name, by entry point or by dotted path."""

import pkgutil
from collections.abc import Sequence
from difflib import get_close_matches
from importlib.metadata import entry_points
from typing import cast

from scate.supervisor.arms.base import Arm
from scate.supervisor.errors import UsageError

_PATHS = {
    "continue": "scate.supervisor.arms.carry_on:Continue",
    "target_branch": "scate.supervisor.arms.target_branch:TargetBranch",
    "deepen_setup": "scate.supervisor.arms.deepen_setup:DeepenSetup",
    "add_mutants": "scate.supervisor.arms.add_mutants:AddMutants",
    "covqvalue": "scate.supervisor.arms.planner.arm:CovQValue",
    "cover_requirement": "scate.supervisor.arms.cover_requirement:CoverRequirement",
}
BUILT_IN = tuple(_PATHS)


def load_arms(names: Sequence[str]) -> tuple[Arm, ...]:
    """A name may lead to an arm, or to a class or function that makes one without arguments."""
    arms: dict[str, Arm] = {}
    for name in names:
        arm = _load(name)
        if arm.name == "stop":
            raise UsageError(f"The arm {name!r} calls itself 'stop', which is taken. Rename it.")
        if arm.name in arms:
            raise UsageError(f"Two arms are called {arm.name!r}. Remove or rename one.")
        arms[arm.name] = arm
    return tuple(arms.values())


def _load(name: str) -> Arm:
    path = _PATHS.get(name) or _outside_path(name)
    try:
        found = pkgutil.resolve_name(path)
        made = isinstance(found, type) or (callable(found) and not hasattr(found, "offer"))
        arm = found() if made else found
    except Exception as error:  # someone else's code may raise anything
        raise UsageError(
            f"The arm {name!r} could not be loaded ({type(error).__name__}: {error}). "
            "Check the name, and that it is installed in scate's own environment."
        ) from error
    if not (isinstance(getattr(arm, "name", None), str) and callable(getattr(arm, "offer", None))):
        raise UsageError(f"{name!r} is not an arm: it needs a `name` and an `offer` method.")
    return cast(Arm, arm)


def _outside_path(name: str) -> str:
    installed = {point.name: point.value for point in entry_points(group="scate.arms")}
    if name in installed:
        return installed[name]
    if "." in name or ":" in name:
        return name
    if name == "stop":
        raise UsageError("'stop' is always on offer. Leave it out of the list of arms.")
    known = [*BUILT_IN, *installed]
    nearest = "".join(f" Did you mean {match!r}?" for match in get_close_matches(name, known, 1))
    raise UsageError(
        f"There is no arm {name!r}.{nearest} Use one of {', '.join(known)}, or a dotted path."
    )
