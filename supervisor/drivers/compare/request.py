"""What the user asked to compare. Whatever is wrong with it is found before anything is spent."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product, zip_longest
from pathlib import Path
from typing import Any

from scate.adapters.shell_words import list_programs
from scate.supervisor.engine.agent import choose_agent
from scate.supervisor.engine.strategy import load_strategy
from scate.supervisor.errors import UsageError
from scate.supervisor.settings.load import load_settings
from scate.supervisor.settings.model import Settings

EVALUATION_SHARE = 0.25
"""In place of a `mutation.evaluation_share` of 0, which would leave nothing to judge by."""
IMMATERIAL: dict[str, Any] = {
    "policy": True,
    "campaign": True,
    "mutation": {"workers"},
    "agents": {"__all__": {"env"}},  # so that mending a key does not begin a new comparison
}


@dataclass(frozen=True)
class ComparisonRequest:
    repo: Path
    targets: tuple[str, ...]
    training: tuple[str, ...]
    agents: Mapping[str, Settings] = field(repr=False)
    """Each agent's settings, by a label that holds no key."""
    policies: tuple[str, ...]
    seeds: int

    @property
    def settings(self) -> Settings:
        """For what all agents have in common."""
        return next(iter(self.agents.values()))

    @property
    def digest(self) -> str:
        """Identifies the command. Defaults are left out, so that a later release can carry on."""
        agents = {
            label: each.model_dump(mode="json", exclude=IMMATERIAL, exclude_defaults=True)
            for label, each in self.agents.items()
        }
        asked = [str(self.repo), self.targets, self.training, agents, self.policies, self.seeds]
        return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()


def read_request(
    targets: Sequence[str],
    *,
    repo: str = ".",
    config: str | None = None,
    train: Sequence[str] = (),
    agent: Sequence[str] = (),
    agent_cmd: Sequence[str] = (),
    name: Sequence[str] = (),
    model: Sequence[str] = (),
    ladder: Sequence[str] = (),
    policy: Sequence[str] = (),
    seeds: int = 1,
    **flags: object,
) -> ComparisonRequest:
    """Check the command's options, which are the keywords. One that repeats is a sequence."""
    if len(name) > len(agent_cmd):
        raise UsageError("Each --name labels one --agent-cmd, in order. Remove the extra one.")
    if ladder and agent and not agent_cmd and all("@" in each for each in agent):
        raise UsageError("--ladder is for an agent without @MODEL. Add one, as in --agent claude.")
    models = [*({"model": each} for each in model), *({"ladder": each} for each in ladder)]
    labelled = []
    for label, own in _list_agents(agent, agent_cmd, name, models or [{}]):
        settings = load_settings(repo, config, {**flags, **own})
        labelled.append((_make_label(label, settings), _hold_out_mutants(settings)))
    policies = tuple(policy) or (settings.policy,)
    for each in policies:
        load_strategy(settings.model_copy(update={"policy": each}))
    for names in ([label for label, _ in labelled], policies):
        if repeated := [each for each, times in Counter(names).items() if times > 1]:
            raise UsageError(f"{repeated[0]} is given twice. To repeat a run, use --seeds.")
    folder = Path(repo).resolve()
    return ComparisonRequest(folder, tuple(targets), tuple(train), dict(labelled), policies, seeds)


def _list_agents(
    agents: Sequence[str],
    commands: Sequence[str],
    names: Sequence[str],
    models: Sequence[Mapping[str, str]],
) -> Iterator[tuple[str | None, Mapping[str, str]]]:
    """Yield each contestant's label and settings. `models` each set a model or a ladder."""
    for each in agents:
        agent, _, own = each.partition("@")
        for model in [{"ladder" if "," in own else "model": own}] if own else models:
            yield None, {"agent": agent, **model}
    numbered = enumerate(zip_longest(commands, names), 1)
    for (number, (command, name)), model in product(numbered, models):
        yield name or f"cmd{number}{_name_script(command)}", {"agent_cmd": command, **model}
    if not agents and not commands:
        yield from ((None, model) for model in models)


def _make_label(name: str | None, settings: Settings) -> str:
    agent = choose_agent(settings).name
    return "@".join(filter(None, [name or agent, settings.model or ",".join(settings.ladder)]))


def _name_script(command: str) -> str:
    """The name of the command's program or script. Never an argument, which may be a key."""
    words = next(list_programs(command), [])
    return f":{os.path.basename(words[-1].text)}" if words else ""


def _hold_out_mutants(settings: Settings) -> Settings:
    share = settings.mutation.evaluation_share or EVALUATION_SHARE
    mutation = settings.mutation.model_copy(update={"evaluation_share": share})
    return settings.model_copy(update={"mutation": mutation})
