"""scate as a library. The command line is a thin layer over these functions."""

from pathlib import Path

from scate.supervisor.drivers import run as runs
from scate.supervisor.drivers.audit.project import audit_project
from scate.supervisor.drivers.measure import measure_project
from scate.supervisor.engine.log import Listener
from scate.supervisor.model.audit import AuditReport
from scate.supervisor.model.reports import MeasureReport, RunReport
from scate.supervisor.settings.load import AnyPath, load_settings

__all__ = ["audit", "measure", "resume", "run"]


def run(
    *targets: str,
    repo: AnyPath = ".",
    config: AnyPath | None = None,
    apply: bool = False,
    listener: Listener | None = None,
    **settings: object,
) -> RunReport:
    """Supervise an agent. Keywords are settings, as in config.yaml.

    Raises `ScateError` if it cannot start, or if the disk fills. Otherwise it returns a report
    whatever happens.
    """
    return runs.start(targets, repo, config, settings, listener, apply=apply)


def resume(
    run: str | None = None,
    *targets: str,
    repo: AnyPath = ".",
    config: AnyPath | None = None,
    apply: bool = False,
    listener: Listener | None = None,
    **settings: object,
) -> RunReport:
    """Go on with a run that was cut short: by default, the latest in `repo`.

    It keeps its targets and its settings, but for its agent, its models and its budget.
    """
    return runs.resume(run, targets, repo, config, settings, listener, apply=apply)


def measure(
    *targets: str,
    repo: AnyPath = ".",
    config: AnyPath | None = None,
    listener: Listener | None = None,
    judge: bool = False,
    **settings: object,
) -> MeasureReport:
    """Measure what the project's own tests check. It changes nothing.

    It costs nothing either, unless `judge` has requirements judged by an agent that is named.
    """
    chosen = load_settings(repo, config, settings | {"goal": "both"})
    return measure_project(Path(repo), targets, chosen, listener, is_judging=judge)


def audit(
    *targets: str,
    repo: AnyPath = ".",
    config: AnyPath | None = None,
    listener: Listener | None = None,
    **settings: object,
) -> AuditReport:
    """Find what is wrong with the project's own tests. It changes nothing, and costs nothing."""
    return audit_project(Path(repo), targets, load_settings(repo, config, settings), listener)
