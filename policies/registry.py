"""From a policy's name to the policy."""

import difflib
import inspect
import pkgutil
from importlib.metadata import entry_points

from scate.policies.base import STOP, Policy
from scate.policies.baselines import Fixed
from scate.policies.tuning import Tuning

ENTRY_POINT_GROUP = "scate.policies"
FIXED = "fixed:"
# Paths, not classes, so that only the chosen policy's libraries are imported.
BUILT_IN = {
    "bandit": "scate.policies.bandit:Bandit",
    "linucb": "scate.policies.linucb:LinUCB",
    "rule": "scate.policies.rule:Rule",
    "random": "scate.policies.baselines:Uniform",
    "once": "scate.policies.baselines:Once",
}


class UnknownPolicy(ValueError):
    """The name gives no policy. The message is for the user."""


def make_policy(name: str, tuning: Tuning = Tuning()) -> Policy:  # noqa: B008 (it is frozen)
    """`name` is a built-in, `fixed:<arm>`, an entry point or a dotted path."""
    if name.startswith(FIXED):
        return _fixed(name.removeprefix(FIXED))
    path = BUILT_IN.get(name) or _path_of(name)
    try:
        factory = pkgutil.resolve_name(path)
        tunable = "tuning" in inspect.signature(factory).parameters
        policy: Policy = factory(tuning=tuning) if tunable else factory()
    except Exception as error:  # A third party's module can raise anything.
        raise UnknownPolicy(
            f"Cannot load the policy {name!r} ({type(error).__name__}: {error}). "
            "It must name a class or function that is installed beside scate."
        ) from error
    if not callable(getattr(policy, "weigh", None)):
        raise UnknownPolicy(f"{name!r} is not a policy: it needs weigh(situation, history).")
    return policy


def _fixed(arm: str) -> Policy:
    if arm in ("", STOP):
        raise UnknownPolicy(f"{FIXED} needs an arm that instructs the agent, as in fixed:continue.")
    return Fixed(arm)


def _path_of(name: str) -> str:
    installed = {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}
    if name in installed:
        return installed[name]
    if "." in name or (":" in name and not _resembles_fixed(name)):
        return name
    known = [*BUILT_IN, f"{FIXED}<arm>", *sorted(installed)]
    nearest = difflib.get_close_matches(name.lower().partition(":")[0], known, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    raise UnknownPolicy(
        f"There is no policy {name!r}.{hint} Choose {', '.join(known)} or a dotted path."
    )


def _resembles_fixed(name: str) -> bool:
    return bool(difflib.get_close_matches(name.lower().partition(":")[0], ["fixed"], cutoff=0.8))
