"""scate as a library. The command line is a thin layer over these two functions."""

from contextlib import closing
from pathlib import Path

from scate.supervisor.drivers.deliver import RunEnding, deliver, failure, uninterrupted
from scate.supervisor.drivers.measure import measure_site
from scate.supervisor.engine.agent import choose_agent, started
from scate.supervisor.engine.log import Listener
from scate.supervisor.engine.loop import supervise
from scate.supervisor.engine.prepare import begin_run, private_site
from scate.supervisor.engine.strategy import load_strategy
from scate.supervisor.model.job import Stop
from scate.supervisor.model.reports import MeasureReport, RunReport
from scate.supervisor.settings.home import scate_home
from scate.supervisor.settings.load import AnyPath, load_settings
from scate.supervisor.store.store import Store

__all__ = ["measure", "run"]


def run(
    *targets: str,
    repo: AnyPath = ".",
    config: AnyPath | None = None,
    apply: bool = False,
    listener: Listener | None = None,
    **settings: object,
) -> RunReport:
    """Supervise an agent. Keywords are settings, as in config.yaml.

    Raises `ScateError` if it cannot start. Once it has, it returns a report whatever happens.
    """
    chosen = load_settings(repo, config, settings)
    strategy, choice = load_strategy(chosen), choose_agent(chosen)
    with (
        closing(Store(scate_home())) as store,
        private_site(Path(repo), targets, chosen, listener) as site,
        started(choice, site.workspace) as (agent, version),
    ):
        current = begin_run(site, store, strategy, choice, version)
        try:
            ending = RunEnding(supervise(current, agent))
        except KeyboardInterrupt:
            ending = RunEnding(Stop.INTERRUPTED)
        except Exception as error:  # whatever went wrong, the accepted turns are delivered
            ending = failure(current, error)
        with uninterrupted():
            agent.close()
        return deliver(current, ending, apply=apply)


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
    chosen = load_settings(repo, config, settings)
    with private_site(Path(repo), targets, chosen, listener) as site:
        return measure_site(site, is_judging=judge)
