"""From a command line to a campaign's settings, at its start and again when it is resumed."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from scate.supervisor.drivers.campaign.clock import find_deadline
from scate.supervisor.engine.agent import choose_agent, require_same_command
from scate.supervisor.model.campaign import CampaignSpec
from scate.supervisor.settings.load import load_settings
from scate.supervisor.settings.model import Settings


def make_spec(
    targets: Sequence[str], repo: str, config: str | None, apply: bool, flags: Mapping[str, Any]
) -> tuple[CampaignSpec, Settings]:
    settings = _load(repo, config, flags)
    choice = choose_agent(settings)
    # The agent is pinned, so that no other is found on PATH after a reboot.
    pinned = {"agent": None if settings.agent_cmd else choice.name, "model": settings.model}
    pinned |= {"ladder": ",".join(settings.ladder)}
    section = {**flags.get("campaign", {}), "on_finish": None}
    spec = CampaignSpec(
        os.path.abspath(repo),
        tuple(targets),
        os.getcwd(),
        config and os.path.abspath(config),
        {**flags, **pinned, "agent_cmd": None, "campaign": section, "budget": settings.budget},
        apply,
        choice.learner,
        bool(settings.campaign.on_finish),
        settings.budget,
        find_deadline(settings.campaign.until, time.time()),
    )
    return spec, settings


def renew_spec(
    spec: CampaignSpec,
    kept: Mapping[str, str],
    given: Mapping[str, str | None],
    *,
    needs_agent: bool,
) -> tuple[CampaignSpec, Settings]:
    """Read the settings files again, and add the `kept` commands and the flags of `resume`."""
    chosen = {**kept, **{name: each for name, each in given.items() if each}}
    section = {name: chosen.get(name) for name in ("on_finish", "until")}
    flags = {**spec.flags, "campaign": {**spec.flags["campaign"], **section}}
    if "agent_cmd" in chosen:
        flags |= {"agent": None, "agent_cmd": chosen["agent_cmd"]}
    settings = _load(spec.repo, spec.config, flags)
    if given.get("until"):
        spec = replace(spec, deadline=find_deadline(settings.campaign.until, time.time()))
    if not needs_agent:
        return spec, settings
    if not spec.flags["agent"] and not given.get("agent_cmd"):
        require_same_command(settings, spec.learner)
    return replace(spec, learner=choose_agent(settings).learner), settings


def _load(repo: str, config: str | None, flags: Mapping[str, Any]) -> Settings:
    settings = load_settings(repo, config, flags)
    since = flags.get("since") or settings.campaign.since or settings.since
    return settings.model_copy(update={"since": since})
