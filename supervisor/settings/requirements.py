"""The settings of requirement coverage."""

from typing import Literal

from scate.supervisor.settings.kinds import Fraction, Positive, Section, Words


class RequirementSettings(Section):
    spec: Words = ()
    """Prompts, tickets or Markdown pages that say what the code must do."""
    shared_with: Words = ()
    """Other targets that the specs speak of, from the project's root. They take their sentences."""
    docstrings: bool = True
    """Take requirements from the docstrings too."""
    judge: Literal["violation", "spotlight", "none"] = "violation"
    """violation asks the agent for code that breaks each; spotlight runs an open model; or none."""
    judge_share: Fraction = 0.25
    """The most of a run's budget that judging may spend."""
    limit: Positive = 300
    """Requirements for each target. Past it, later docstrings are left out."""
