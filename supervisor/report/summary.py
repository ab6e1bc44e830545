"""The reports of a run and of a measurement, under their public names."""

from scate.supervisor.model.reports import (
    Measured,
    MeasureReport,
    RunReport,
    TargetReport,
    TurnReport,
)

__all__ = ["MeasureReport", "Measured", "RunReport", "TargetReport", "TurnReport"]
