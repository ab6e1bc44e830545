"""The settings of a campaign."""

from scate.supervisor.settings.kinds import Section


class CampaignSettings(Section):
    pass
