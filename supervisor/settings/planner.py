"""The settings of the planner."""

from typing import Annotated, Literal

from pydantic import Field

from scate.supervisor.settings.kinds import Positive, Section


class PlannerSettings(Section):
    plans: Annotated[Positive, Field(le=8)] = 3
    """K: how many plans are drawn up at once. Each costs two questions."""
    steps: Annotated[Positive, Field(le=8)] = 3
    """S: the most steps in a plan. Each is a turn."""
    scorer: Literal["bayesian", "published"] = "bayesian"
    """bayesian weighs the functions that a plan reaches; published takes the model's estimates."""
    gamma: Annotated[float, Field(ge=0, le=1)] | None = None
    """The weight of future reach in Q. By default 0.09 for bayesian and 0.5 for published."""
    selection: Literal["q", "immediate", "random"] = "q"
    """Run the plan with the best Q, the one with the best immediate gain, or any."""
    model: str | None = None
    """A cheaper model of the same agent, to draw up and score plans. By default the agent's."""
    failures: Positive = 2
    """Steps in a row of which nothing is kept, after which a plan is abandoned."""
