"""From a command line to a campaign's settings, at its start and again when it is resumed."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from scate.supervisor.drivers.campaign.clock import deadline_of
from scate.supervisor.engine.agent import choose_agent
from scate.supervisor.errors import UsageError
from scate.supervisor.model.campaign import CampaignSpec
from scate.supervisor.settings import commands
from scate.supervisor.settings.load import load_settings
from scate.supervisor.settings.model import Settings


def draw_up(
    targets: Sequence[str], repo: str, config: str | None, apply: bool, flags: Mapping[str, Any]
) -> tuple[CampaignSpec, Settings]:
    settings = load_settings(repo, config, flags)
    choice = choose_agent(settings)
    # The agent is pinned, so that no other is found on PATH after a reboot.
    pinned = {"agent": None if settings.agent_cmd else choice.name, "model": settings.model}
    section = {**flags.get("campaign", {}), "on_finish": None}
    charter = CampaignSpec(
        os.path.abspath(repo),
        tuple(targets),
        os.getcwd(),
        config and os.path.abspath(config),
        {**flags, **pinned, "agent_cmd": None, "campaign": section, "budget": settings.budget},
        apply,
        choice.learner,
        bool(settings.campaign.on_finish),
        settings.budget,
        deadline_of(settings.campaign.until, time.time()),
    )
    return charter, settings


def renew(
    charter: CampaignSpec, folder: Path, given: Mapping[str, str | None], *, needs_agent: bool
) -> tuple[CampaignSpec, Settings]:
    """The settings files are read again, for the agents' own. `given` are `resume`'s flags."""
    chosen = {**commands.kept(folder), **{name: each for name, each in given.items() if each}}
    section = {**charter.flags["campaign"], "on_finish": chosen.get("on_finish")}
    flags = {**charter.flags, "campaign": section | {"until": chosen.get("until")}}
    if "agent_cmd" in chosen:
        flags |= {"agent": None, "agent_cmd": chosen["agent_cmd"]}
    settings = load_settings(charter.repo, charter.config, flags)
    if given.get("until"):
        charter = replace(charter, deadline=deadline_of(settings.campaign.until, time.time()))
    if not needs_agent:
        return charter, settings
    was_command = not charter.flags["agent"]
    learner = choose_agent(settings).learner if settings.agent_cmd or not was_command else None
    if was_command and learner != charter.learner and not given.get("agent_cmd"):
        raise UsageError(
            "The agent's command seemed to hold a key, so it was not kept. "
            "Give it again: scate campaign resume --agent-cmd CMD"
        )
    return replace(charter, learner=learner or charter.learner), settings
