"""Everything that is known of one target at one moment."""

from dataclasses import dataclass

from scate.supervisor.observe.coverage import FileCoverage
from scate.supervisor.observe.mutation.model import Judgement
from scate.supervisor.observe.requirements.model import Standing
from scate.supervisor.observe.target import Target


@dataclass(frozen=True)
class Observation:
    target: Target
    coverage: FileCoverage
    """Narrowed to the target's span, without the suspected-bug tests."""
    mutants: tuple[Judgement, ...] = ()
    requirements: tuple[Standing, ...] = ()
