"""The settings of the spotlight judge."""

from scate.supervisor.settings.kinds import Section


class SpotlightSettings(Section):
    pass
