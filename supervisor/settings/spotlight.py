"""The settings of the spotlight judge."""

from typing import Annotated, Literal

from pydantic import Field

from scate.supervisor.settings.kinds import Fraction, Positive, Section


class SpotlightSettings(Section):
    model: Annotated[str, Field(min_length=1)] = "Qwen/Qwen2.5-Coder-14B-Instruct"
    """An open model: its name on the Hugging Face hub, or a folder."""
    tau: Annotated[float, Field(le=0)] = -0.1
    """A test covers when surprisal changes by less than this, in nats. See `scate calibrate`."""
    share: Annotated[Fraction, Field(gt=0)] = 0.1
    """The share of attention that a spotlighted requirement is raised towards."""
    device: str | None = None
    """cpu, cuda, cuda:1 or mps. By default a GPU if torch finds one."""
    dtype: Literal["float32", "bfloat16"] | None = None
    """By default float32 on a CPU and bfloat16 on a GPU."""
    max_tokens: Positive = 2048
    """The longest question: a function's requirements and one test."""
    max_tests: Positive = 20
    """Tests that are read for each requirement."""
