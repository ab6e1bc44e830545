"""Finds agents, policies and arms: by a built-in's name, an entry point or a dotted path."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from importlib.metadata import entry_points
from typing import Any, cast

from scate.adapters import registry as agents
from scate.adapters.base import Agent, AgentOptions, Workplace
from scate.policies import registry as policies
from scate.supervisor.errors import ScateError, UsageError

BUILT_IN_ARMS = {
    "continue": "scate.supervisor.arms.carry_on:Continue",
    "target_branch": "scate.supervisor.arms.target_branch:TargetBranch",
    "deepen_setup": "scate.supervisor.arms.deepen_setup:DeepenSetup",
    "add_mutants": "scate.supervisor.arms.add_mutants:AddMutants",
    "covqvalue": "scate.supervisor.arms.planner.arm:CovQValue",
    "cover_requirement": "scate.supervisor.arms.cover_requirement:CoverRequirement",
    "hunt_bugs": "scate.supervisor.arms.bugs.hunts:HuntBugs",
    "hunt_properties": "scate.supervisor.arms.bugs.hunts:HuntProperties",
    "find_differences": "scate.supervisor.arms.bugs.differences:FindDifferences",
}
"""One line registers an arm. All of them are on by default, in this order."""


@dataclass(frozen=True)
class Registry:
    noun: str
    entry_point_group: str
    built_in: Mapping[str, str]
    """Dotted paths, so that only what is chosen gets imported."""
    broken: type[ScateError] = UsageError
    """What to raise when a known name fails to load."""

    def load(self, name: str, make: Callable[[Any], Any] = lambda found: found) -> Any:
        """Import what `name` stands for, and pass it through `make`."""
        known = self.built_in if name in self.built_in else self._with_installed()
        if name not in known and not _is_dotted_path(name):
            raise UsageError(
                f"There is no {self.noun} {name!r}.{_suggest(name, known, 0.6)} "
                f"Use one of {', '.join(known)}, or a dotted path."
            )
        try:
            return make(pkgutil.resolve_name(known.get(name, name)))
        except Exception as error:  # someone else's code may raise anything
            hint = "" if name in known else _suggest(name, known, 0.8)
            raise (self.broken if name in known else UsageError)(
                f"The {self.noun} {name!r} cannot be loaded ({type(error).__name__}: {error})."
                f"{hint} Check the name, and that its package is installed beside scate."
            ) from error

    def _with_installed(self) -> dict[str, str]:
        points = sorted(entry_points(group=self.entry_point_group), key=lambda point: point.name)
        return {**self.built_in, **{p.name: p.value for p in points if p.name not in self.built_in}}


AGENTS = Registry("agent", "scate.agents", agents.BUILT_IN, broken=ScateError)
POLICIES = Registry("policy", "scate.policies", policies.BUILT_IN)
ARMS = Registry("arm", "scate.arms", BUILT_IN_ARMS)


def find_agent(name: str) -> Callable[[AgentOptions, Workplace], Agent]:
    if "/" in name or " " in name:
        raise UsageError(f"{name!r} is not the name of an agent. Give a command with --agent-cmd.")
    if not callable(factory := AGENTS.load(name)):
        raise UsageError(f"{name!r} is not an agent: it must be a class or a function.")
    return cast(Callable[[AgentOptions, Workplace], Agent], factory)


def make_agent(name: str, options: AgentOptions, workplace: Workplace) -> Agent:
    return find_agent(name)(options, workplace)


def _is_dotted_path(name: str) -> bool:
    parts = name.replace(":", ".", 1).split(".")
    return len(parts) > 1 and all(part.isidentifier() for part in parts)


def _suggest(name: str, known: Mapping[str, str], cutoff: float) -> str:
    heads = {each.partition(":")[0]: each for each in known}
    nearest = get_close_matches(name.lower().partition(":")[0], heads, 1, cutoff)
    return f" Did you mean {heads[nearest[0]]!r}?" if nearest else ""
