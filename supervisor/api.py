"""scate as a library. The command line is a thin layer over these two functions."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from scate.supervisor.agent import choose_agent, started
from scate.supervisor.delivery.deliver import Ending, deliver, failure, uninterrupted
from scate.supervisor.gates.verdict import Work
from scate.supervisor.job import Stop
from scate.supervisor.log import Listener
from scate.supervisor.loop import supervise
from scate.supervisor.observe.figures import figures_of
from scate.supervisor.observe.mutation.model import Fate
from scate.supervisor.observe.observation import Observation
from scate.supervisor.observe.observer import Observer
from scate.supervisor.observe.testability import classes
from scate.supervisor.prepare import begin_run, load_strategy, private_site
from scate.supervisor.report.summary import Measured, MeasureReport, RunReport, Skipped
from scate.supervisor.settings.home import scate_home
from scate.supervisor.settings.load import load_settings
from scate.supervisor.store.store import Store
from scate.supervisor.turn.choose import features
from scate.supervisor.workspace.targets import Wanted

__all__ = ["measure", "run"]

AnyPath = str | os.PathLike[str]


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
    chosen = load_settings(Path(repo), Path(config) if config else None, settings)
    strategy, choice = load_strategy(chosen), choose_agent(chosen)
    with (
        closing(Store(scate_home())) as store,
        private_site(Path(repo), targets, chosen, listener) as site,
        started(choice, site.workspace) as (agent, version),
    ):
        current = begin_run(site, store, strategy, choice, version)
        try:
            ending = Ending(supervise(current, agent))
        except KeyboardInterrupt:
            ending = Ending(Stop.INTERRUPTED)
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
    **settings: object,
) -> MeasureReport:
    """Measure what the project's own tests check. It costs nothing and changes nothing."""
    chosen = load_settings(Path(repo), Path(config) if config else None, settings)
    with private_site(Path(repo), targets, chosen, listener) as site:
        found, observer = site.surveyed()
        measured: Sequence[Measured] = [_measured(observer, wanted) for wanted in found.targets]
    skipped = tuple(Skipped(*each) for each in found.skipped.items())
    return MeasureReport(tuple(measured), skipped, tuple(found.baseline.notes()))


def _measured(observer: Observer, wanted: Wanted) -> Measured:
    target, whole = observer.target(wanted), observer.baseline.coverage[wanted.path]
    sample, coverage = observer.sample(target), whole.within(target.span)
    judged = observer.judge(target, sample.mutants, whole, Work())
    figures, fates = figures_of(coverage, judged), Counter(each.fate for each in judged)
    return Measured(
        observer.workspace.project.shown(wanted.path),
        wanted.name,
        figures.lines,
        figures.branches,
        figures.mutants,
        features(Observation(target, coverage, judged)),
        {name: asdict(each) for name, each in classes(target, coverage).items()},
        {fate.value: fates[fate] for fate in Fate},
        sample.total,
    )
